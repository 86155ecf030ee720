//! The command line.

mod capacity;
mod check;
mod cluster;
mod connection;
mod file;
mod logging;
mod maintenance;
mod object;
mod pools;
mod registered;
mod release;
mod selector;
mod serve;
mod settings;
mod snapshot;
mod terminal;
mod tls;
mod why;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::prelude::*;

/// What most commands need.
mod prelude {
    pub use std::collections::BTreeSet;
    pub use std::error::Error;
    pub use std::io;
    pub use std::path::{Path, PathBuf};
    pub use std::process::ExitCode;
    pub use std::time::Duration;

    pub use super::cluster::{ClusterArgs, Opened, observe};
    pub use super::connection::{Connection, ConnectionArgs};
    pub(super) use super::terminal::{self, Progress};
    pub use crate::cluster::{Cluster, Key};
    pub use crate::config::Config;
    pub use crate::kinds::{Body, Kind, Kinds, object::Object};
    pub use crate::model::{Text, prose::Few};
    pub use crate::simulate::{Observed, Outcome, Question, Simulation, key_of};
    pub use crate::source::{Listed, live};
}

/// Can this ever run here? An admission webhook for Kubernetes, and the same answer in a terminal.
#[derive(Parser)]
#[command(
    version,
    after_help = "\
Examples:
  podfit why deploy/web               Why are its pods Pending, or missing?
  podfit check -f deployment.yaml     Would this run on the current cluster?
  podfit check --all --changes        What would podfit add and deny there?
  podfit drain --each                 Can every node be drained?
  podfit snapshot -o cluster.json     Save the cluster, to check without access to it"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the admission webhook
    Serve(serve::ServeArgs),
    /// Judge manifests, or what already runs, as the webhook would
    Check(check::CheckArgs),
    /// Say what draining or upgrading nodes would do
    Drain(maintenance::DrainArgs),
    /// Say what losing a node, a zone or a rack would do
    Outage(maintenance::OutageArgs),
    /// Say how many more replicas fit, or how much room each pool has
    Capacity(capacity::CapacityArgs),
    /// Print the node pools that a cluster shows, as a configuration
    Pools(pools::PoolsArgs),
    /// Say why a pod or workload is stuck, and how to fix it
    Why(why::WhyArgs),
    /// Save what the checks need to know of a cluster
    Snapshot(snapshot::SnapshotArgs),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(podfit completions bash)")]
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Registered(registered::RegisteredArgs),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Runs the command named by the process's arguments.
pub fn run() -> ExitCode {
    // kube builds its TLS settings on the process-wide provider.
    let _ = std::sync::Arc::unwrap_or_clone(crate::server::tls::provider()).install_default();
    let command = match parse() {
        Ok(cli) => cli.command,
        // It quotes an argument, which may be the name of a file in a pull request.
        Err(mistake) if mistake.use_stderr() => {
            terminal::complain(&mistake.render().ansi().to_string());
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    let result = match command {
        Command::Serve(args) => serve::run(args),
        Command::Check(args) => check::run(&args),
        Command::Drain(args) => maintenance::drain(&args),
        Command::Outage(args) => maintenance::outage(&args),
        Command::Capacity(args) => capacity::run(&args),
        Command::Pools(args) => pools::run(&args),
        Command::Why(args) => why::run(&args),
        Command::Snapshot(args) => snapshot::run(&args),
        Command::Completions { shell } => print_completions(shell),
        Command::Registered(args) => registered::run(args),
    };
    result.unwrap_or_else(|error| {
        terminal::error(error);
        ExitCode::from(2)
    })
}

fn parse() -> Result<Cli, clap::Error> {
    let program = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let is_plugin = program.file_stem().is_some_and(|name| name == "kubectl-podfit");
    let command = Cli::command().bin_name(if is_plugin { "kubectl podfit" } else { "podfit" });
    Cli::from_arg_matches(&command.try_get_matches()?)
}

fn print_completions(shell: clap_complete::Shell) -> Result<ExitCode, Box<dyn Error>> {
    // clap_complete panics if it cannot write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "podfit", &mut script);
    terminal::print(|out| out.verbatim(&script))?;
    Ok(ExitCode::SUCCESS)
}
