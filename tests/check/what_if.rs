//! `--add-nodes`, `--taint-nodes` and `--label-nodes`, alone and with `--without-nodes`.

use serde_json::{Value, json};

use crate::command::{
    Run, autoscaler, budget, check, cpu, running, running_deployment, running_set, three_nodes,
};
use crate::support::objects::*;

fn daemons(name: &str, nodes: &[&str], spec: Value) -> Vec<Value> {
    let mut objects = running_set(name, nodes, spec);
    for object in &mut objects {
        match object["kind"] == "Pod" {
            true => object["metadata"]["ownerReferences"][0]["kind"] = json!("DaemonSet"),
            false => object["kind"] = json!("DaemonSet"),
        }
    }
    objects
}

impl Run {
    /// Asserts the newly stuck and the newly able. A `~` marks one whose pods go on running.
    #[track_caller]
    fn shifts(&self, stuck: &[&str], able: &[&str]) -> &Self {
        let names = |list: &str| -> Vec<String> {
            let name = |it: &Value| {
                let mark = if it["onceRestarted"] == true { "~" } else { "" };
                format!("{mark}{}", it["name"].as_str().unwrap())
            };
            self.json()["whatIf"][list].as_array().unwrap().iter().map(name).collect()
        };
        assert_eq!(names("newlyStuck"), stuck, "{}", self.stdout);
        assert_eq!(names("newlyAble"), able, "{}", self.stdout);
        self
    }
}

#[test]
fn a_taint_stops_the_next_pod_and_no_execute_also_this_one() {
    let old = json!({"nodeSelector": {"pool": "old"}});
    let tolerating = |seconds: Value| {
        let toleration = json!({"key": "k", "operator": "Exists", "tolerationSeconds": seconds});
        merged(old.clone(), json!({"tolerations": [toleration]}))
    };
    let cluster = three_nodes(&[
        running_set("apart", &["a", "c"], one_per(ZONE, "apart")),
        running_set("brief", &["a"], tolerating(json!(60))),
        running_set("free", &["a"], json!({})),
        running_set("pinned", &["a"], old.clone()),
        running_set("stale", &["c"], json!({"nodeSelector": {"pool": "gone"}})),
        vec![budget("pdb", "free", json!({"minAvailable": 1}))],
    ]);
    check(&cluster, &[], "--taint-nodes pool=old k=v:NoSchedule")
        .shifts(&["~apart", "~pinned"], &[]);
    let run = check(&cluster, &[], "--taint-nodes pool=old k=v:NoExecute");
    run.shifts(&["apart", "pinned"], &[]).says("pinned", &["k=v:NoExecute"]);
    assert_eq!(run.json()["whatIf"]["movedPods"], 4);
    assert!(!run.stdout.contains("budget-blocks-drain"), "a taint asks no budget");
    check(&cluster, &[], "--taint-nodes pool=old k:PreferNoSchedule").shifts(&[], &[]);
}

#[test]
fn labels_and_taints_can_be_given_and_taken() {
    let mut cluster = three_nodes(&[
        running_set("old", &["a"], json!({"nodeSelector": {"pool": "old"}})),
        running_set("ssd", &[""], json!({"nodeSelector": {"disk": "ssd"}})),
    ]);
    check(&cluster, &[], "--label-nodes pool=old pool- --label-nodes pool=old disk=ssd")
        .shifts(&["~old"], &["ssd"]);
    cluster.last_mut().unwrap()["spec"] = json!({"taints": [{"key": "k", "effect": "NoSchedule"}]});
    check(&cluster, &[], "--label-nodes pool=new disk=ssd").shifts(&[], &[]);
    for removal in ["k-", "k:NoSchedule-"] {
        check(
            &cluster,
            &[],
            &format!("--label-nodes pool=new disk=ssd --taint-nodes pool {removal}"),
        )
        .shifts(&[], &["ssd"]);
    }
}

