//! What `podfit check` costs beyond reading its snapshot, and how its memory follows its output.

use tempfile::NamedTempFile;

use crate::cluster::node::{ZONES, zone_of};
use crate::cluster::{App, Cluster, PODS_PER_NODE, Shape};
use crate::command::{Run, podfit};
use crate::report::{Report, count, mib, time};
use crate::support::assert_mentions;
use crate::support::objects::ZONE;

const JSON: &str = "--output=json";
const NO_LISTS: &str = "--no-node-lists";
/// The share of any further output that may show as further memory.
const MOST_KEPT: f64 = 0.05;
const MIB: f64 = (1 << 20) as f64;

pub fn run(sizes: &[usize]) -> Report {
    let mut report = Report::new(&["Nodes", "Shape", "Question", "CPU", "Peak memory", "Output"]);
    for &nodes in sizes {
        Checker::new(Shape::Spreading, nodes, &mut report).drain();
        let mut checker = Checker::new(Shape::Deployments, nodes, &mut report);
        let reading = checker.read_and_audit();
        checker.large_outputs();
        checker.yaml(&reading);
    }
    report
}

struct Checker<'a> {
    cluster: Cluster,
    shape: Shape,
    snapshot: NamedTempFile,
    report: &'a mut Report,
}

impl<'a> Checker<'a> {
    fn new(shape: Shape, nodes: usize, report: &'a mut Report) -> Self {
        let cluster = Cluster::generate(shape, nodes);
        Self { snapshot: cluster.snapshot(), cluster, shape, report }
    }

    /// Gives the run that merely reads.
    fn read_and_audit(&mut self) -> Run {
        let reading = self.release(1, "reading JSON", &[]);
        let audit = self.check("audit", &["--all"]);
        let measure = self.named(&format!("audit of {}, CPU over reading", self.shape.title()));
        self.report.ratio_at_most(&measure, audit.cpu, reading.cpu, 2.0);
        reading
    }

    fn drain(&mut self) {
        let reading = self.read_and_audit();
        let drain = self.check("drain a zone", &[&format!("--without-nodes={ZONE}={}", ZONES[0])]);
        let drained = (0..self.cluster.nodes.len()).filter(|node| zone_of(*node) == 0).count();
        let evicted = (drained * PODS_PER_NODE).to_string();
        assert_mentions(&drain.start.replace(',', ""), &[&evicted]);
        let measure = self.named("draining a zone, CPU over reading");
        self.report.ratio_at_most(&measure, drain.cpu, reading.cpu, 4.0);
    }

    fn large_outputs(&mut self) {
        let size = self.cluster.nodes.len() / 2;
        let title = |size| format!("release of {} Deployments, JSON", count(size));
        let [few, many] = [size / 10, size].map(|size| self.release(size, &title(size), &[]));
        self.growth("release", &few, &many);

        let one = format!("--namespace={}", self.cluster.apps[0].namespace);
        let few = self.check("audit of one namespace, JSON", &["--all", JSON, &one]);
        let many = self.check("audit, JSON", &["--all", JSON]);
        assert!(many.lines > self.cluster.apps.len(), "the audit has {} lines", many.lines);
        self.growth("audit", &few, &many);

        if podfit()
            .args(["check", "--help"])
            .output()
            .is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains(NO_LISTS))
        {
            self.release(size, &format!("{}, `{NO_LISTS}`", title(size)), &[NO_LISTS]);
            let short =
                self.check(&format!("audit, JSON, `{NO_LISTS}`"), &["--all", JSON, NO_LISTS]);
            assert_eq!(short.lines, many.lines, "results with and without node lists");
        } else {
            let measure = self.named("leaving the node lists out");
            self.report.target(&measure, "no such flag".into(), &format!("`{NO_LISTS}`"), false);
        }
    }

    fn growth(&mut self, what: &str, few: &Run, many: &Run) {
        let (memory, output) = (many.peak - few.peak, (many.bytes - few.bytes) as f64 / MIB);
        let measure = self.named(&format!("more memory for {} more output, {what}", mib(output)));
        let most = (output * MOST_KEPT).max(8.0).round();
        self.report.memory_at_most(&measure, memory, most);
    }

    fn yaml(&mut self, json: &Run) {
        self.snapshot = self.cluster.yaml_snapshot();
        let yaml = self.release(1, "reading YAML", &[]);
        assert!(yaml.start == json.start, "YAML and JSON snapshots give different answers");
        let measure = self.named("reading YAML, CPU over JSON");
        self.report.ratio_at_most(&measure, yaml.cpu, json.cpu, 3.0);
    }

    /// Checks `size` new Deployments, for the namespaces in turn.
    fn release(&mut self, size: usize, title: &str, flags: &[&str]) -> Run {
        let apps = &self.cluster.apps;
        let mut manifests = String::new();
        for i in 0..size {
            let mut app = App::new(apps.len() + i, apps[i * 10 % apps.len()].namespace.clone());
            app.replicas = 3;
            manifests += &format!("---\n{}\n", app.new_deployment());
        }
        let run = self.run(title, &[&["--filename=-", JSON], flags].concat(), &manifests);
        assert_eq!(run.lines, size + 2, "{title}: a line for each result");
        assert_mentions(&run.start, &[r#""verdict":"fits""#]);
        run
    }

    fn check(&mut self, title: &str, flags: &[&str]) -> Run {
        self.run(title, flags, "")
    }

    fn run(&mut self, title: &str, flags: &[&str], input: &str) -> Run {
        let run = Run::of("check", self.snapshot.path(), flags, input);
        assert_eq!(run.code, 0, "check {flags:?}: {:.2000}", run.start);
        let (nodes, shape) = (count(self.cluster.nodes.len()), self.shape.title().into());
        let output = mib(run.bytes as f64 / MIB);
        self.report.figures.row([nodes, shape, title.into(), time(run.cpu), mib(run.peak), output]);
        run
    }

    fn named(&self, what: &str) -> String {
        format!("{} nodes: {what}", count(self.cluster.nodes.len()))
    }
}
