//! What `podfit drain`, `outage` and `capacity` cost on a cluster that is nearly full.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::cluster::{App, Cluster, Shape};
use crate::command::Run;
use crate::report::{Report, count, mib, time};
use crate::support::assert_mentions;

/// Each with its flags, and words that show that it has looked at every node.
const COMMANDS: [(&str, &[&str], &str); 3] = [
    ("drain", &["--each"], "nodes drain cleanly"),
    ("outage", &[], "nodes and 0 of 3 zones"),
    ("capacity", &[], "nodes in"),
];

pub fn run(sizes: &[usize]) -> Report {
    let mut report = Report::new(&["Nodes", "Command", "CPU", "Peak memory"]);
    let mut at_smaller_size = BTreeMap::<&str, Duration>::new();
    for &nodes in sizes {
        let cluster = Cluster::generate(Shape::NearlyFull, nodes);
        let (snapshot, size) = (cluster.snapshot(), count(nodes));
        let mut app = App::new(0, "default".into());
        app.replicas = 1;
        let manifest = app.new_deployment().to_string();
        let reading = Run::of("check", snapshot.path(), &["--filename=-"], &manifest);
        assert_mentions(&reading.start, &["1 fits"]);
        report.figures.row([size.clone(), "reading".into(), time(reading.cpu), mib(reading.peak)]);

        for (command, flags, words) in COMMANDS {
            let run = Run::of(command, snapshot.path(), flags, "");
            assert_mentions(&run.start, &[&format!("{nodes} {words}")]);
            let title = format!("`{}`", [&[command], flags].concat().join(" "));
            report.figures.row([size.clone(), title.clone(), time(run.cpu), mib(run.peak)]);
            if let Some(smaller) = at_smaller_size.insert(command, run.cpu) {
                let measure = |what| format!("{size} nodes: {title}, {what}");
                report.ratio_at_most(&measure("CPU over reading"), run.cpu, reading.cpu, 10.0);
                report.ratio_at_most(
                    &measure("CPU over a tenth of the cluster"),
                    run.cpu,
                    smaller,
                    15.0,
                );
                report.memory_at_most(&measure("peak memory"), run.peak, 400.0);
            }
        }
    }
    report
}
