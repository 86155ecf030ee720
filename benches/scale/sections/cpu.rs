//! What one review costs, beside OPA, on a small and a large cluster.

use std::time::Duration;

use super::assert_holds;
use crate::cluster::node::POOLS;
use crate::cluster::{Cluster, LARGE, PODS_PER_NODE, Shape};
use crate::load::{MANY_CONNECTIONS, Target};
use crate::opa::{Opa, Search};
use crate::report::chart::{self, Bar};
use crate::report::{Report, count, time};
use crate::reviews::{Case, Reviews};
use crate::support::Podfit;

const PODFIT_TIME: Duration = Duration::from_millis(700);
const OPA_TIME: Duration = Duration::from_secs(1);
/// The cases that OPA's policy can judge.
const COMPARED: [Case; 2] = [Case::Admitted, Case::Denied];

/// Server CPU per review, on one cluster.
struct Costs {
    podfit: Vec<(Case, Duration)>,
    /// The least of any policy.
    opa: Vec<(Case, Duration)>,
}

impl Costs {
    fn of(&self, case: Case) -> Duration {
        self.podfit.iter().find(|(of, _)| *of == case).expect("every case is measured").1
    }
}

pub fn run(sizes: &[usize], with_opa: bool) -> Report {
    let throughput = format!("Reviews/s, {MANY_CONNECTIONS} connections");
    let mut report = Report::new(&["Nodes", "Server", "Review", "CPU", "p50", "p99", &throughput]);
    let costs: Vec<_> = sizes.iter().map(|&nodes| measure(nodes, with_opa, &mut report)).collect();

    for (nodes, costs) in sizes.iter().map(|nodes| count(*nodes)).zip(&costs) {
        let (plain, floor) = (costs.of(Case::Admitted), costs.of(Case::Exempt));
        for (case, opa) in &costs.opa {
            let [ahead, above] =
                [opa.div_duration_f64(costs.of(*case)), costs.of(*case).div_duration_f64(floor)];
            let measure = format!("{nodes} nodes: OPA's best CPU over podfit's, {}", case.title());
            report.figure(&measure, format!("{ahead:.1}×; podfit is at {above:.2}× the floor"));
        }
        report.ratio_at_most(
            &format!("{nodes} nodes: CPU over the floor, pod admitted"),
            plain,
            floor,
            1.3,
        );
        for case in [Case::KeptApart, Case::Deployment] {
            let measure = format!("{nodes} nodes: CPU over a plain pod's, {}", case.title());
            report.ratio_at_most(&measure, costs.of(case), plain, 4.0);
        }
    }
    if let [small, large] = &costs[..] {
        for case in Case::USUAL.into_iter().filter(|case| *case != Case::Exempt) {
            let measure = format!("CPU on ten times the cluster, {}", case.title());
            report.ratio_at_most(&measure, large.of(case), small.of(case), 2.0);
        }
        report.chart = Some(draw(large));
    }
    report
}

fn measure(nodes: usize, with_opa: bool, report: &mut Report) -> Costs {
    let cluster = Cluster::generate(Shape::Deployments, nodes);
    let mut row = |server: &str, target: &Target, case: Case, mut reviews: Reviews, span| {
        // Whole runs through the pools, since OPA's cost depends on the pool.
        let sample = target.one_by_one(&mut reviews, POOLS, span);
        let (rate, _) = target.many_at_once(&mut reviews, span / 2);
        let [p50, p99] = [50, 99].map(|percent| time(sample.latencies.percentile(percent)));
        let (cpu, rate) = (time(sample.cpu), count(rate as usize));
        report.figures.row([count(nodes), server.into(), case.title().into(), cpu, p50, p99, rate]);
        (case, sample.cpu)
    };

    let podfit = Podfit::on_snapshot_file(cluster.snapshot().path(), "{}");
    assert_holds(&podfit, &cluster);
    let target = Target::podfit(&podfit);
    let measure =
        |case| row("podfit", &target, case, Reviews::for_podfit(&cluster, case), PODFIT_TIME);
    let mut costs = Costs { podfit: Case::USUAL.map(measure).into(), opa: Vec::new() };

    for search in Search::ALL.into_iter().filter(|_| with_opa) {
        let opa = Opa::start(&cluster, search);
        // Until its heap has grown to its working size, OPA also pays for new pages.
        opa.target.one_by_one(&mut Reviews::for_opa(&cluster, Case::Admitted), POOLS, OPA_TIME / 2);
        let name = format!("OPA {}, {}", Opa::version(), search.title());
        let mut measure =
            |case| row(&name, &opa.target, case, Reviews::for_opa(&cluster, case), OPA_TIME).1;
        if search == Search::Nothing {
            measure(Case::Admitted);
            continue;
        }
        for case in COMPARED {
            let cpu = measure(case);
            match costs.opa.iter_mut().find(|(of, _)| *of == case) {
                Some((_, best)) => *best = cpu.min(*best),
                None => costs.opa.push((case, cpu)),
            }
        }
    }
    costs
}

fn draw(costs: &Costs) -> String {
    let bars =
        [("OPA at its best", &costs.opa), ("podfit", &costs.podfit)].map(|(server, costs)| {
            costs.iter().map(move |(case, time)| Bar {
                label: format!("{server}: {}", case.title()),
                time: *time,
                is_podfit: server == "podfit",
            })
        });
    let (nodes, pods) = (count(LARGE), count(LARGE * PODS_PER_NODE));
    let title = format!("Server CPU per review, at {nodes} nodes and {pods} pods");
    chart::draw(&title, &bars.into_iter().flatten().collect::<Vec<_>>())
}
