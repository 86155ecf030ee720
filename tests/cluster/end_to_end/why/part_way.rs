//! Workloads that get part of the way, or have no node to begin on.

use super::*;

#[test]
#[ignore = "needs K8S_BIN"]
fn what_stops_part_of_the_way() {
    let stage = &start();
    let set = workload("StatefulSet", NS, "web", 1, json!({"nodeSelector": {"disk": "sdd"}}));
    stage.add(&set);
    stage.stuck(&set, "node-selector", "");
    let mended = json!({"spec": {"template": {"spec": {"nodeSelector": {"disk": "ssd"}}}}});
    stage.api.patch(&object_path(&set), &mended).ok();
    eventually("its controller has seen the change", || {
        stage.api.get(&object_path(&set)).ok()["status"]["observedGeneration"] == 2
    });
    // What `waits-for-unready-pod` foretells is traced to the pod that holds the set up.
    assert_mentions(
        &stage.stuck(&set, "node-selector", "").to_string(),
        &["If that has it already, delete the pod"],
    );
    stage.kubectl.run("delete pod web-0 --wait=false").ok();
    stage.runs(&set);
    stage.remove(&set);

    let once = template("web", merged(cpu("3"), json!({"restartPolicy": "Never"})));
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"namespace": NS, "name": "web"},
        "spec": {"template": once, "completionMode": "Indexed", "completions": 4, "parallelism": 4}});
    stage.add(&job);
    assert_mentions(&stage.stuck(&job, "indexed-job-partial", "").to_string(), &["Add nodes."]);
    stage.add(&node("n4", json!({})));
    eventually("all four run", || {
        stage.api.list("/api/v1/pods?fieldSelector=status.phase%3DRunning").len() == 4
    });
}

#[test]
#[ignore = "needs K8S_BIN"]
fn what_has_no_node_at_all() {
    let stage = &start();
    stage.api.delete_all("/api/v1/nodes");
    stage.cured_by("no-nodes", web(1, json!({})), &["no nodes"], || {
        stage.add(&node("n4", json!({})))
    });
}
