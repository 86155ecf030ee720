//! `podfit pools`.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use super::connection::ConnectionArgs;
use super::terminal;
use crate::cluster::{Cluster, Record};
use crate::kinds::Kind;
use crate::kinds::object::Object;
use crate::schedule::Context;
use crate::source::live::Listed;
use crate::source::{settings, snapshot};
use crate::{report, simulate};

#[derive(clap::Args)]
#[command(after_help = "\
The output is a configuration file. Its comments say where each pool came from, and what could not
be seen: read them before you use it.

Examples:
  podfit pools > podfit.yaml
  podfit check --all --config podfit.yaml")]
pub struct PoolsArgs {
    /// Take the cluster from this file or folder, instead of a live one
    #[arg(long, value_name = "PATH", conflicts_with_all = ["kubeconfig", "context"])]
    snapshot: Option<PathBuf>,
    #[command(flatten)]
    connection: ConnectionArgs,
    /// The webhook's configuration file [default: its built-in defaults]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn run(args: &PoolsArgs) -> Result<ExitCode, Box<dyn Error>> {
    let config = settings::load(args.config.as_deref())?;
    let mut cluster = Cluster::default();
    let keep = |cluster: &mut Cluster, object: Object| {
        if object.kind != Kind::Pod {
            cluster.apply(object.into());
        }
    };
    match &args.snapshot {
        Some(path) => snapshot::read(path, &mut |object| keep(&mut cluster, object))?,
        None => args.connection.connect()?.list(Some(&[]), |listed| match listed {
            Listed::Object(object) => keep(&mut cluster, object),
            Listed::Unreadable(key, _) => cluster.apply(Record::unreadable(key)),
            Listed::Forbidden(kind) => cluster.set_unlisted(kind, true),
        })?,
    }
    let cx = Context::new(&cluster, &config, jiff::Timestamp::now().as_second());
    let survey = simulate::pools::survey(&cx);
    terminal::print(|out| report::pools::write(&survey, out))?;
    for gap in &survey.gaps {
        terminal::warning(format_args!("otherNodesMayAppear is set to true: {gap}"));
    }
    Ok(ExitCode::SUCCESS)
}
