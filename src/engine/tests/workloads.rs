use serde_json::{Value, json};

use super::{APART, IMPOSSIBLE, NEW_IMAGE, one_node};
use crate::diagnostic::Verdict::{Fits, Never, Unknown, Waits};
use crate::kinds::Kind;
use crate::testing::*;

fn cron_job(spec: &str) -> Value {
    merged(named("CronJob", "web", ""), json!({"spec": {"jobTemplate": workload("Job", 1, spec)}}))
}

#[test]
fn every_kind_is_judged_by_the_pod_that_it_will_make() {
    for kind in ["Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Job"] {
        one_node().create(&workload(kind, 1, IMPOSSIBLE)).assert_denied("disk=tape");
    }
    one_node().create(&cron_job(IMPOSSIBLE)).assert_denied("disk=tape");
    one_node().create(&workload("DaemonSet", 1, IMPOSSIBLE)).assert_warned(Waits, "disk=tape");
}

#[test]
fn what_need_not_run_or_is_judged_elsewhere_is_admitted() {
    let owned = |kind, owner| {
        edited(
            &workload(kind, 1, IMPOSSIBLE),
            &format!("metadata: {{ownerReferences: [{{kind: {owner}, controller: true}}]}}"),
        )
    };
    let (world, job) = (one_node(), workload("Job", 1, IMPOSSIBLE));
    world.create(&owned("ReplicaSet", "Deployment")).assert_silent();
    world.create(&owned("Job", "CronJob")).assert_silent();
    world
        .create(&workload("Deployment", 0, IMPOSSIBLE))
        .assert_warned(Fits, "once it is scaled up");
    world
        .create(&edited(
            &job,
            "spec: {template: {metadata: {annotations: {podfit.io/placement: skip}}}}",
        ))
        .assert_not_judged();

    let suspended = edited(&job, "spec: {suspend: true}");
    world.create(&suspended).assert_not_judged();
    world.update(&suspended, &job).assert_denied("disk=tape");
}

#[test]
fn the_predicted_pod_has_what_admission_will_add() {
    let tainted = |key: &str| {
        node(
            "n",
            "",
            &format!(
                "spec: {{taints: [{{key: {key}, effect: NoSchedule}}]}}, status: {{allocatable: {{a.io/gpu: 1}}}}"
            ),
        )
    };
    let create =
        |objects: &[Value], spec: &str| World::of(objects).create(&workload("Job", 1, spec));
    create(&[tainted("a.io/gpu")], &requesting("a.io/gpu: 1")).assert_warned(Unknown, "plugin");
    create(&[tainted("podfit.io/qos, value: best-effort")], "").assert_silent();
    create(&[tainted("podfit.io/qos, value: guaranteed")], "").assert_denied("untolerated taint");

    let class = named(
        "RuntimeClass",
        "vm",
        "overhead: {podFixed: {cpu: 1}}, scheduling: {tolerations: [{key: vm}]}",
    );
    create(&[tainted("vm"), class.clone()], "runtimeClassName: vm").assert_silent();
    create(&[tainted("vm"), class], &format!("runtimeClassName: vm, {}", requesting("cpu: 4")))
        .assert_denied("cpu=5");
    create(&[tainted("vm")], "runtimeClassName: vm")
        .assert_warned(Waits, "until the RuntimeClass vm exists");

    let defaults = r#"metadata: {annotations: {scheduler.alpha.kubernetes.io/defaultTolerations: '[{"key": "t"}]'}}"#;
    create(&[tainted("t"), named("Namespace", "shop", defaults)], "").assert_silent();

    let classless = "spec: {hard: {pods: 0}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: DoesNotExist}]}}";
    let objects = [
        node("n", "", ""),
        named("ResourceQuota", "q", classless),
        named("PriorityClass", "p", "globalDefault: true"),
    ];
    create(&objects, "").assert_silent();
    create(&objects[..2], "").assert_denied("quota q");
}

#[test]
fn a_toleration_that_another_webhook_gave_the_running_pods_is_assumed() {
    let nodes = vec![node("n", "", "spec: {taints: [{key: t, effect: NoSchedule}]}")];
    let old = workload("Deployment", 1, "");
    let mut objects = [nodes.clone(), running(&old, &["n"])].concat();
    objects.push(edited(&objects[3], "spec: {tolerations: [{key: t}]}"));
    World::of(&objects).update(&old, &edited(&old, NEW_IMAGE)).assert_silent();

    let tolerant = workload("Deployment", 1, "tolerations: [{key: t}]");
    World::of(&[nodes, running(&tolerant, &["n"])].concat())
        .update(&tolerant, &old)
        .assert_denied("untolerated taint");
}

