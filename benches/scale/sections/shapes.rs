//! Clusters that are unfriendly to an index: pods with labels of their own, a claim for each pod,
//! and thousands of namespaces.

use std::thread::scope;
use std::time::{Duration, Instant};

use super::assert_holds;
use crate::cluster::{Cluster, PODS_PER_NODE, Shape};
use crate::load::{Latencies, Sample, Target};
use crate::report::{Report, count, time};
use crate::reviews::{Case, Reviews};
use crate::scripted::ScriptedApi;
use crate::support::{Podfit, eventually};
use crate::usage;

const TIME: Duration = Duration::from_millis(600);
const PLAIN_INTERVAL: Duration = Duration::from_millis(1);
/// More than the server has threads here, so slow reviews could occupy them all.
const DEPLOYERS: usize = 4;
const DEPLOY_INTERVAL: Duration = Duration::from_millis(50);
const SPELL: Duration = Duration::from_millis(1500);

/// Each with the most that it may cost, in plain reviews.
const AMONG_JOBS: [(Case, f64); 3] =
    [(Case::SpreadOverJobs, 4.0), (Case::ApartFromOneJob, 4.0), (Case::DeploymentOverJobs, 10.0)];
const AMONG_NAMESPACES: [(Case, f64); 2] =
    [(Case::ApartInAnyNamespace, 4.0), (Case::NearInAnyNamespace, 4.0)];

pub fn run(sizes: &[usize]) -> Report {
    let mut report = Report::new(&["Pods", "Shape", "Review", "CPU", "p50", "p99"]);
    for &nodes in sizes {
        for shape in [Shape::JobEach, Shape::IndexedJobs, Shape::Namespaces] {
            Reviewed::start(shape, nodes, &mut report).measure();
        }
        for shape in [Shape::JobEach, Shape::StatefulSets, Shape::FinishedJobs] {
            live_memory(shape, nodes, &mut report);
        }
    }
    report
}

/// A podfit that serves the snapshot of one shape.
struct Reviewed<'a> {
    cluster: Cluster,
    shape: Shape,
    podfit: Podfit,
    target: Target,
    report: &'a mut Report,
}

impl<'a> Reviewed<'a> {
    fn start(shape: Shape, nodes: usize, report: &'a mut Report) -> Self {
        let cluster = Cluster::generate(shape, nodes);
        let podfit = Podfit::on_snapshot_file(cluster.snapshot().path(), "{}");
        assert_holds(&podfit, &cluster);
        Self { target: Target::podfit(&podfit), cluster, shape, podfit, report }
    }

    fn measure(mut self) {
        let plain = self.cost(Case::Admitted);
        assert!(!plain.gave_up, "no verdict for a plain pod");
        let has_jobs = self.shape != Shape::Namespaces;
        for &(case, most) in if has_jobs { &AMONG_JOBS[..] } else { &AMONG_NAMESPACES } {
            let (sample, measure) = (self.cost(case), self.named(case.title()));
            if sample.gave_up {
                // Giving up can be quick, so its time says nothing.
                self.report.target(&measure, "`unknown`".into(), "a real verdict", false);
                self.report.failure = Some(format!("no real verdict for {measure}"));
            } else {
                let measure = format!("{measure}, CPU over a plain pod's");
                self.report.ratio_at_most(&measure, sample.cpu, plain.cpu, most);
            }
        }
        if has_jobs {
            self.plain_beside_deployments();
            let peak = usage::peak_memory(self.podfit.process.pid());
            self.report.memory_at_most(&self.named("peak memory from a snapshot"), peak, 96.0);
        }
    }

    fn cost(&mut self, case: Case) -> Sample {
        let mut reviews = Reviews::for_podfit(&self.cluster, case).or_unknown();
        let sample = self.target.one_by_one(&mut reviews, 5, TIME);
        self.row(case.title(), &sample.latencies, time(sample.cpu));
        sample
    }

    fn plain_beside_deployments(&mut self) {
        let mut plain = Reviews::for_podfit(&self.cluster, Case::Admitted);
        let deployments = Reviews::for_podfit(&self.cluster, Case::DeploymentOverJobs).or_unknown();
        let spell = |reviews: &mut Reviews, interval| {
            let began = Instant::now();
            self.target.paced(reviews, interval, || began.elapsed() > SPELL)
        };
        let quiet = Latencies::new(spell(&mut plain, PLAIN_INTERVAL));
        let busy = Latencies::new(scope(|threads| {
            for mut reviews in vec![deployments; DEPLOYERS] {
                threads.spawn(move || spell(&mut reviews, DEPLOY_INTERVAL));
            }
            spell(&mut plain, PLAIN_INTERVAL)
        }));
        self.row("1,000 plain pods a second", &quiet, String::new());
        self.row("the same, beside those Deployments", &busy, String::new());
        let measure = self.named("p99 beside those Deployments, over the quiet p99");
        self.report.ratio_at_most(&measure, busy.percentile(99), quiet.percentile(99), 2.0);
    }

    fn row(&mut self, review: &str, latencies: &Latencies, cpu: String) {
        let [p50, p99] = [50, 99].map(|percent| time(latencies.percentile(percent)));
        let (pods, shape) = (count(self.cluster.pods), self.shape.title().into());
        self.report.figures.row([pods, shape, review.into(), cpu, p50, p99]);
    }

    fn named(&self, what: &str) -> String {
        format!("{} pods, {}: {what}", count(self.cluster.pods), self.shape.title())
    }
}

fn live_memory(shape: Shape, nodes: usize, report: &mut Report) {
    let cluster = Cluster::generate(shape, nodes);
    let api = ScriptedApi::serve(&cluster);
    let podfit = api.start_podfit();
    api.force_relist();
    eventually("podfit has listed again", || api.has_relisted());
    assert_holds(&podfit, &cluster);
    let (pods, peak) = (nodes * PODS_PER_NODE, usage::peak_memory(podfit.process.pid()));
    let measure = format!("{} pods, {}: peak memory, live", count(pods), shape.title());
    report.memory_at_most(&measure, peak, 160.0);
    report.sizing.push((pods, shape.title(), peak));
}
