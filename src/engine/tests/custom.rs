use serde_json::{Value, json};

use crate::config::WorkloadKind;
use crate::diagnostic::Verdict::{Fits, Never, Unknown, Waits};
use crate::engine::Decision;
use crate::kinds::Kind;
use crate::testing::*;

/// In `spec`, `POD` is a template of one cpu.
fn custom(kind: &str, spec: &str) -> Value {
    let template =
        format!("{{metadata: {{labels: {{app: web}}}}, spec: {{{}}}}}", requesting("cpu: 1"));
    named(kind, "web", &format!("spec: {{{}}}", spec.replace("POD", &template)))
}

fn review(world: &World, new: &Value, old: Option<&Value>) -> Decision {
    let mut described = world.config.workload_kinds.iter().chain(WorkloadKind::shipped());
    let WorkloadKind { group, kind, .. } = described.find(|it| new["kind"] == *it.kind).unwrap();
    let operation = if old.is_some() { "UPDATE" } else { "CREATE" };
    world.review(Kind::Custom, json!({"kind": {"group": group, "kind": kind}, "resource": null, "operation": operation, "object": new, "oldObject": old}))
}

fn four_cpus() -> World {
    World::of(&[node("n", "", "")])
}

fn create(new: &Value) -> Decision {
    review(&four_cpus(), new, None)
}

#[test]
fn each_shipped_kind_fits_with_four_pods_and_not_with_one_more() {
    let ray = "headGroupSpec: {template: POD}, workerGroupSpecs: [{minReplicas: COUNT, template: POD}, {template: POD}]";
    let kinds = [
        ("Rollout", "replicas: COUNT, template: POD".to_owned(), 4),
        ("CloneSet", "replicas: COUNT, template: POD".into(), 4),
        ("JobSet", "replicatedJobs: [{replicas: COUNT, template: {spec: {parallelism: 9, completions: 2, template: POD}}}]".into(), 2),
        ("LeaderWorkerSet", "replicas: 2, leaderWorkerTemplate: {size: COUNT, workerTemplate: POD}".into(), 2),
        ("RayCluster", ray.into(), 3),
        ("RayJob", format!("submitterPodTemplate: POD, rayClusterSpec: {{{ray}}}"), 2),
        ("RayService", format!("rayClusterConfig: {{{ray}}}"), 3),
        ("PyTorchJob", "pytorchReplicaSpecs: {Master: {template: POD}, Worker: {replicas: COUNT, template: POD}}".into(), 3),
        ("MPIJob", "mpiReplicaSpecs: {Launcher: {template: POD}, Worker: {replicas: COUNT, template: POD}}".into(), 3),
    ];
    for (kind, spec, most) in &kinds {
        let [fitting, more] = [*most, most + 1]
            .map(|count| create(&custom(kind, &spec.replace("COUNT", &count.to_string()))));
        fitting.assert_silent();
        assert!(
            more.verdict != Fits && more.is_denied() == (*kind == "Rollout"),
            "{kind}: {more:?}"
        );
    }
    let scaled = custom("ScaledJob", "maxReplicaCount: 50, jobTargetRef: {template: POD}");
    create(&scaled).assert_silent();
    create(&edited(
        &scaled,
        "spec: {jobTargetRef: {template: {spec: {nodeSelector: {disk: tape}}}}}",
    ))
    .assert_warned(Never, "its controller may change the template");
    assert_eq!(kinds.len() + 1, WorkloadKind::shipped().len());
}

#[test]
fn sets_share_a_quota_and_satisfy_each_others_affinity() {
    let job = custom(
        "PyTorchJob",
        "pytorchReplicaSpecs: {Master: {template: POD}, Worker: {replicas: 2, template: POD}}",
    );
    let world =
        World::of(&[node("n", "", ""), named("ResourceQuota", "team", "spec: {hard: {pods: 2}}")]);
    review(&world, &job, None)
        .assert_warned(Waits, "pytorchReplicaSpecs.Worker: waits for room in quota team");

    let seeking = "metadata: {labels: {app: master}}, spec: {affinity: {podAffinity: {REQUIRED: [{WEB, topologyKey: HOST}]}}}";
    create(&edited(
        &job,
        &format!("spec: {{pytorchReplicaSpecs: {{Master: {{template: {{{seeking}}}}}}}}}"),
    ))
    .assert_silent();
}