#[test]
fn a_budget_that_allows_no_eviction_gets_advice() {
    for (rule, replicas, blocks) in [
        ("minAvailable: 2", 2, true),
        ("minAvailable: 2", 3, false),
        ("minAvailable: 70%", 3, true),
        ("maxUnavailable: 0", 9, true),
        ("maxUnavailable: 1%", 2, false),
    ] {
        let budget = named(
            "PodDisruptionBudget",
            "b",
            &format!("spec: {{selector: {{matchLabels: {{app: web}}}}, {rule}}}"),
        );
        let decision =
            World::of(&[node("n", "", ""), budget]).create(&workload("StatefulSet", replicas, ""));
        if blocks {
            decision.assert_warned(Fits, "a drain of their nodes would never end")
        } else {
            decision.assert_silent()
        }
    }
}

#[test]
fn pods_that_run_smaller_than_their_template_leave_no_proof() {
    let old = workload("Deployment", 2, &requesting("cpu: 2"));
    let shrunk = running(&workload("Deployment", 2, &requesting("cpu: 200m")), &["n", "n"]);
    let world = World::of(&[vec![node("n", "", "")], shrunk].concat());
    world
        .update(&old, &edited(&old, "spec: {replicas: 5}"))
        .assert_warned(Unknown, "ask for less than their template");
    world
        .update(&old, &workload("Deployment", 2, &requesting("cpu: 3")))
        .assert_denied("at cpu=3 each");
}

#[test]
fn a_partition_is_not_charged_as_if_every_pod_changed() {
    let old = workload("StatefulSet", 2, &requesting("cpu: 1"));
    let own = |name: &str| {
        let metadata = format!(
            "metadata: {{name: {name}, ownerReferences: [{{kind: StatefulSet, name: web, controller: true}}]}}"
        );
        edited(&pod(&format!("nodeName: n, {}", requesting("cpu: 1"))), &metadata)
    };
    let world = World::of(&[
        node("n", "", ""),
        named("ResourceQuota", "q", "spec: {hard: {cpu: 3}}"),
        own("web-0"),
        own("web-1"),
    ]);
    let larger = workload("StatefulSet", 2, &requesting("cpu: 2"));
    world.update(&old, &larger).assert_denied("quota q");
    let partitioned = edited(&larger, "spec: {updateStrategy: {rollingUpdate: {partition: 1}}}");
    world.update(&old, &partitioned).assert_warned(Waits, "quota q");
}

#[test]
fn a_job_that_another_controller_manages_may_run_elsewhere() {
    let job =
        edited(&workload("Job", 1, IMPOSSIBLE), "spec: {managedBy: kueue.x-k8s.io/multikueue}");
    one_node().create(&job).assert_not_judged();
}

#[test]
fn a_denial_that_podfits_defaults_cause_says_so() {
    let decision = one_node()
        .configured("defaults: [{requests: {cpu: 100m}, whenFull: keep}]")
        .create(&workload("StatefulSet", 41, ""));
    decision.assert_denied("Or use 40 replicas. The requests here are podfit's defaults");
}

#[test]
fn what_is_edited_in_during_a_pause_is_judged_when_it_ends() {
    let world = World::of(
        &[vec![node("n", "", "")], running(&workload("Deployment", 1, ""), &["n"])].concat(),
    );
    let impossible = workload("Deployment", 1, "nodeSelector: {infra: ''}");
    world.update(&edited(&impossible, "spec: {paused: true}"), &impossible).assert_denied("infra=");
    world.update(&workload("Deployment", 1, ""), &impossible).assert_denied("infra=");
}

#[test]
fn a_scale_up_shares_the_revision_of_the_running_pods() {
    let old = workload(
        "Deployment",
        1,
        &APART.replace("WEB", "WEB, matchLabelKeys: [pod-template-hash]"),
    );
    let mut objects = [vec![node("n", "", "")], running(&old, &["n"])].concat();
    objects[3]["spec"]["affinity"] = Value::Null;
    World::of(&objects)
        .update(&old, &edited(&old, "spec: {replicas: 2}"))
        .assert_denied("2 replicas can never");
}

#[test]
fn a_runtime_class_counts_in_the_fix_and_may_contradict_the_pod() {
    let class = named(
        "RuntimeClass",
        "vm",
        "overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {vm: 'yes'}}",
    );
    let world = World::of(&[node("a", "vm: 'yes'", ""), node("b", "vm: 'no'", ""), class]);
    let create =
        |spec: &str| world.create(&workload("Job", 1, &format!("runtimeClassName: vm, {spec}")));
    create(&requesting("cpu: 4")).assert_denied("lower the pod's cpu request to 3750m.");
    create("nodeSelector: {vm: 'no'}")
        .assert_denied("vm=no contradicts the vm=yes of RuntimeClass vm");
}

