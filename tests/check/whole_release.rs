//! The objects of a release count for each other, wherever they stand.

use serde_json::{Value, json};

use crate::command::{check, list, podfit, run, running_set};
use crate::support::objects::*;

fn nodes() -> Vec<Value> {
    let linux = |name, zone| node(name, json!({ZONE: zone, "kubernetes.io/os": "linux"}));
    vec![linux("a", "a"), linux("b", "b"), linux("c", "c")]
}

fn account(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "default", "name": name}})
}

fn sized(name: &str, replicas: u32, cpu: &str) -> Value {
    workload("StatefulSet", "default", name, replicas, requesting(json!({"cpu": cpu})))
}

fn near(name: &str, app: &str) -> Value {
    let terms = &one_per(HOSTNAME, app)["affinity"]["podAntiAffinity"];
    deployment("default", name, 1, json!({"affinity": {"podAffinity": terms}}))
}

#[test]
fn its_pods_take_room_from_each_other() {
    let release = [sized("db", 3, "3"), sized("cache", 1, "2"), sized("web", 3, "1")];
    check(&nodes(), &release, "").gives(0, &["db fits", "cache waits", "web fits"]);

    // Running pods are not counted twice, and give way to larger ones.
    let cluster =
        [nodes(), running_set("db", &["a", "b", "c"], requesting(json!({"cpu": "2"})))].concat();
    check(&cluster, &[sized("db", 3, "2"), sized("cache", 3, "2")], "")
        .gives(0, &["db fits", "cache fits"]);
    check(&cluster, &[sized("db", 3, "3"), sized("web", 3, "1"), sized("cache", 1, "1")], "")
        .gives(0, &["db fits", "web fits", "cache waits"]);
}

#[test]
fn a_hook_that_runs_first_has_the_room_to_itself() {
    let hook = merged(
        pod("default", "migrate", requesting(json!({"cpu": "2"}))),
        json!({"metadata": {"annotations": {"helm.sh/hook": "pre-install"}}}),
    );
    check(&nodes(), &[sized("db", 3, "3"), hook], "").gives(0, &["db fits", "migrate fits"]);
}

#[test]
fn a_long_release_keeps_its_order_and_can_leave_the_nodes_out() {
    let release: Vec<Value> = (0..100).map(|at| sized(&format!("s{at}"), 1, "10m")).collect();
    let verdicts: Vec<String> = (0..100).map(|at| format!("s{at} fits")).collect();
    let run = check(&nodes(), &release, "--no-node-lists");
    run.gives(0, &verdicts.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(run.result("s99").get("feasibleNodes"), None);
}

#[test]
fn affinity_is_met_by_pods_further_down() {
    let release =
        [near("web", "cache"), near("cache", "db"), near("lost", "absent"), sized("db", 1, "1")];
    check(&nodes(), &release, "").gives(0, &["web fits", "cache fits", "lost waits", "db fits"]);
}

#[test]
fn an_account_counts_wherever_it_stands_and_an_old_snapshot_gives_one_note() {
    let web = deployment("default", "web", 1, json!({"serviceAccountName": "web"}));
    let cluster = [nodes(), vec![account("default")]].concat();
    check(&cluster, &[web.clone(), account("web")], "").gives(0, &["web fits"]);
    check(&cluster, std::slice::from_ref(&web), "").gives(0, &["web waits"]);

    let old = check(&nodes(), &[web, account("other")], "");
    old.gives(0, &["web fits"]);
    assert_eq!(
        old.stderr,
        "note: the snapshot has no ServiceAccounts, so those that pods name are not checked\n"
    );
}

#[test]
fn a_custom_workload_is_reported_under_its_own_kind_with_a_checked_patch() {
    let rollout = merged(
        deployment("default", "web", 1, json!({"nodeSelector": {"kubernetes.io/os": "linx"}})),
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}),
    );
    let result = check(&nodes(), &[rollout], "").gives(1, &["web never"]).result("web");
    assert_eq!(result["kind"], "Rollout");
    let patch = json!([{"op": "replace", "path": "/spec/template/spec/nodeSelector/kubernetes.io~1os", "value": "linux"}]);
    assert_eq!(result["findings"][0]["fixes"][0]["patch"], patch);
}

#[test]
fn a_document_that_is_no_object_hides_no_later_mistake() {
    let input = "just text\n---\nreplicas: 3\n---\n{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {contaners: []}}";
    run(&mut podfit("check --snapshot examples/cluster.yaml -f -"), input).refused(&[
        "stdin:1",
        "stdin:3",
        "contaners",
    ]);
}

