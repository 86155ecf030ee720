//! Pods that no node takes.

use super::*;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn pod_term(app: &str, key: &str) -> Value {
    json!({REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]})
}

fn on_disk(operator: &str, values: &[&str]) -> Value {
    let term =
        json!({"matchExpressions": [{"key": "disk", "operator": operator, "values": values}]});
    json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}})
}

#[test]
#[ignore = "needs K8S_BIN"]
fn what_no_node_takes() {
    let stage = &start();
    let mistyped = json!({"nodeSelector": {"disk": "sdd"}});
    stage.cured_by_patch("node-selector", web(2, mistyped.clone()));
    stage.cured_by_patch("node-selector", workload("StatefulSet", NS, "web", 2, mistyped.clone()));
    stage.cured_by_patch("node-selector", pod(NS, "web", mistyped.clone()));
    let once = template("web", merged(mistyped, json!({"restartPolicy": "Never"})));
    stage.cured_by_patch("node-selector", json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"namespace": NS, "name": "web"}, "spec": {"template": once}}));
    stage.cured_by_patch("node-affinity", web(1, on_disk("In", &["sdd"])));
    stage.cured_by_patch("request-too-large", web(1, cpu("4100m")));
    let spread = json!([{"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "web"}}}]);
    stage.cured_by_patch("topology-key", web(1, json!({"topologySpreadConstraints": spread})));
    stage.cured_by_patch(
        "contradictory-node-rules",
        web(1, merged(on_disk("DoesNotExist", &[]), json!({"nodeSelector": {"disk": "ssd"}}))),
    );
    stage.cured_by_patch("too-many-replicas", web(3, one_per(ZONE, "web")));

    let db = pod(NS, "db", json!({"nodeName": "n3"}));
    stage.cured_by(
        "blocked-by-pods",
        web(1, json!({"affinity": {"podAffinity": pod_term("db", HOSTNAME)}})),
        &["no matching pod nearby"],
        || stage.add(&db),
    );
    let near_and_apart = |near, apart| json!({"affinity": {"podAffinity": pod_term("db", near), "podAntiAffinity": pod_term("db", apart)}});
    stage.cured_by_patch("contradictory-pod-rules", web(1, near_and_apart(HOSTNAME, HOSTNAME)));
    stage.cured_by_patch(
        "affinity-leaves-no-node",
        web(1, merged(near_and_apart(ZONE, HOSTNAME), json!({"nodeSelector": {ZONE: "b"}}))),
    );
    stage.remove(&db);

    let large = pod(NS, "large", merged(cpu("3"), json!({"nodeName": "n1"})));
    stage.add(&large);
    let nearest = r#"{"lacks":{"cpu":"1500m"},"name":"n1","takenBy":[{"amount":"3","kind":"Pod","name":"large""#;
    stage.cured_by(
        "not-schedulable-now",
        web(3, cpu("2500m")),
        &["\"pending\":1", nearest],
        || stage.remove(&large),
    );

    let rolling = web(3, one_per(HOSTNAME, "web"));
    stage.rolled_out(&stage.api.create(&rolling).ok());
    stage.kubectl.run("set image deployment/web app=app:2").ok();
    stage.follow_patch(&rolling, &stage.stuck(&rolling, "rollout-hangs", ""));
    stage.runs(&rolling);
    stage.remove(&rolling);

    let daemons = |spec| {
        merged(workload("DaemonSet", NS, "agent", 1, spec), json!({"spec": {"replicas": null}}))
    };
    stage.add(&large);
    stage.cured_by("daemon-set-partial", daemons(cpu("2")), &["n1"], || stage.remove(&large));
    let on_port = json!({"name": "app", "image": "app:1", "ports": [{"containerPort": 80, "hostPort": 80}], "resources": {"requests": {"cpu": "1"}}});
    let surging = json!({"spec": {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}});
    let agent = merged(daemons(json!({"containers": [on_port]})), surging);
    stage.add(&agent);
    stage.runs(&agent);
    stage.cured_by_patch("no-room-beside-daemons", web(1, cpu("3100m")));
    stage.kubectl.run("set image daemonset/agent app=app:2").ok();
    stage.follow_patch(&agent, &stage.stuck(&agent, "daemon-set-surge", ""));
    stage.runs(&agent);
    stage.remove(&agent);

    let taint = json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}});
    let gpu = merged(node("n4", json!({"pool": "gpu"})), taint);
    stage.cured_by(
        "node-not-available",
        pod(NS, "web", json!({"nodeName": "n4"})),
        &["not registered"],
        || stage.add(&gpu),
    );
    stage.cured_by_patch("untolerated-taint", web(1, json!({"nodeSelector": {"pool": "gpu"}})));

    let pooled = web(1, json!({"nodeSelector": {"pool": "arm"}}));
    std::fs::write(
        stage.cluster.folder().join("pools.yaml"),
        "nodePools: [{name: arm, labels: {pool: arm}}]",
    )
    .unwrap();
    stage.add(&pooled);
    assert_mentions(
        &stage.stuck(&pooled, "waits-for-node", "--config pools.yaml").to_string(),
        &["Node pool arm"],
    );
    stage.add(&node("n5", json!({"pool": "arm"})));
    stage.runs(&pooled);
    stage.remove(&pooled);

    // No kubelet runs here, so its refusal is written by hand.
    let assigned = pod(NS, "web", json!({"nodeName": "n2", "nodeSelector": {"disk": "ssd"}}));
    stage.running(&stage.api.create(&assigned).ok());
    let refusal = json!({"status": {"phase": "Failed", "reason": "NodeAffinity", "conditions": [{"type": "Ready", "status": "False", "reason": "PodFailed"}]}});
    stage.api.patch(&format!("{}/status", object_path(&assigned)), &refusal).ok();
    stage.follow_patch(&assigned, &stage.stuck(&assigned, "node-refuses", ""));
    assert_eq!(stage.running(&assigned), "n1");
}
