//! Memory under churn in which no name or label value ever comes back.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::{assert_holds, held};
use crate::cluster::{self, App, Cluster, Object, SMALL, Shape, Template, node, slot};
use crate::load::Target;
use crate::report::Report;
use crate::reviews::Reviews;
use crate::scripted::ScriptedApi;
use crate::support::eventually;
use crate::usage;

const ROUNDS: usize = 200;
/// The rounds that tables and the allocator get to reach their working size.
const WARM_UP: usize = ROUNDS / 4;
const NODES: usize = 100;
const APPS: usize = 100;
const PODS_PER_APP: usize = 20;
/// In MiB. It is less than 4 bytes for each pod that comes and goes.
const MOST_GROWTH: f64 = 1.0;

pub fn run(report: &mut Report) {
    let cluster = Cluster::generate(Shape::Deployments, SMALL);
    let api = ScriptedApi::serve(&cluster);
    let podfit = api.start_podfit();
    let target = Target::podfit(&podfit);
    let catch_up = |extra: &[Object]| {
        for kind in
            ["Namespace", "Node", "ServiceAccount", "HorizontalPodAutoscaler", "Deployment", "Pod"]
        {
            let all = cluster.objects.iter().chain(extra).filter(|object| object.kind() == kind);
            let wanted = all.count();
            eventually("podfit has caught up", || held(&podfit, kind) == wanted);
        }
    };

    let mut memory = Vec::new();
    for round in 1..=ROUNDS {
        let (apps, objects) = generation(round);
        api.change(|store| objects.iter().for_each(|object| store.apply(object)));
        catch_up(&objects);
        let mut reviews = Reviews::admitting(apps.iter().map(|app| app.new_pod(json!({}))));
        target.one_by_one(&mut reviews, APPS, Duration::ZERO);
        api.change(|store| objects.iter().for_each(|object| store.delete(object)));
        catch_up(&[]);

        memory.push(usage::memory(podfit.process.pid()));
    }
    assert_holds(&podfit, &cluster);

    let growth = median(&memory[ROUNDS - 20..]) - median(&memory[WARM_UP - 10..WARM_UP + 10]);
    assert!(growth <= MOST_GROWTH, "memory grew by {growth:.1} MiB under churn");
    let work = format!(
        "Growth of memory while {},000 pods come and go",
        ROUNDS * APPS * PODS_PER_APP / 1000
    );
    report.cost(work, format!("{growth:.1} MiB"), String::new());
}

/// A namespace, nodes, workloads and pods that share no name with any other round's.
fn generation(round: usize) -> (Vec<App>, Vec<Object>) {
    let namespace = format!("preview-{round}");
    let apps = (0..APPS).map(|i| App::new(10 * SMALL + round * APPS + i, namespace.clone()));
    let apps: Vec<_> = apps.map(App::with_own_account).collect();
    let nodes = (0..NODES).map(|i| Object::of(&node::node(SMALL + round * NODES + i)));
    let mut objects: Vec<_> = nodes.collect();
    let hosts: Vec<Arc<str>> = objects.iter().map(|node| Arc::clone(&node.name)).collect();
    objects.push(Object::of(&cluster::namespace(&namespace, json!({}))));
    for app in &apps {
        objects.extend(app.objects().iter().map(Object::of));
        let mut pod = app.running_pod();
        // As in a StatefulSet, each pod has a label value of its own.
        pod["metadata"]["labels"]["example.com/pod-name"] = json!(slot::NAME);
        let template = Template::of(&pod);
        for _ in 0..PODS_PER_APP {
            objects.push(
                template.named(app.pod_name(objects.len())).on(&hosts[objects.len() % NODES]),
            );
        }
    }
    (apps, objects)
}

fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