#[test]
fn a_copy_brings_its_daemons_and_pending_pods_compete_for_the_rest() {
    let mut cluster = three_nodes(&[
        daemons("agent", &["a", "b", "c"], cpu("1")),
        running_set("full", &["a", "b", "c"], cpu("3")),
        running_set(
            "one",
            &[""],
            merged(cpu("2"), json!({"priority": 1, "preemptionPolicy": "Never"})),
        ),
        running_set("two", &[""], cpu("2")),
    ]);
    cluster.last_mut().unwrap()["spec"] = json!({"unschedulable": true});
    check(&cluster, &[], "--add-nodes pool=new 1").shifts(&[], &["one"]);
    let run = check(&cluster, &[], "--add-nodes pool=new 1 --add-nodes pool=new 1");
    run.shifts(&[], &["one", "two"]);
    assert_eq!(run.json()["whatIf"]["addedNodes"], json!(["c-copy-1", "c-copy-2"]));
}

#[test]
fn a_label_starts_and_ends_daemons() {
    let on = |pool: &str| merged(cpu("3"), json!({"nodeSelector": {"pool": pool}}));
    let in_a = merged(cpu("2"), json!({"nodeSelector": {ZONE: "a"}}));
    let release = [pod("default", "web", in_a)];
    check(
        &three_nodes(&[daemons("agent", &["a", "b"], on("old"))]),
        &release,
        "--label-nodes kubernetes.io/hostname=a pool=new",
    )
    .shifts(&[], &["web"]);
    check(
        &three_nodes(&[daemons("agent", &["c"], on("new"))]),
        &release,
        "--label-nodes pool=old pool=new",
    )
    .shifts(&["web"], &[]);
}

#[test]
fn a_pool_migration_is_one_command() {
    let mut db = running_set("db", &["a"], json!({}));
    db[0]["spec"]["volumes"] =
        json!([{"name": "v", "persistentVolumeClaim": {"claimName": "local"}}]);
    let stored = |name: &str, key: &str| {
        let terms =
            json!([{"matchExpressions": [{"key": key, "operator": "In", "values": ["a"]}]}]);
        let binding = json!({"spec": {"volumeName": name}, "status": {"phase": "Bound"}});
        let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
            "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}});
        vec![merged(claim("default", name, "1Gi"), binding), volume]
    };
    let cluster = three_nodes(&[
        db,
        stored("local", HOSTNAME),
        stored("zonal", ZONE),
        running_set("apart", &["a", "b", "c"], one_per(HOSTNAME, "apart")),
        running_set("old", &["b"], json!({"nodeSelector": {"pool": "old"}})),
    ]);
    let run = check(
        &cluster,
        &[],
        "--without-nodes pool=old --add-nodes pool=old 2 --label-nodes pool=old pool=new",
    );
    run.shifts(&["db-0", "old"], &[]);
    assert_eq!(
        run.json()["whatIf"]["strandedClaims"],
        json!([{"namespace": "default", "name": "local"}])
    );
}

#[test]
fn a_lost_zone_is_not_copied_back() {
    let pods = vec![running("x", "x", "a", json!({}))];
    let run = check(
        &three_nodes(&[pods]),
        &[],
        &format!("--without-nodes {ZONE}=a --add-nodes pool=old 2"),
    );
    assert_eq!(run.json()["whatIf"]["addedNodes"], json!(["b-copy-1", "b-copy-2"]));
}

#[test]
fn a_mistake_in_a_what_if_is_named() {
    for (flags, facts) in [
        ("--add-nodes pool=odl 1", &["--add-nodes: no node matches", "pool=old"][..]),
        ("--taint-nodes zone=a k:NoSchedule", &["Did you mean topology.kubernetes.io/zone?"]),
        ("--without-nodes a", &["Did you mean kubernetes.io/hostname=a?"]),
        ("--add-nodes pool=old 0", &["\"0\" is not a count"]),
        ("--add-nodes pool=old", &["--add-nodes"]),
        ("--taint-nodes pool=old k=v", &["must end in an effect"]),
        ("--taint-nodes pool=old k-", &["has that taint (they have none)"]),
        ("--label-nodes pool=old disk", &["is not KEY=VALUE"]),
        ("--label-nodes pool=old disk=s/d", &["not a valid value"]),
        ("--label-nodes pool=old disk-", &["has that label"]),
    ] {
        check(&three_nodes(&[]), &[], flags).refused(facts);
    }
}

