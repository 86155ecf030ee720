use serde_json::Value;

use super::NEW_IMAGE;
use crate::diagnostic::Verdict::{Fits, Waits};
use crate::testing::*;

const PORT: &str = "containers: [{name: app, ports: [{hostPort: 9100}]}]";
const SURGE: &str = "spec: {updateStrategy: {rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}}";

fn nodes() -> Vec<Value> {
    let linux = "kubernetes.io/os: linux";
    vec![
        node("a", linux, ""),
        node("b", linux, ""),
        node("small", linux, "status: {allocatable: {cpu: 1}}"),
    ]
}

fn with(more: &[Value]) -> World {
    World::of(&[&nodes(), more].concat())
}

fn resident(name: &str, node: &str, spec: &str) -> Value {
    edited(&pod(spec), &format!("metadata: {{name: {name}-{node}}}, spec: {{nodeName: {node}}}"))
}

fn daemons(name: &str, spec: &str) -> Vec<Value> {
    let owner = format!(
        "metadata: {{ownerReferences: [{{kind: DaemonSet, name: {name}, controller: true}}]}}"
    );
    ["a", "b", "small"].map(|node| edited(&resident(name, node, spec), &owner)).into()
}

#[test]
fn a_daemon_set_names_the_nodes_on_which_it_cannot_start() {
    let large = workload("DaemonSet", 1, &requesting("cpu: 2"));
    let busy = [resident("db", "b", &requesting("cpu: 3"))];
    with(&busy).create(&large).assert_warned(Waits, "cannot start on 2 of its 3 nodes: too small a size for cpu=2 on small; a lack of free cpu=2 on b.");
    with(&[resident("other", "a", PORT)])
        .create(&workload("DaemonSet", 1, PORT))
        .assert_warned(Waits, "on 1 of its 3 nodes: the taken hostPort 9100 on a.");
}

#[test]
fn a_daemon_set_is_quiet_about_nodes_that_it_does_not_want_and_says_whom_it_preempts() {
    let tainted = node(
        "small",
        "",
        "spec: {taints: [{key: edge, effect: NoSchedule}]}, status: {allocatable: {cpu: 1}}",
    );
    with(&[tainted]).create(&workload("DaemonSet", 1, &requesting("cpu: 2"))).assert_silent();

    let (set, running) = (workload("DaemonSet", 1, PORT), daemons("web", PORT));
    with(&running)
        .update(&set, &edited(&set, "spec: {template: {metadata: {labels: {v: '2'}}}}"))
        .assert_silent();

    let full = resident("db", "small", &requesting("cpu: 1"));
    let urgent =
        workload("DaemonSet", 1, &format!("priorityClassName: urgent, {}", requesting("cpu: 1")));
    let class = named("PriorityClass", "urgent", "value: 1000");
    with(&[full.clone(), class.clone()]).create(&urgent).assert_warned(Waits, "preempting 1 pod");
    with(&[full, edited(&class, "preemptionPolicy: Never")])
        .create(&urgent)
        .assert_warned(Waits, "on small");
}

#[test]
fn a_daemon_set_for_an_absent_operating_system_fits_unless_that_is_misspelt() {
    let by_affinity =
        super::placement::expression("key: kubernetes.io/os, operator: In, values: [windows]");
    for spec in ["nodeSelector: {kubernetes.io/os: windows}", &by_affinity] {
        with(&[]).create(&workload("DaemonSet", 1, spec)).assert_silent();
    }
    with(&[])
        .create(&workload("DaemonSet", 1, "nodeSelector: {kubernetes.io/os: linx}"))
        .assert_warned(Waits, "os=linux?");
}

#[test]
fn a_surge_onto_its_own_port_or_room_is_a_warning() {
    let set = edited(&workload("DaemonSet", 1, PORT), SURGE);
    with(&[]).create(&set).assert_warned(Fits, "the next rollout will hang");
    let next = edited(&set, "spec: {template: {metadata: {labels: {v: '2'}}}}");
    with(&daemons("web", PORT))
        .update(&set, &next)
        .assert_warned(Waits, "holds hostPort 9100. Set maxSurge: 0");

    let size = requesting("cpu: 600m");
    let set = edited(&workload("DaemonSet", 1, &size), SURGE);
    let next = edited(&set, "spec: {template: {metadata: {labels: {v: '2'}}}}");
    with(&daemons("web", &size))
        .update(&set, &next)
        .assert_warned(Waits, "a lack of free cpu=600m on small");
    with(&daemons("web", &size)).update(&set, &edited(&set, NEW_IMAGE)).assert_silent();
}

#[test]
fn a_pod_that_needs_the_room_of_daemons_is_told_so() {
    let world = with(&daemons("agent", &requesting("cpu: 500m")));
    world.create(&pod(&requesting("cpu: 3500m"))).assert_silent();
    world.create(&workload("StatefulSet", 2, &requesting("cpu: 3800m"))).assert_warned(Waits, "DaemonSet pods leave at most 3500m on any suitable node. Add a larger node. Or ask for cpu=3500m.");
}

#[test]
fn on_many_nodes_it_is_told_where_it_preempts_and_where_it_cannot_start() {
    let mut world = World::of(&[named("PriorityClass", "high", "value: 10")]);
    for at in 0..100 {
        world.add(&node(&format!("n{at}"), "", ""));
        let spec = format!(
            "nodeName: n{at}, priority: {}, {}",
            if at == 7 { 20 } else { 0 },
            requesting("cpu: 4")
        );
        let full = edited(&pod(&spec), &format!("metadata: {{name: p{at}}}"));
        (at < 50).then(|| world.add(&full));
    }
    let daemons =
        workload("DaemonSet", 1, &format!("priorityClassName: high, {}", requesting("cpu: 1")));
    let said = world.create(&daemons).warnings().collect::<String>();
    assert!(
        said.contains("on 49 nodes or more") && said.contains("cannot start on 1 of its 100 nodes"),
        "{said}"
    );
}
