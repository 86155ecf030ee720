//! `podfit why` on snapshots. The control-plane tests have a case for each rule.

use serde_json::{Value, json};

use crate::command::{Run, check, list, podfit, run, running, running_set};
use crate::support::assert_mentions;
use crate::support::objects::*;

fn why(objects: &[Value], arguments: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let snapshot = folder.path().join("cluster.json");
    std::fs::write(&snapshot, list(&[objects, &[node("n", json!({"disk": "ssd"}))]].concat()))
        .unwrap();
    run(podfit(&format!("why {arguments} --snapshot")).arg(snapshot), "")
}

fn on_tape() -> Value {
    json!({"nodeSelector": {"disk": "tape"}})
}

fn with_status(object: Value, status: Value) -> Value {
    merged(object, json!({"status": status}))
}

fn owned(object: Value, kind: &str, name: &str) -> Value {
    merged(
        object,
        json!({"metadata": {"ownerReferences": [{"kind": kind, "name": name, "controller": true}]}}),
    )
}

#[test]
fn an_object_is_named_as_for_kubectl() {
    let set = running_set("db", &["n", ""], on_tape());
    for name in ["sts/db", "statefulsets.apps/db", "StatefulSet db", "db"] {
        why(&set, &format!("-o json {name}")).gives(1, &["db never"]).says("db", &["disk=tape"]);
    }
    why(&set, "-o json po/db-0").gives(0, &["db-0 fits"]);
    let pending = why(&set, "-o json po/db-1");
    assert_eq!(pending.gives(1, &["db-1 never"]).result("db-1")["findingsIn"]["name"], "db");

    for (arguments, facts) in [
        ("deploy/db", &["no Deployment db in the namespace default", "a StatefulSet"][..]),
        ("pod/db-9", &["Did you mean db-0?"]),
        ("sts/db -n shop", &["add -n default"]),
        ("svc/db", &["not a kind that has pods", "deployment"]),
        ("pods", &["pods/NAME"]),
        ("sts/default/db", &["give the namespace with -n"]),
        ("sts/db -A", &["cannot be used with"]),
    ] {
        why(&set, arguments).refused(facts);
    }
}

#[test]
fn without_a_name_all_that_is_stuck_is_grouped_by_cause() {
    let done = with_status(running("done", "done", "n", on_tape()), json!({"phase": "Succeeded"}));
    let cluster = [
        running_set("fine", &["n"], json!({})),
        running_set("runs-on", &["n"], on_tape()),
        running_set("tape", &[""], on_tape()),
        ["a", "b"].map(|name| pod("default", name, on_tape())).into(),
        vec![done, pod("lab", "big", requesting(json!({"cpu": "9"})))],
    ]
    .concat();
    why(&cluster, "-o json").gives(1, &["a never", "b never", "tape never"]);
    let text = why(&cluster, "-A").stdout;
    assert_mentions(
        &text,
        &[
            "node-selector: `nodeSelector` leaves no node (3)",
            "and so are b",
            "request-too-large: ",
            "4 stuck.",
        ],
    );
    assert_eq!(why(&cluster, "-n shop").stdout, "Nothing is stuck in the namespace shop.\n");

    let audit = check(
        &[cluster.clone(), vec![node("n", json!({"disk": "ssd"}))]].concat(),
        &[],
        "--all -n default",
    )
    .json();
    assert_eq!(audit["stuck"], why(&cluster, "-o json").json()["results"]);
}