#[test]
fn ordinary_charts_get_no_finding() {
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "disk.example.com",
        "volumeBindingMode": "WaitForFirstConsumer",
        "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}});
    let critical = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "system-node-critical"}, "value": 2000001000});
    let snapshot = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&snapshot, list(&[nodes(), vec![account("default"), class, critical]].concat()))
        .unwrap();
    // Each alone, and all at once.
    for (path, judged) in
        [("/shop.yaml", 7), ("/monitoring.yaml", 5), ("/ingress.yaml", 5), ("", 17)]
    {
        let line = format!("check -o json -f tests/check/charts{path} --snapshot");
        let run = run(podfit(&line).arg(snapshot.path()), "");
        let results = run.json()["results"].as_array().unwrap().clone();
        assert_eq!((results.len(), run.stderr.as_str()), (judged, ""));
        for result in results {
            assert_eq!(
                (&result["verdict"], &result["findings"]),
                (&json!("fits"), &json!([])),
                "{}",
                result["name"]
            );
        }
    }
}

#[test]
fn a_job_takes_room_and_a_later_update_can_make_some() {
    let job = |name| {
        let spec = merged(requesting(json!({"cpu": "3"})), json!({"restartPolicy": "Never"}));
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"namespace": "default", "name": name},
            "spec": {"parallelism": 3, "template": template(name, spec)}})
    };
    check(&nodes(), &[job("first"), job("second")], "").gives(0, &["first fits", "second waits"]);

    let cluster =
        [nodes(), running_set("db", &["a", "b", "c"], requesting(json!({"cpu": "3"})))].concat();
    check(&cluster, &[sized("new", 1, "3")], "").gives(0, &["new waits"]);
    check(&cluster, &[sized("new", 1, "3"), sized("db", 2, "3")], "")
        .gives(0, &["new fits", "db fits"]);
}

#[test]
fn whom_it_would_preempt_is_named_in_any_namespace() {
    let low = running_set("low", &["a", "b", "c"], requesting(json!({"cpu": "3"})));
    let spec = merged(
        requesting(json!({"cpu": "3"})),
        json!({"priorityClassName": "system-cluster-critical"}),
    );
    let run = check(&[nodes(), low].concat(), &[deployment("lab", "urgent", 2, spec)], "");
    run.gives(0, &["urgent waits"]).says("urgent", &["2 of StatefulSet default/low"]);
    let lost = json!([{"kind": "StatefulSet", "namespace": "default", "name": "low", "pods": 2}]);
    assert_eq!(run.json()["preempted"], lost);
}

#[test]
fn a_workload_does_not_fit_where_a_later_one_would_preempt_it() {
    let urgent = merged(
        requesting(json!({"cpu": "3"})),
        json!({"priorityClassName": "system-cluster-critical"}),
    );
    let release = [sized("low", 3, "3"), deployment("default", "urgent", 1, urgent)];
    check(&nodes(), &release, "").gives(0, &["low waits", "urgent fits"]);
}

#[test]
fn raising_a_quota_as_its_fix_says_is_enough_for_all_of_it() {
    let release = [sized("a", 2, "1"), sized("b", 2, "1"), sized("c", 3, "1")];
    let with =
        |cpus| [nodes(), vec![quota("default", "team", json!({"requests.cpu": cpus}))]].concat();
    check(&with("2"), &release, "")
        .says("b", &["to 7 for the whole release"])
        .says("c", &["to 7 for the whole release"]);
    check(&with("7"), &release, "").gives(0, &["a fits", "b fits", "c fits"]);
}

#[test]
fn no_denial_rests_on_where_an_earlier_workload_happens_to_land() {
    let shared = json!({"spec": {"template": {"metadata": {"labels": {"team": "x"}}}}});
    let spread = json!({"nodeSelector": {"disk": "ssd"}, "topologySpreadConstraints": [{"maxSkew": 1,
        "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "nodeAffinityPolicy": "Ignore",
        "labelSelector": {"matchLabels": {"team": "x"}}}]});
    let release = [sized("anywhere", 1, "1"), workload("StatefulSet", "default", "ssd", 2, spread)];
    let release = release.map(|it| merged(it, shared.clone()));
    for disks in [["ssd", "hdd"], ["hdd", "ssd"]] {
        let nodes =
            [0, 1].map(|at| node(["a", "b"][at], json!({ZONE: disks[at], "disk": disks[at]})));
        assert_eq!(check(&nodes, &release[1..], "").code, 1);
        assert_eq!(check(&nodes, &release, "").code, 0);
    }
}

#[test]
fn an_update_that_waits_for_deletions_frees_no_room() {
    let cluster =
        [nodes(), running_set("db", &["a", "b", "c"], requesting(json!({"cpu": "3"})))].concat();
    let on_delete =
        merged(sized("db", 3, "1"), json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}));
    check(&cluster, &[on_delete, sized("web", 1, "2")], "").gives(0, &["db fits", "web waits"]);
}
