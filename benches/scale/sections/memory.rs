//! Peak memory and time to ready: from a snapshot, for the first sync, and for a relist.

use std::time::{Duration, Instant};

use super::assert_holds;
use crate::cluster::{Cluster, Shape};
use crate::report::{Report, count, mib, time};
use crate::scripted::ScriptedApi;
use crate::support::{Podfit, eventually};
use crate::usage;

/// In MiB.
const MOST: f64 = 64.0;
const MOST_IN_A_RELIST: f64 = 72.0;

pub fn run(sizes: &[usize]) -> Report {
    let mut report = Report::new(&["Nodes", "Reading", "Time to ready", "CPU", "Memory after"]);
    for &nodes in sizes {
        let cluster = Cluster::generate(Shape::Deployments, nodes);
        let mut record =
            |what: &str, podfit: &Podfit, began: Instant, cpu_before: Duration, most| {
                let (took, pid) = (time(began.elapsed()), podfit.process.pid());
                let (cpu, after) = (time(usage::cpu(pid) - cpu_before), mib(usage::memory(pid)));
                report.figures.row([count(nodes), what.into(), took, cpu, after]);
                let measure = format!("Peak memory at {} nodes, {what}", count(nodes));
                let peak = usage::peak_memory(pid);
                report.memory_at_most(&measure, peak, most);
                assert_holds(podfit, &cluster);
                peak
            };

        let snapshot = cluster.snapshot();
        let megabytes =
            snapshot.as_file().metadata().expect("the snapshot's size").len() / 1_000_000;
        let began = Instant::now();
        let podfit = Podfit::on_snapshot_file(snapshot.path(), "{}");
        record(&format!("a snapshot of {megabytes} MB"), &podfit, began, Duration::ZERO, MOST);
        drop((podfit, snapshot));

        let api = ScriptedApi::serve(&cluster);
        let began = Instant::now();
        let podfit = api.start_podfit();
        let first = record("the first sync", &podfit, began, Duration::ZERO, MOST);

        usage::forget_peak(podfit.process.pid());
        let (began, cpu) = (Instant::now(), usage::cpu(podfit.process.pid()));
        api.force_relist();
        eventually("podfit has listed again", || api.has_relisted());
        let again = record("a relist", &podfit, began, cpu, MOST_IN_A_RELIST);
        report.sizing.push((cluster.pods, Shape::Deployments.title(), first.max(again)));
    }
    report
}