#[test]
fn its_own_pods_are_not_in_the_way_and_no_update_is_denied() {
    let pods = (0..4).map(|at| {
        edited(
            &pod(&format!("nodeName: n, {}", requesting("cpu: 1"))),
            &format!("metadata: {{name: web-{at}}}"),
        )
    });
    let world = World::of(&pods.chain([node("n", "", "")]).collect::<Vec<_>>());
    let [four, six, nine] =
        [4, 6, 9].map(|count| custom("Rollout", &format!("replicas: {count}, template: POD")));
    review(&world, &edited(&four, "spec: {template: {metadata: {labels: {v: '2'}}}}"), Some(&four))
        .assert_silent();
    review(&world, &six, Some(&nine)).assert_warned(Never, "does not make it worse");
    review(&world, &six, Some(&four)).assert_warned(Never, "may be a rollback");
    review(&world, &six, None).assert_warned(Never, "it already exists");
}

#[test]
fn each_set_of_a_ray_service_finds_just_its_own_pods() {
    let groups = |second: u32| {
        format!(
            "rayClusterConfig: {{workerGroupSpecs: [{{groupName: a, replicas: 2, template: POD}}, {{groupName: b, replicas: {second}, template: POD}}]}}"
        )
    };
    let pods = ["a", "a", "b"].iter().enumerate().map(|(at, group)| {
        let labels =
            format!("ray.io/cluster: web-x7k2p, ray.io/node-type: worker, ray.io/group: {group}");
        edited(
            &pod(&format!("nodeName: n, {}", requesting("cpu: 1"))),
            &format!("metadata: {{name: p{at}, labels: {{{labels}}}}}"),
        )
    });
    let world = World::of(&pods.chain([node("n", "", "")]).collect::<Vec<_>>());
    let [one, two, three] = [1, 2, 3].map(|count| custom("RayService", &groups(count)));
    review(&world, &one, None).assert_silent();
    review(&world, &two, Some(&one)).assert_silent();
    review(&world, &three, Some(&one)).assert_warned(Waits, "workerGroupSpecs.1: only 2 of 3");
}

#[test]
fn what_is_not_judged_says_why_and_sends_no_warning() {
    let huge =
        custom("JobSet", "replicatedJobs: [{replicas: 99, template: {spec: {template: POD}}}]");
    let gated = workload("Deployment", 99, "schedulingGates: [{name: later}]");
    for (decision, why) in [
        (create(&edited(&huge, "spec: {suspend: true}")), "it is suspended"),
        (
            create(&edited(&huge, "spec: {managedBy: kueue.x-k8s.io/multikueue}")),
            "managed by kueue",
        ),
        (
            create(&edited(&huge, "metadata: {labels: {kueue.x-k8s.io/queue-name: q}}")),
            "Kueue will choose",
        ),
        (
            create(&custom("Rollout", "workloadRef: {kind: Deployment, name: web}")),
            "no pod template of its own",
        ),
        (create(&custom("Rollout", "replicas: many, template: POD")), "cannot read /spec/replicas"),
        (four_cpus().create(&gated), "scheduling gate"),
        (four_cpus().create(&pod("schedulerName: volcano")), "not among schedulerNames"),
    ] {
        decision.assert_warned(Unknown, why);
        assert_eq!(decision.warnings().count(), 0, "{why}");
    }
}

#[test]
fn a_users_kind_denies_only_if_its_template_is_used_as_written() {
    let described = |more: &str| {
        let sets = "podSets: [{template: /spec/pools/*/pod, count: [{at: /spec/pools/*/size}]}]";
        four_cpus().configured(&format!(
            "workloadKinds: [{{group: example.com, kind: Farm, {sets}, {more}}}]"
        ))
    };
    let farm = custom("Farm", "pools: {a/b: {size: 5, pod: POD}}");
    review(&described(""), &farm, None).assert_warned(Never, "5 replicas can never run together");
    let denial = review(&described("usesTemplateAsWritten: true"), &farm, None);
    denial.assert_denied("5 replicas");
    assert_eq!(denial.diagnostics[0].path.0, "/spec/pools/a~1b/size");
    assert!(described("").config.workload_kind("example.com", "farm").is_some());
    let mistyped =
        yaml("workloadKinds: [{group: example.com, kind: Farm., podSets: [{template: /a}]}]");
    assert!(serde_json::from_value::<crate::config::Config>(mistyped).is_err());
}
