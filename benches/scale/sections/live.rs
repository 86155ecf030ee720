//! Reviews against a watched cluster: while it changes, and when a
//! denial is confirmed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use super::{assert_holds, held};
use crate::cluster::{Cluster, Object, Shape};
use crate::load::{Latencies, MANY_CONNECTIONS, Target};
use crate::report::{Report, count, time};
use crate::reviews::{Case, Reviews};
use crate::scripted::ScriptedApi;
use crate::support::{PATIENCE, eventually};

const REVIEW_INTERVAL: Duration = Duration::from_millis(1);
const EVENT_INTERVAL: Duration = Duration::from_millis(1);
/// Quiet and busy spells take turns, so that the machine's drift touches both alike.
const SPELLS: usize = 3;
const SPELL: Duration = Duration::from_millis(1500);

pub fn run(sizes: &[usize]) -> Report {
    let mut report = Report::new(&["Nodes", "Review", "Count", "p50", "p99", "CPU"]);
    sizes.iter().for_each(|&nodes| measure(nodes, &mut report));
    report
}

fn measure(nodes: usize, report: &mut Report) {
    let cluster = Cluster::generate(Shape::Deployments, nodes);
    let api = ScriptedApi::serve(&cluster);
    let podfit = api.start_podfit();
    assert_holds(&podfit, &cluster);
    let target = Target::podfit(&podfit);
    let mut row = |what: &str, latencies: &Latencies, cpu: Option<Duration>| {
        let [p50, p99] = [50, 99].map(|percent| time(latencies.percentile(percent)));
        let cpu = cpu.map(time).unwrap_or_default();
        report.figures.row([count(nodes), what.into(), count(latencies.count()), p50, p99, cpu]);
    };

    let mut reviews = Reviews::for_podfit(&cluster, Case::Admitted);
    let pods: Vec<_> = cluster.of_kind("Pod").collect();
    let mut spell = || {
        let began = Instant::now();
        target.paced(&mut reviews, REVIEW_INTERVAL, || began.elapsed() > SPELL)
    };
    let (mut quiet, mut busy) = (Vec::new(), Vec::new());
    for _ in 0..SPELLS {
        quiet.extend(spell());
        busy.extend(during_pod_events(&api, &pods, &mut spell));
        eventually("podfit has caught up", || held(&podfit, "Pod") == pods.len());
    }

    let (mut reviews, began) = (reviews.expecting_only_admission(), Instant::now());
    api.force_relist();
    let relisting = target.paced(&mut reviews, REVIEW_INTERVAL, || {
        assert!(began.elapsed() < PATIENCE, "podfit did not list again");
        api.has_relisted()
    });
    let [quiet, busy, relisting] = [quiet, busy, relisting].map(Latencies::new);
    row("admitted, quiet", &quiet, None);
    row("admitted, during 1,000 pod events a second", &busy, None);
    row("admitted, during a relist", &relisting, None);

    let mut denials = Reviews::for_podfit(&cluster, Case::Denied).or_unknown();
    let alone = target.one_by_one(&mut denials, 5, Duration::from_secs(3));
    row("denied after confirmation, one at a time", &alone.latencies, Some(alone.cpu));
    let (rate, cpu) = target.many_at_once(&mut denials, Duration::from_secs(2));
    let storm = format!("denied after confirmation, {MANY_CONNECTIONS} at a time");
    let rate = format!("{}/s", count(rate as usize));
    report.figures.row([count(nodes), storm, rate, String::new(), String::new(), time(cpu)]);

    let measure = format!("{} nodes: denials confirmed in time", count(nodes));
    let figure = if denials.gave_up { "not all" } else { "all" };
    report.target(&measure, figure.into(), "all", !denials.gave_up);
    for (during, latencies) in [("pod events", busy), ("a relist", relisting)] {
        let measure = format!("{} nodes: p99 during {during}, over the quiet p99", count(nodes));
        report.ratio_at_most(&measure, latencies.percentile(99), quiet.percentile(99), 2.0);
    }
}

/// Runs `work` while random pods are deleted, made again and twice updated.
fn during_pod_events<T>(api: &ScriptedApi, pods: &[&Object], work: impl FnOnce() -> T) -> T {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let is_done = AtomicBool::new(false);
    scope(|threads| {
        threads.spawn(|| {
            let mut due = Instant::now();
            while !is_done.load(Ordering::Relaxed) {
                let pod = pods[fastrand::usize(..pods.len())];
                for step in 0..4 {
                    api.change(
                        |store| if step == 0 { store.delete(pod) } else { store.apply(pod) },
                    );
                    due += EVENT_INTERVAL;
                    sleep(due.saturating_duration_since(Instant::now()));
                }
            }
        });
        // The thread must also end if `work` panics.
        let _stop = Stop(&is_done);
        work()
    })
}
