//! Nodes that do not exist yet.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::stage::Stage;
use crate::support::objects::{HOSTNAME, deployment, merged, one_per, pod, requesting};
use crate::support::{Api, Options, Podfit, Review, User, eventually, object_path};

/// As much of a CRD as it takes to store an object.
fn definition(group: &str, version: &str, kind: &str, scope: &str) -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let plural = format!("{}s", kind.to_lowercase());
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": scope, "names": {"plural": plural, "kind": kind},
            "versions": [{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]}})
}

fn node_pool_definition() -> Value {
    definition("karpenter.sh", "v1", "NodePool", "Cluster")
}

fn batch_machines(version: &str, kind: &str) -> Value {
    json!({"apiVersion": format!("cluster.x-k8s.io/{version}"), "kind": kind,
        "metadata": {"namespace": "kube-system", "name": "batch", "annotations": {
            "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "5",
            "capacity.cluster-autoscaler.kubernetes.io/cpu": "16",
            "capacity.cluster-autoscaler.kubernetes.io/memory": "64G",
            "capacity.cluster-autoscaler.kubernetes.io/labels": "pool=batch"}}})
}

fn gpu_pool() -> Value {
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "gpu"},
        "spec": {"template": {
            "metadata": {"labels": {"accelerator": "a100"}},
            "spec": {
                "requirements": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}],
                "taints": [{"key": "gpu", "effect": "NoSchedule"}],
                "startupTaints": [{"key": "example.com/driver", "effect": "NoSchedule"}],
                "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
            },
        }},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]}})
}