#[test]
fn without_a_cause_kubernetes_is_quoted_and_nothing_stuck_fits() {
    let refused = json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "an extender said no\u{1b}[2J"}]});
    let pulling = json!({"phase": "Pending", "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]});
    let event = |time: &str, message: &str| {
        json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}, "type": "Warning", "reason": "Failed", "message": message,
            "lastTimestamp": time, "involvedObject": {"kind": "Pod", "namespace": "default", "name": "pulling"}})
    };
    let forbidden = json!({"conditions": [{"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "a policy said no"}]});
    let cluster = [
        with_status(pod("default", "extended", json!({})), refused),
        pod("default", "gated", json!({"schedulingGates": [{"name": "example.com/queue"}]})),
        pod("default", "other", json!({"schedulerName": "volcano"})),
        // It has its node, so its selector is not the cause.
        with_status(running("app", "pulling", "n", on_tape()), pulling),
        event("2026-01-02T00:00:00Z", "no such image"),
        event("2026-01-01T00:00:00Z", "an old story"),
        with_status(deployment("default", "web", 2, json!({})), forbidden),
    ];
    why(&cluster, "-o json").gives(
        1,
        &["extended unknown", "gated waits", "other waits", "pulling waits", "web waits"],
    );
    let text = why(&cluster, "").stdout;
    assert_mentions(
        &text,
        &[
            r"an extender said no\u{1b}",
            "example.com/queue",
            "volcano",
            "ImagePullBackOff",
            "no such image",
            "2 missing",
            "a policy said no",
        ],
    );
    assert!(!text.contains("an old story") && !text.contains("found none"), "{text}");
}

#[test]
fn what_the_webhook_would_pass_over_is_explained_too() {
    let skipping = merged(
        pod("default", "web", on_tape()),
        json!({"metadata": {"annotations": {"podfit.io/placement": "skip"}}}),
    );
    let off =
        merged(namespace("default"), json!({"metadata": {"labels": {"podfit.io/mode": "off"}}}));
    why(&[skipping, off], "-o json").gives(1, &["web never"]);
}

#[test]
fn a_statefulsets_pod_of_a_mended_template_must_be_deleted() {
    let mut set = running_set("db", &[""], json!({"nodeSelector": {"disk": "sdd"}}));
    set[1]["spec"]["template"]["spec"]["nodeSelector"]["disk"] = json!("ssd");
    assert_mentions(&why(&set, "sts/db").stdout, &["disk=sdd", "delete the pod"]);
}

#[test]
fn jobs_and_daemons_want_what_their_status_says() {
    let job = |name: &str, status: Value| {
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"namespace": "default", "name": name},
            "spec": {"template": template(name, on_tape())}, "status": status})
    };
    let ended = |how: &str| json!({"conditions": [{"type": how, "status": "True", "reason": "DeadlineExceeded"}]});
    let nightly = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"namespace": "default", "name": "nightly"},
        "spec": {"jobTemplate": job("nightly", Value::Null)}});
    let daemons = |name, wanted| {
        with_status(
            workload("DaemonSet", "default", name, 1, json!({})),
            json!({"desiredNumberScheduled": wanted}),
        )
    };
    let cluster = [
        job("done", ended("Complete")),
        job("failed", ended("Failed")),
        nightly,
        owned(job("nightly-1", json!({})), "CronJob", "nightly"),
        owned(pod("default", "nightly-1-x", on_tape()), "Job", "nightly-1"),
        daemons("agent", 1),
        daemons("nowhere", 0),
    ];
    why(&cluster, "-o json").gives(1, &["agent unknown", "nightly never"]);
    assert_mentions(
        &why(&cluster, "cj/nightly").stdout,
        &["Job nightly-1", "Pod nightly-1-x: Pending", "delete the stuck Job"],
    );
    assert_mentions(&why(&cluster, "job/failed").stdout, &["waits", "DeadlineExceeded"]);
    why(&cluster, "-o json job/done").gives(0, &["done fits"]);

    // These may be as they should, so they are explained only when asked about.
    let idle = [job("old", Value::Null), workload("DaemonSet", "default", "gpu", 1, on_tape())];
    why(&idle, "-o json").gives(0, &[]);
    why(&idle, "-o json ds/gpu").gives(1, &["gpu waits"]).says("gpu", &["disk=tape"]);
    why(&idle, "-o json job/old").gives(1, &["old never"]);
    why(&[job("begun", json!({"startTime": "2026-01-01T00:00:00Z"}))], "-o json")
        .gives(1, &["begun never"]);
}

#[test]
fn a_pod_that_will_not_go_does_not_fit() {
    let leaving = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    let cluster = [merged(running("web", "web", "n", json!({})), leaving)];
    why(&cluster, "-o json").gives(0, &[]);
    assert_mentions(&why(&cluster, "po/web").stdout, &["waits", "Terminating", "finalizers"]);
}
