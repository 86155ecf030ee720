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

use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, ValueEnum};

use self::cluster::{LARGE, SMALL};
use self::report::{Report, page};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    /// CPU, latency and throughput of reviews, beside OPA
    Cpu,
    /// Peak memory and time to ready: a snapshot, the first sync and a relist
    Memory,
    /// Reviews and memory among Jobs, StatefulSets with claims, and many namespaces
    Shapes,
    /// Latency while the cluster changes, and the cost of confirming a denial
    Live,
    /// Memory when watching a real API server
    Real,
    /// What podfit adds to a pod create through a real API server
    Create,
    /// What a denial costs a real API server and etcd
    Denial,
    /// CPU and memory of `podfit check`: a drain, an audit, large outputs and YAML
    Check,
    /// CPU and memory of `drain --each`, `outage` and `capacity` on a nearly full cluster
    Maintenance,
    /// Memory under churn; fails if it grows
    Soak,
}

#[derive(Parser)]
#[command(after_help = "PODFIT_BIN names another podfit binary to measure.")]
struct Args {
    /// What to measure [default: everything]
    #[arg(value_delimiter = ',')]
    sections: Vec<Section>,
    /// Leave OPA out, which takes most of the time of `cpu`
    #[arg(long, conflicts_with = "write")]
    no_opa: bool,
    /// Measure only at a tenth of the size, for tuning
    #[arg(long, conflicts_with = "write")]
    small: bool,
    /// Rewrite these sections' figures in docs/performance.md, and the chart
    #[arg(long)]
    write: bool,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    if !std::env::args().any(|arg| arg == "--bench") {
        return ExitCode::SUCCESS;
    }
    let args = Args::parse();
    let is_chosen =
        |section: &&Section| args.sections.is_empty() || args.sections.contains(section);
    println!("{}", page::machine());

    let (mut has_failed, mut sizing) = (false, Vec::new());
    for section in Section::value_variants().iter().filter(is_chosen) {
        let name = section.to_possible_value().expect("no section is hidden");
        let (name, began) = (name.get_name(), Instant::now());
        println!("\n## {name}\n");
        let report = measure(*section, &args);
        println!("{report}\nTook {:.0?}.", began.elapsed());
        if args.write {
            page::rewrite(name, name, &report);
        }
        sizing.extend(report.sizing);
        if let Some(failure) = report.failure {
            eprintln!("error: {failure}");
            has_failed = true;
        }
    }
    if args.write && [&Section::Memory, &Section::Shapes].iter().all(is_chosen) {
        page::rewrite("sizing", "memory,shapes", &Report::of_sizing(sizing));
    }
    if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn measure(section: Section, args: &Args) -> Report {
    let sizes: &[usize] = if args.small { &[SMALL] } else { &[SMALL, LARGE] };
    match section {
        Section::Cpu => sections::cpu::run(sizes, !args.no_opa),
        Section::Memory => sections::memory::run(sizes),
        Section::Shapes => sections::shapes::run(sizes),
        Section::Live => sections::live::run(sizes),
        Section::Real => sections::real::run(args.small),
        Section::Create => sections::create::run(args.small),
        Section::Denial => sections::denial::run(args.small),
        Section::Check => sections::check::run(sizes),
        Section::Maintenance => sections::maintenance::run(sizes),
        Section::Soak => sections::soak::run(),
    }
}
