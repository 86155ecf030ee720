//! Pods that wait for a volume.

use super::*;

fn mounting(claim: &str) -> Value {
    json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]})
}

fn volume(name: &str, spec: Value) -> Value {
    let base = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}});
    json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": merged(base, spec)})
}

impl Stage {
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
    let of_class = |name: &str, class: &str| {
        merged(claim(NS, name, "1Gi"), json!({"spec": {"storageClassName": class}}))
    };
    let class = |name: &str, mode: &str| {
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name},
            "provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": mode})
    };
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
    stage.add(&merged(of_class("d", ""), json!({"spec": one_pod})));
    eventually("the claim is bound", || {
        stage.api.get(&object_path(&of_class("d", ""))).ok()["status"]["phase"] == "Bound"
    });
    stage.cured_by_patch("claim-for-one-pod", web(2, mounting("d")));
}
