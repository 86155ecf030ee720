//! What one review costs, in each shape of cluster.

use std::thread::scope;
use std::time::{Duration, Instant};

use super::assert_holds;
use crate::cluster::node::POOLS;
use crate::cluster::{Cluster, LARGE, SMALL, Shape};
use crate::load::{Latencies, Target};
use crate::opa::Opa;
use crate::report::chart::{self, Bar};
use crate::report::{Report, ratio, time};
use crate::reviews::{Case, Reviews};
use crate::support::Podfit;

const TIME: Duration = Duration::from_millis(1500);
const COSTLY_CLIENTS: usize = 3;

const CASES: [(Shape, &[Case]); 5] = [
    (Shape::JobEach, &[Case::SpreadOverJobs, Case::DeploymentOverJobs, Case::JobSet]),
    (Shape::IndexedJobs, &[Case::ApartFromOneJob]),
    (Shape::Namespaces, &[Case::ApartInAnyNamespace, Case::NearInAnyNamespace]),
    (Shape::StatefulSets, &[Case::StatefulSet]),
    (Shape::NearlyFull, &[Case::DaemonSet]),
];

struct Served {
    cluster: Cluster,
    target: Target,
    _podfit: Podfit,
}

pub fn run(report: &mut Report) {
    let at_a_tenth = Served::start(Shape::Deployments, SMALL).cpu(Case::Admitted);
    let usual = Served::start(Shape::Deployments, LARGE);
    let [empty, plain] = [Case::Exempt, Case::Admitted].map(|case| usual.cpu(case));
    let ratios = [ratio(plain, empty, "an empty review"), ratio(plain, at_a_tenth, "at 500 nodes")];
    report.cost(Case::Admitted.title(), time(plain), ratios.join(", "));
    let mut bars = vec![Bar { label: "podfit: Plain pod".into(), time: plain, is_podfit: true }];
    for case in [Case::Denied, Case::Mutated, Case::KeptApart, Case::Deployment] {
        let cpu = usual.cpu(case);
        report.cost(case.title(), time(cpu), ratio(cpu, plain, "a plain pod"));
        bars.push(Bar { label: format!("podfit: {}", case.title()), time: cpu, is_podfit: true });
    }
    let opa = Opa::start(&usual.cluster);
    for (case, own) in [(Case::Admitted, plain), (Case::Denied, bars[1].time)] {
        let mut reviews = Reviews::for_opa(&usual.cluster, case);
        // Until its heap has grown to its working size, OPA also pays for new pages.
        let [_, cpu] = [0; 2].map(|_| opa.target.one_by_one(&mut reviews, POOLS, TIME));
        let label = format!("OPA {}: {}", Opa::version(), case.title());
        report.cost(&label, time(cpu), ratio(cpu, own, "podfit"));
        bars.push(Bar { label, time: cpu, is_podfit: false });
    }
    drop(opa);
    report.chart = chart::draw("Server CPU per review, at 5,000 nodes and 150,000 pods", &bars);
    usual.beside_costly_reviews(report);
    drop(usual);

    for (shape, cases) in CASES {
        let served = Served::start(shape, LARGE);
        for case in cases {
            let (work, cpu) = (format!("{} ({})", case.title(), shape.title()), served.cpu(*case));
            report.cost(work, time(cpu), ratio(cpu, plain, "a plain pod"));
        }
    }
}

impl Served {
    fn start(shape: Shape, nodes: usize) -> Self {
        let cluster = Cluster::generate(shape, nodes);
        let podfit = Podfit::on_snapshot_file(cluster.snapshot().path(), "{}");
        assert_holds(&podfit, &cluster);
        Self { target: Target::podfit(&podfit), cluster, _podfit: podfit }
    }

    /// Whole runs through the pools, since the cost depends on the pool.
    fn cpu(&self, case: Case) -> Duration {
        self.target.one_by_one(&mut Reviews::for_podfit(&self.cluster, case), POOLS, TIME)
    }

    fn beside_costly_reviews(&self, report: &mut Report) {
        let [mut plain, costly] =
            [Case::Admitted, Case::ManyTerms].map(|case| Reviews::for_podfit(&self.cluster, case));
        let spell = |reviews: &mut Reviews, interval| {
            let began = Instant::now();
            self.target.paced(reviews, interval, || began.elapsed() > 2 * TIME)
        };
        let interval = Duration::from_millis(5);
        let quiet = Latencies::new(spell(&mut plain, interval));
        let busy = Latencies::new(scope(|threads| {
            for mut reviews in vec![costly; COSTLY_CLIENTS] {
                threads.spawn(move || spell(&mut reviews, Duration::ZERO));
            }
            spell(&mut plain, interval)
        }));
        let work = format!(
            "Plain pod's round trip, while three clients send this: {}",
            Case::ManyTerms.title()
        );
        let cost = format!("{}, p99 {}", time(busy.percentile(50)), time(busy.percentile(99)));
        let [median, p99] =
            [50, 99].map(|at| ratio(busy.percentile(at), quiet.percentile(at), "quiet"));
        report.cost(work, cost, format!("{median}, p99 {p99}"));
    }
}
