//! What the command line costs, beside only reading its snapshot and beside a tenth of the cluster.

use crate::cluster::{App, Cluster, LARGE, SMALL, Shape};
use crate::command::Run;
use crate::report::{Report, mib, ratio, time};
use crate::support::assert_mentions;

/// A command line, and words that show that it has done its work.
type Question = (&'static str, &'static str);

const WITHOUT_A_ZONE: Question =
    ("check --without-nodes topology.kubernetes.io/zone=north-1a", "Short of pods");
const ON_CALL: &[Question] =
    &[("why -A", "a lack of free cpu"), ("check --all", "a lack of free cpu")];
const QUESTIONS: [(Shape, &[Question]); 5] = [
    (
        Shape::Deployments,
        &[
            ("check --all -o json", "feasibleNodes"),
            ("check --all --changes", "At their next restart"),
        ],
    ),
    (Shape::Pending, ON_CALL),
    (Shape::PendingJobs, ON_CALL),
    (
        Shape::NearlyFull,
        &[
            ("drain --each", "nodes drain cleanly"),
            ("outage", "nodes and 0 of 3 zones"),
            ("capacity", "nodes in"),
            WITHOUT_A_ZONE,
        ],
    ),
    (Shape::OneNamespace, &[WITHOUT_A_ZONE]),
];

pub fn run(report: &mut Report) {
    for (shape, questions) in QUESTIONS {
        let snapshots = [SMALL, LARGE].map(|nodes| Cluster::generate(shape, nodes).snapshot());
        let manifest = App::new(0, "default".into()).new_deployment().to_string();
        let reading = Run::of("check", snapshots[1].path(), &["--filename=-"], &manifest);
        assert_mentions(&reading.start, &["1 judged"]);
        if shape == Shape::Deployments {
            let cost = format!("{}, {}", time(reading.cpu), mib(reading.peak));
            report.cost("Reading a snapshot", cost, String::new());
        }
        for (line, words) in questions {
            let arguments = Vec::from_iter(line.split(' '));
            let [small, large] = snapshots
                .each_ref()
                .map(|it| Run::of(arguments[0], it.path(), &arguments[1..], ""));
            assert_mentions(&large.start, &[words]);
            assert!(!large.start.contains("more work than"), "{line} has given up");
            let mut cost = format!("{}, {}", time(large.cpu), mib(large.peak));
            let mut compared = [(reading.cpu, "reading"), (small.cpu, "at 500 nodes")]
                .map(|(other, what)| ratio(large.cpu, other, what))
                .join(", ");
            if line.ends_with("json") {
                cost += &format!(", {} of output", mib(large.bytes as f64 / f64::from(1 << 20)));
                compared += &format!(", output {:.1}×", large.bytes as f64 / small.bytes as f64);
            }
            let shown = line.replace("topology.kubernetes.io/zone=north-1a", "ZONE");
            report.cost(format!("`{shown}` ({})", shape.title()), cost, compared);
        }
    }
}