#[test]
fn an_urgent_pod_gets_the_room_and_its_victim_is_short() {
    let urgent = merged(cpu("3"), json!({"priority": 100}));
    let cluster = three_nodes(&[
        running_set("urgent", &["a"], urgent),
        running_set("low", &["b", "c"], cpu("3")),
    ]);
    let run = check(&cluster, &[], "--without-nodes kubernetes.io/hostname=a --fail-on waits");
    run.gives(1, &["low waits", "urgent fits"]);
    let low = |more| {
        json!([merged(json!({"kind": "StatefulSet", "namespace": "default", "name": "low"}), more)])
    };
    assert_eq!(run.json()["short"], low(json!({"wanted": 2, "running": 1})));
    assert_eq!(run.json()["preempted"], low(json!({"pods": 1})));
}

#[test]
fn a_quota_below_todays_use_refuses_the_successor() {
    let tight = vec![quota("default", "team", json!({"pods": "1"}))];
    let cluster = three_nodes(&[running_set("web", &["a", "b"], json!({})), tight]);
    let run = check(&cluster, &[], "--without-nodes kubernetes.io/hostname=a");
    run.says("web", &["quota team"]);
    assert_eq!(run.json()["short"][0]["running"], 1);
}

#[test]
fn no_budget_keeps_a_pod_that_has_not_started() {
    let mut web = running_set("web", &["a"], json!({}));
    web.push(budget("pdb", "web", json!({"minAvailable": 1})));
    assert_eq!(check(&three_nodes(&[web.clone()]), &[], "--without-nodes pool=old").code, 1);
    web[0]["status"] = json!({"phase": "Pending"});
    check(&three_nodes(&[web]), &[], "--without-nodes pool=old").gives(0, &["web fits"]);
}

#[test]
fn each_pod_of_one_owner_keeps_its_own_node_rules() {
    let mut web = running_set("web", &["a", "a"], json!({}));
    web[1]["spec"]["nodeSelector"] = json!({"pool": "old"});
    let run = check(&three_nodes(&[web]), &[], "--without-nodes pool=old");
    assert_eq!(run.json()["whatIf"]["strandedPods"], 1);
}

#[test]
fn auto_adds_the_fewest_nodes_that_are_enough() {
    let cluster = three_nodes(&[running_deployment("web", &["a", "a", "b", "b", "c"], cpu("2"))]);
    let with = |count: &str| {
        check(&cluster, &[], &format!("--without-nodes pool=old --add-nodes pool=new {count}"))
    };
    assert_eq!(with("auto").is_short_of(0, &[]).json()["whatIf"]["addedNodes"][1], "c-copy-2");
    assert_eq!(with("auto").stdout, with("2").stdout);
    with("1").is_short_of(1, &["web 4/5"]);
}

#[test]
fn no_fix_lowers_the_replicas_in_a_what_if_or_under_an_autoscaler() {
    let web = |replicas| deployment("default", "web", replicas, one_per(ZONE, "web"));
    let fixes = |run: Run| run.result("web")["findings"][0]["fixes"].to_string();
    assert!(fixes(check(&three_nodes(&[]), &[web(4)], "")).contains("Use 3 replicas"));
    for run in [
        check(&three_nodes(&[]), &[web(3)], "--without-nodes pool=new"),
        check(&three_nodes(&[vec![autoscaler("web", 9)]]), &[web(4)], ""),
    ] {
        let fixes = fixes(run);
        assert!(fixes.contains("topologySpread") && !fixes.contains("replica"), "{fixes}");
    }
}

#[test]
fn advice_that_was_there_before_is_left_out() {
    let strict = vec![budget("pdb", "web", json!({"maxUnavailable": 0}))];
    let cluster = three_nodes(&[running_deployment("web", &["a"], json!({})), strict]);
    check(&cluster, &[], "--all").says("web", &["pdb"]);
    let run = check(&cluster, &[], "--without-nodes pool=new");
    assert_eq!(run.result("web")["findings"], json!([]));
}
