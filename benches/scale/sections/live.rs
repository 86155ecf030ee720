//! A podfit that watches: its memory, and its answers while the cluster changes and is listed again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use super::{assert_holds, held};
use crate::cluster::{Cluster, LARGE, Object, SMALL, Shape};
use crate::load::{Latencies, Target};
use crate::report::{Report, mib, ratio, time};
use crate::reviews::{Case, Reviews};
use crate::scripted::ScriptedApi;
use crate::support::{PATIENCE, eventually};
use crate::usage;

const INTERVAL: Duration = Duration::from_millis(1);
const SPELL: Duration = Duration::from_secs(2);
/// The chart's, in MiB.
const MEMORY_LIMIT: f64 = 512.0;

pub fn run(report: &mut Report) {
    for shape in [Shape::Deployments, Shape::JobEach, Shape::FinishedJobs, Shape::StatefulSets] {
        let [small, large] = [SMALL, LARGE].map(|nodes| mib(peak_memory(shape, nodes, report)));
        println!("Peak memory, {}: {small}, {large}", shape.title());
        report.sizing.push([shape.title().into(), small, large]);
    }
}

/// Through the first sync and a relist. Every review on the way must be admitted.
fn peak_memory(shape: Shape, nodes: usize, report: &mut Report) -> f64 {
    let cluster = Cluster::generate(shape, nodes);
    let (api, began) = (ScriptedApi::serve(&cluster), Instant::now());
    let podfit = api.start_podfit();
    let (first_sync, target) = (began.elapsed(), Target::podfit(&podfit));
    let mut reviews = Reviews::for_podfit(&cluster, Case::Admitted);
    let calm = (shape == Shape::Deployments && nodes == LARGE).then(|| {
        let mut spell = || {
            let began = Instant::now();
            Latencies::new(target.paced(&mut reviews, INTERVAL, || began.elapsed() > SPELL))
        };
        let pods: Vec<_> = cluster.of_kind("Pod").collect();
        let both = [spell(), during_pod_events(&api, &pods, &mut spell)];
        eventually("podfit has caught up", || held(&podfit, "Pod") == pods.len());
        both
    });

    let (mut reviews, began) = (reviews.expecting_only_admission(), Instant::now());
    api.force_relist();
    let relisting = Latencies::new(target.paced(&mut reviews, INTERVAL, || {
        assert!(began.elapsed() < 2 * PATIENCE, "podfit did not list again");
        api.has_relisted()
    }));
    assert_holds(&podfit, &cluster);
    if let Some([quiet, changing]) = calm {
        report.cost("Time to ready", time(first_sync), String::new());
        for (when, busy) in [("1,000 pod events a second", changing), ("a relist", relisting)] {
            let [p99, quiet] = [&busy, &quiet].map(|it| it.percentile(99));
            report.cost(
                format!("Plain pod's p99 during {when}"),
                time(p99),
                ratio(p99, quiet, "quiet"),
            );
        }
    }
    let peak = usage::peak_memory(podfit.process.pid());
    assert!(peak < MEMORY_LIMIT, "{} is above the chart's limit", mib(peak));
    peak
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
                    due += INTERVAL;
                    sleep(due.saturating_duration_since(Instant::now()));
                }
            }
        });
        // The thread must also end if `work` panics.
        let _stop = Stop(&is_done);
        work()
    })
}
