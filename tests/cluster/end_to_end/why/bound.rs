//! Pods that have a node and do not start. No kubelet runs here, so its part is written by hand.

use super::volumes::{mounting, of_class, volume};
use super::*;
use crate::support::FakeKubelet;

impl Stage {
    fn set_status(&self, pod: &Value, status: Value) {
        self.api.patch(&format!("{}/status", object_path(pod)), &json!({"status": status})).ok();
    }

    fn bound_pods(&self, count: usize) -> Vec<Value> {
        wait_for("the pods are bound", || {
            let pods =
                self.api.list("/api/v1/namespaces/default/pods?fieldSelector=spec.nodeName!%3D");
            (pods.len() == count).then_some(pods)
        })
    }
}

fn running() -> Value {
    json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
}

#[test]
#[ignore = "needs K8S_BIN"]
fn replicas_that_their_assigned_node_cannot_hold() {
    let mut stage = start();
    stage.kubelet = None;
    let assigned = web(2, merged(cpu("3"), json!({"nodeName": "n1"})));
    stage.add(&assigned);
    let pods = stage.bound_pods(2);
    stage.set_status(&pods[0], running());
    stage.set_status(&pods[1], json!({"phase": "Failed", "reason": "OutOfcpu"}));
    stage.bound_pods(3);
    let case = stage.stuck(&assigned, "node-too-small", "");
    assert_mentions(&case.to_string(), &["nodeName n1 holds 1. Use 1 replica."]);
    stage.kubectl.run("scale deployment/web --replicas 1").ok();
    stage.kubelet = Some(FakeKubelet::start(&stage.api));
    stage.runs(&assigned);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn a_volume_that_is_attached_to_another_node() {
    let mut stage = start();
    stage.add(&json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": {"name": "disks"}, "spec": {}}));
    stage.add(&volume(
        "disk",
        json!({"hostPath": null, "csi": {"driver": "disks", "volumeHandle": "1"}}),
    ));
    stage.bind(&of_class("disk", ""));
    let on = |disk| merged(mounting("disk"), json!({"nodeSelector": {"disk": disk}}));
    let db = pod(NS, "db", on("ssd"));
    stage.running(&stage.api.create(&db).ok());

    stage.kubelet = None;
    let second = pod(NS, "web", on("hdd"));
    stage.add(&second);
    stage.bound_pods(2);
    let waiting = json!({"name": "app", "image": "app:1", "imageID": "", "ready": false, "restartCount": 0,
        "state": {"waiting": {"reason": "ContainerCreating"}}});
    stage.set_status(&second, json!({"containerStatuses": [waiting], "conditions": [{"type": "Ready", "status": "False", "reason": "ContainersNotReady"}]}));
    let case = stage.stuck(&second, "volume-for-one-node", "");
    assert_mentions(&case.to_string(), &["Add a required podAffinity"]);

    stage.kubelet = Some(FakeKubelet::start(&stage.api));
    stage.remove(&second);
    let term = one_per(HOSTNAME, "db")["affinity"]["podAntiAffinity"].take();
    let beside =
        pod(NS, "web", merged(mounting("disk"), json!({"affinity": {"podAffinity": term}})));
    stage.add(&beside);
    assert_eq!(stage.running(&beside), "n1");
}