#[test]
fn the_class_that_a_sidecar_gave_the_running_pods_is_assumed() {
    let reserved = "spec: {taints: [{key: podfit.io/qos, value: burstable, effect: NoSchedule}]}";
    let old =
        workload("Deployment", 1, "containers: [{resources: {limits: {cpu: 1, memory: 1Gi}}}]");
    let mut objects = [vec![node("n", "", reserved)], running(&old, &["n"])].concat();
    let burstable =
        "spec: {tolerations: [{key: podfit.io/qos, value: burstable, effect: NoSchedule}]}";
    objects[3] = edited(&objects[3], burstable);
    let world = World::of(&objects);
    world.update(&old, &edited(&old, "spec: {replicas: 2}")).assert_silent();
}

#[test]
fn a_namespaces_node_selector_may_narrow_a_spread() {
    let spread = "topologySpreadConstraints: [{WEB, maxSkew: 1, topologyKey: HOST, whenUnsatisfiable: DoNotSchedule}]";
    let nodes = [
        node("a", "role: app", ""),
        node("b", "", "spec: {taints: [{key: t, effect: NoSchedule}]}"),
    ];
    let set = workload("StatefulSet", 2, spread);
    World::of(&nodes).create(&set).assert_denied("node b counts");
    for key in ["scheduler.alpha.kubernetes.io/node-selector", "openshift.io/node-selector"] {
        let mut world = World::of(&nodes);
        world.add(&named(
            "Namespace",
            "shop",
            &format!("metadata: {{annotations: {{{key}: role=app}}}}"),
        ));
        world.create(&set).assert_warned(Unknown, "depending on the defaults");
    }
}

#[test]
fn a_toleration_that_neighbours_got_from_elsewhere_is_doubt() {
    let tainted = node("n", "", "spec: {taints: [{key: team, effect: NoSchedule}]}");
    let tolerant = "tolerations: [{key: team, operator: Exists}]";
    let beside = |template: &str| {
        let mut objects = running(&workload("Deployment", 1, template), &["n"]);
        objects[2] = edited(&objects[2], &format!("spec: {{{tolerant}}}"));
        objects.push(tainted.clone());
        World::of(&objects)
            .create(&edited(&workload("Deployment", 1, ""), "metadata: {name: second}"))
    };
    beside("").assert_warned(Unknown, "may get it too");
    beside(tolerant).assert_denied("untolerated taint team");
}

#[test]
fn a_suspended_job_above_its_quota_is_admitted() {
    let world =
        World::of(&[node("n", "", ""), named("ResourceQuota", "team", "spec: {hard: {cpu: 1}}")]);
    let job = workload("Job", 1, &requesting("cpu: 2"));
    world.create(&job).assert_denied("exceeded quota");
    world.create(&edited(&job, "spec: {suspend: true}")).assert_warned(Never, "it is suspended");
}

#[test]
fn audit_mode_does_not_count_as_a_denial_what_defaults_would_cure() {
    let quota = named("ResourceQuota", "team", "spec: {hard: {cpu: 1}}");
    let world = World::of(&[node("n", "", ""), quota]).configured("mode: audit");
    let would_deny = |object| {
        world.create(&object).diagnostics.iter().map(|note| note.would_deny).collect::<Vec<_>>()
    };
    assert_eq!(would_deny(workload("Deployment", 1, "")), [false]);
    assert_eq!(would_deny(pod("")), [false]);
    assert_eq!(would_deny(pod(&requesting("cpu: 2"))), [true]);
}

#[test]
fn only_a_refusal_that_waiting_can_cure_says_exceeded_quota() {
    let quota = named("ResourceQuota", "team", "spec: {hard: {cpu: 1, memory: 1Gi}}");
    let denial = World::of(&[quota]).create(&pod(&requesting("cpu: 2"))).denial().unwrap();
    assert!(
        denial.contains("must specify memory")
            && denial.contains("over quota")
            && !denial.contains("exceeded"),
        "{denial}"
    );
}

#[test]
fn containers_that_trade_amounts_in_a_resize_count_once() {
    let two = |a, b| {
        format!(
            "containers: [{{name: a, resources: {{requests: {{cpu: {a}}}}}}}, {{name: b, resources: {{requests: {{cpu: {b}}}}}}}]"
        )
    };
    let status = "status: {containerStatuses: [{name: a, resources: {requests: {cpu: 1}}}, {name: b, resources: {requests: {cpu: 2}}}]}";
    let world = World::of(&[named(
        "ResourceQuota",
        "team",
        "spec: {hard: {cpu: 3}}, status: {hard: {cpu: 3}, used: {cpu: 3}}",
    )]);
    let resize = |a, b| {
        let [old, new] = [two(1, 2), two(a, b)].map(|spec| edited(&pod(&spec), status));
        world.review(Kind::Pod, json!({"operation": "UPDATE", "subResource": "resize", "object": new, "oldObject": old}))
    };
    resize(2, 1).assert_silent();
    resize(2, 2).assert_denied("requested: cpu=1");
}
