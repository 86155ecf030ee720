//! Pods that wait for a volume.

use super::*;

pub fn mounting(claim: &str) -> Value {
    json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]})
}

pub fn volume(name: &str, spec: Value) -> Value {
    let base = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}});
    json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": merged(base, spec)})
}

pub fn of_class(name: &str, class: &str) -> Value {
    merged(claim(NS, name, "1Gi"), json!({"spec": {"storageClassName": class}}))
}

fn class(name: &str, mode: &str) -> Value {
    json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name},
        "provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": mode})
}

impl Stage {
    pub fn bind(&self, claim: &Value) {
        let path = object_path(&self.api.create(claim).ok());
        eventually("the claim is bound", || self.api.get(&path).ok()["status"]["phase"] == "Bound");
    }

    /// The scheduler can try a pod again before its own cache has the volume, and would then leave
    /// it for five minutes. So the volume is touched until it is taken.
    fn offer(&self, volume: &Value) {
        let (path, mut touches) = (object_path(&self.api.create(volume).ok()), 0..);
        eventually("the volume is taken", || {
            let touch =
                json!({"metadata": {"annotations": {"touch": format!("{:?}", touches.next())}}});
            std::thread::sleep(std::time::Duration::from_millis(200));
            self.api.patch(&path, &touch).ok()["spec"]["claimRef"].is_object()
        });
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn what_waits_for_a_volume() {
    let stage = &start();
    stage.add(&volume("plain", json!({})));
    stage.cured_by("claim-missing", web(1, mounting("a")), &["does not exist"], || {
        stage.add(&of_class("a", ""))
    });

    stage.add(&of_class("b", "fast"));
    let chain =
        [r#""kind":"PersistentVolumeClaim","name":"b""#, r#""kind":"StorageClass","name":"fast""#];
    stage.add(&class("local", "WaitForFirstConsumer"));
    stage.cured_by("storage-class-missing", web(1, mounting("b")), &chain, || {
        stage.add(&class("fast", "WaitForFirstConsumer"));
        stage.offer(&volume("fast", json!({"storageClassName": "fast"})));
    });

    stage.add(&of_class("c", "local"));
    stage.cured_by("claim-unbound", web(1, mounting("c")), &["PersistentVolume"], || {
        stage.offer(&volume("c", json!({"storageClassName": "local"})))
    });

    let templates = json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": of_class("", "local")["spec"]}]}});
    let set = merged(workload("StatefulSet", NS, "web", 1, json!({})), templates);
    stage.cured_by("claim-unbound", set, &["data-web-0"], || {
        stage.offer(&volume("e", json!({"storageClassName": "local"})))
    });

    let one_pod = json!({"accessModes": ["ReadWriteOncePod"]});
    stage.add(&volume("d", one_pod.clone()));
    stage.bind(&merged(of_class("d", ""), json!({"spec": one_pod})));
    stage.cured_by_patch("claim-for-one-pod", web(2, mounting("d")));
}

#[test]
#[ignore = "needs K8S_BIN"]
fn what_its_own_volumes_hold_up() {
    let stage = &start();
    let one_pod = json!({"accessModes": ["ReadWriteOncePod"], "storageClassName": ""});
    stage.add(&volume("once", one_pod.clone()));
    stage.bind(&merged(claim(NS, "once", "1Gi"), json!({"spec": one_pod})));
    let single = web(1, mounting("once"));
    stage.rolled_out(&stage.api.create(&single).ok());
    stage.kubectl.run("set image deployment/web app=app:2").ok();
    // Once the new pod is there, `rollout-shares-volume` has become a plain hang.
    let case = stage.stuck(&single, "rollout-hangs", "");
    assert_mentions(&case.to_string(), &["the ReadWriteOncePod claim once"]);
    stage.follow_patch(&single, &case);
    stage.runs(&single);
    stage.remove(&single);

    let local = |name: &str, host: &str| {
        let term =
            json!({"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [host]}]});
        volume(
            name,
            json!({"storageClassName": "local", "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}),
        )
    };
    stage.add(&local("first", "n1"));
    stage.add(&local("second", "n1"));
    stage.add(&class("local", "WaitForFirstConsumer"));
    let templates = json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": of_class("", "local")["spec"]}]}});
    let set = merged(workload("StatefulSet", NS, "web", 2, one_per(HOSTNAME, "web")), templates);
    stage.add(&set);
    assert_mentions(
        &stage.stuck(&set, "replica-finds-no-node", "").to_string(),
        &["web-1", "PersistentVolume"],
    );
    stage.offer(&local("third", "n2"));
    stage.runs(&set);

    // Once the old pod is gone, `rollout-stops` has become a replica without a node.
    stage.kubectl.run("label --overwrite node n3 disk=ssd").ok();
    let on_ssd = json!({"spec": {"template": {"spec": {"nodeSelector": {"disk": "ssd"}}}}});
    stage.api.patch(&object_path(&set), &on_ssd).ok();
    assert_mentions(
        &stage.stuck(&set, "replica-finds-no-node", "").to_string(),
        &["data-web-1", "Make its volume's node take the pod"],
    );
    stage.kubectl.run("label --overwrite node n2 disk=ssd").ok();
    stage.runs(&set);
}