#[track_caller]
fn becomes_denied(api: &Api, object: &Value, facts: &[&str]) {
    eventually("podfit denies", || !api.dry_run(object).is_ok());
    api.dry_run(object).denied(facts);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn a_node_pool_counts_from_when_its_crd_appears_until_it_goes() {
    let stage = Stage::start_with(Options::api_only(), "{}");
    let Stage { api, podfit, .. } = &stage;
    let spec = json!({"nodeSelector": {"accelerator": "a100"}, "tolerations": [{"key": "gpu", "operator": "Exists"}]});
    let trainer = pod("default", "trainer", spec.clone());
    let install = || {
        api.create(&node_pool_definition()).ok();
        eventually("the CRD is served", || api.create(&gpu_pool()).is_ok());
    };
    api.dry_run(&trainer).denied(&["accelerator=a100"]);

    // No wait: a denial here would stop the node from ever being made.
    install();
    api.dry_run(&trainer).ok();
    eventually("the warning names the pool", || {
        api.dry_run(&trainer).warnings.concat().contains("gpu")
    });
    api.dry_run(&deployment("default", "fleet", 20, merged(spec, one_per(HOSTNAME, "fleet")))).ok();

    // The pool's shape is known, so what it cannot serve is still denied.
    becomes_denied(api, &merged(trainer.clone(), json!({"spec": {"tolerations": null}})), &["gpu"]);
    let on_arm = json!({"spec": {"nodeSelector": {"kubernetes.io/arch": "arm64"}}});
    api.dry_run(&merged(trainer.clone(), on_arm)).denied(&["1 node pool", "kubernetes.io/arch"]);

    api.delete(&object_path(&gpu_pool())).ok();
    becomes_denied(api, &trainer, &["accelerator=a100"]);
    api.create(&gpu_pool()).ok();
    api.dry_run(&trainer).ok();

    let lines_but_denials =
        || podfit.log().lines().filter(|line| !line.contains("accelerator=a100")).count();
    let before = lines_but_denials();
    let definition = object_path(&node_pool_definition());
    api.delete(&definition).ok();
    eventually("the CRD is gone", || api.get(&definition).code == 404);
    becomes_denied(api, &trainer, &["accelerator=a100"]);
    // Only time can show that no retry loop is left running.
    sleep(Duration::from_secs(5));
    api.dry_run(&trainer).denied(&["accelerator=a100"]);
    assert!(lines_but_denials() - before <= 3, "{}", podfit.log());

    install();
    api.dry_run(&trainer).ok();
}

#[test]
#[ignore = "needs K8S_BIN"]
fn cluster_autoscaler_turns_denials_about_nodes_into_warnings() {
    let stage =
        Stage::start_with(Options { controllers: &["resourcequota"], ..Options::api_only() }, "{}");
    let Stage { api, podfit, .. } = &stage;
    let trainer = pod("default", "trainer", json!({"nodeSelector": {"accelerator": "a100"}}));
    let fleet = deployment("default", "fleet", 20, one_per(HOSTNAME, "fleet"));
    api.dry_run(&trainer).denied(&["accelerator=a100"]);
    api.dry_run(&fleet).denied(&["20 replicas"]);

    let status = json!({"apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"namespace": "kube-system", "name": "cluster-autoscaler-status"},
        "data": {"status": "autoscalerStatus: Running\n"}});
    api.create(&status).ok();
    api.dry_run(&trainer).ok();
    eventually("the log says how to get denials back", || {
        podfit.log().contains("otherNodesMayAppear")
    });
    api.dry_run(&trainer).warned(&["accelerator=a100", "otherNodesMayAppear"]);
    api.dry_run(&fleet).warned(&["20 replicas", "otherNodesMayAppear"]);

    // No new node can help these two.
    let absent = json!({"matchExpressions": [{"key": "accelerator", "operator": "DoesNotExist"}]});
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [absent]}}});
    api.dry_run(&merged(trainer.clone(), json!({"spec": {"affinity": affinity}})))
        .denied(&["accelerator", "DoesNotExist"]);
    stage.namespace_with_quota("team", json!({"pods": "2"}));
    becomes_denied(api, &deployment("team", "web", 3, json!({})), &["budget", "pods"]);

    podfit.reconfigure("otherNodesMayAppear: false");
    becomes_denied(api, &trainer, &["accelerator=a100"]);

    // A declared pool at zero admits what it suits, and brings the other denials back.
    podfit.reconfigure("nodePools: [{name: gpu-group, labels: {accelerator: a100}}]");
    eventually("the declared pool counts", || {
        api.dry_run(&trainer).warnings.concat().contains("gpu-group")
    });
    api.dry_run(&pod("default", "typo", json!({"nodeSelector": {"accelerator": "a10"}})))
        .denied(&["accelerator=a10"]);

    podfit.reconfigure("{}");
    eventually("growth is hidden again", || {
        api.dry_run(&trainer).warnings.concat().contains("otherNodesMayAppear")
    });
    api.delete(&object_path(&status)).ok();
    becomes_denied(api, &trainer, &["accelerator=a100"]);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn cluster_api_objects_of_either_version_count_from_when_their_crd_appears() {
    let stage = Stage::start_with(Options::api_only(), "{}");
    let Stage { api, podfit, .. } = &stage;
    let asking = |cpu| {
        pod(
            "default",
            "job",
            merged(requesting(json!({"cpu": cpu})), json!({"nodeSelector": {"pool": "batch"}})),
        )
    };
    for (version, kind) in [("v1beta2", "MachineDeployment"), ("v1beta1", "MachinePool")] {
        becomes_denied(api, &asking("8"), &["pool=batch"]);
        let machines = batch_machines(version, kind);
        api.create(&definition("cluster.x-k8s.io", version, kind, "Namespaced")).ok();
        eventually("the CRD is served", || api.create(&machines).is_ok());
        // No wait, and the object is in another namespace than the pod.
        api.dry_run(&asking("8")).ok();
        eventually("the warning names the pool", || {
            api.dry_run(&asking("8")).warnings.concat().contains("Node pool batch")
        });
        becomes_denied(api, &asking("32"), &["batch has at most cpu=16"]);

        let broken = json!({"metadata": {"annotations": {"capacity.cluster-autoscaler.kubernetes.io/cpu": "many"}}});
        api.patch(&object_path(&machines), &broken).ok();
        api.dry_run(&asking("32")).warned(&["group batch"]);
        let id = format!("{kind}/kube-system/batch");
        assert_eq!(podfit.log_with(&id).matches(&id).count(), 1);
        api.delete(&object_path(&machines)).ok();
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn a_role_without_the_new_kinds_is_doubt_only_where_they_exist() {
    const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/podfit";
    let stage = Stage::start_with(Options::api_only(), "{}");
    let Stage { api, cluster, .. } = &stage;
    let mut rules = api.get(ROLE).ok()["rules"].as_array().unwrap().clone();
    rules.retain(|rule| {
        !["cluster.x-k8s.io", "karpenter.k8s.aws"].iter().any(|it| rule["apiGroups"][0] == *it)
    });
    api.patch(ROLE, &json!({"rules": rules})).ok();
    let machine_sets = "/apis/cluster.x-k8s.io/v1beta1/machinesets";
    eventually("the role has shrunk", || api.impersonating("podfit").get(machine_sets).code == 403);

    let job = Review::create(&pod("default", "job", json!({"nodeSelector": {"pool": "batch"}})));
    let podfit = Podfit::on_cluster(cluster, "{}");
    eventually("podfit denies", || !podfit.validate(&job).allowed);
    assert!(!podfit.log().contains("machine"), "{}", podfit.log());

    api.create(&definition("cluster.x-k8s.io", "v1beta1", "MachineSet", "Namespaced")).ok();
    eventually("the CRD is served", || api.get(machine_sets).is_ok());
    let podfit = Podfit::on_cluster(cluster, "{}");
    let answer = podfit.validate(&job);
    assert!(
        answer.allowed && answer.warnings.concat().contains("cannot read the machinesets"),
        "{answer:?}"
    );
    podfit.log_with("cannot read the machinesets");
}

#[test]
#[ignore = "needs K8S_BIN"]
fn a_status_brings_denials_and_the_printed_pools_are_watched_for_drift() {
    let stage = Stage::start_with(Options::api_only(), "{}");
    let Stage { api, podfit, cluster, .. } = &stage;
    let status = |most: u32| {
        let group = json!({"name": "workers", "health": {"nodeCounts": {"registered": {"total": 3, "ready": 3}}, "maxSize": most}});
        json!({"apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"namespace": "kube-system", "name": "cluster-autoscaler-status"},
            "data": {"status": json!({"autoscalerStatus": "Running", "nodeGroups": [group]}).to_string()}})
    };
    let fleet = deployment("default", "fleet", 6, one_per(HOSTNAME, "fleet"));
    api.create(&status(5)).ok();
    api.dry_run(&fleet).denied(&["6 replicas", "room for 5"]);
    api.patch(&object_path(&status(6)), &status(6)).ok();
    api.dry_run(&fleet).warned(&["Node pool workers can add a node"]);

    let mut pools = Command::new(env!("CARGO_BIN_EXE_podfit"));
    let output = pools
        .args(["pools", "--kubeconfig"])
        .arg(cluster.kubeconfig(User::Podfit))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    podfit.reconfigure(&String::from_utf8(output.stdout).unwrap());
    assert!(podfit.metrics().contains("podfit_outdated_node_pools 0"));
    api.patch("/api/v1/nodes/n1/status", &json!({"status": {"allocatable": {"cpu": "8"}}})).ok();
    eventually("the metric shows it", || podfit.metrics().contains("podfit_outdated_node_pools 1"));
    assert!(podfit.log_with("no longer resembles its nodes").contains("a node has cpu=8"));
}
