//! Memory when watching a real API server, filled with as many pods as it takes in a set time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::scope;
use std::time::{Duration, Instant};

use super::held;
use crate::cluster::{Cluster, Object, Shape};
use crate::report::{Report, count, time};
use crate::support::{Api, ControlPlane, Options, Podfit, object_path};
use crate::usage;

const NODES: usize = 1000;
const TIME_FOR_PODS: Duration = Duration::from_secs(30);
const WRITERS: usize = 8;

pub fn run(is_small: bool) -> Report {
    let share = if is_small { 10 } else { 1 };
    let nodes = NODES / share as usize;
    let cluster = Cluster::generate(Shape::Deployments, nodes);
    // With no controller to keep their status, quotas would refuse every pod.
    let options = Options { disabled_plugins: &["ResourceQuota"], ..Options::api_only() };
    let plane = ControlPlane::start_with(options);
    let (pods, others): (Vec<_>, Vec<_>) = cluster.objects.iter().partition(|o| o.kind() == "Pod");
    for objects in others.chunk_by(|a, b| (a.kind() == "Namespace") == (b.kind() == "Namespace")) {
        create_all(&plane.api, objects, None);
    }
    let created = create_all(&plane.api, &pods, Some(Instant::now() + TIME_FOR_PODS / share));
    assert!(created > 0, "the API server was too slow to take any pod");
    let sample = plane.api.list("/api/v1/pods?limit=500");
    let bytes = sample.iter().map(|pod| pod.to_string().len()).sum::<usize>() / sample.len();

    let began = Instant::now();
    let podfit = Podfit::on_cluster(&plane, "{}");
    let took = began.elapsed();
    assert_eq!((held(&podfit, "Node"), held(&podfit, "Pod")), (nodes, created));

    let mut report = Report::new(&["Nodes", "Pods", "Bytes a pod", "Time to ready"]);
    report.figures.row([count(nodes), count(created), count(bytes), time(took)]);
    let peak = usage::peak_memory(podfit.process.pid());
    report.memory_at_most("Peak memory, the first sync", peak, 64.0);
    report
}

/// Creates objects, in parallel, until the deadline. Returns how many.
pub fn create_all(api: &Api, objects: &[&Object], deadline: Option<Instant>) -> usize {
    let next = AtomicUsize::new(0);
    let write = || {
        while deadline.is_none_or(|deadline| Instant::now() < deadline)
            && let Some(object) = objects.get(next.fetch_add(1, Ordering::Relaxed))
        {
            create(api, object);
        }
    };
    scope(|threads| (0..WRITERS).for_each(|_| drop(threads.spawn(write))));
    next.into_inner().min(objects.len())
}

fn create(api: &Api, object: &Object) {
    let mut wanted = object.to_value();
    // The API server keeps its own record of who wrote what.
    wanted["metadata"]["managedFields"].take();
    let mut stored = api.create(&wanted).ok();
    if object.kind() == "Pod" {
        stored["status"] = wanted["status"].take();
        api.put(&format!("{}/status?fieldManager=kubelet", object_path(&stored)), &stored).ok();
    }
}
