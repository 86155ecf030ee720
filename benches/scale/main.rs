//! Measures podfit at Kubernetes' largest size. `docs/performance.md` explains each measure.

mod cluster;
mod command;
mod https;
mod load;
mod opa;
mod report;
mod reviews;
mod scripted;
mod sections;
#[path = "../../tests/support/mod.rs"]
mod support;
mod usage;

use clap::{Parser, ValueEnum};

use self::report::{Report, page};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    /// The CPU of each kind of review, beside OPA, and cheap reviews beside costly ones
    Reviews,
    /// Memory and reviews through the first sync and a relist
    Live,
    /// What podfit adds to a pod create through a real API server
    Create,
    /// What a denial costs a real API server and etcd
    Denial,
    /// CPU, memory and output of the command line
    Commands,
    /// Memory under churn; fails if it grows
    Soak,
}

#[derive(Parser)]
#[command(after_help = "PODFIT_BIN names another podfit binary to measure.")]
struct Args {
    /// What to measure [default: everything]
    #[arg(value_delimiter = ',')]
    sections: Vec<Section>,
    /// Rewrite the figures in docs/performance.md, and the chart
    #[arg(long, conflicts_with = "sections")]
    write: bool,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    if !std::env::args().any(|arg| arg == "--bench") {
        return;
    }
    let (args, report) = (Args::parse(), &mut Report::default());
    println!("{}", page::machine());
    let all = Section::value_variants();
    for section in if args.sections.is_empty() { all } else { &args.sections } {
        match section {
            Section::Reviews => sections::reviews::run(report),
            Section::Live => sections::live::run(report),
            Section::Create => sections::create::run(report),
            Section::Denial => sections::denial::run(report),
            Section::Commands => sections::commands::run(report),
            Section::Soak => sections::soak::run(report),
        }
    }
    if args.write {
        page::rewrite(report);
    }
}
