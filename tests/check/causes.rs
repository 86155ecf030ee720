//! The causes that `podfit why` reads from statuses and events.

use serde_json::{Value, json};

use crate::command::{Run, cpu, on, running, running_deployment, running_set};
use crate::support::objects::*;

fn why(objects: &[Value], arguments: &str) -> Run {
    on(&[&[node("n", json!({}))], objects].concat(), &format!("why {arguments}"), &[])
}

/// Asserts that one object is stuck, the rule of its first cause, and facts in its findings and notes.
#[track_caller]
fn explains(objects: &[Value], arguments: &str, rule: &str, facts: &[&str]) {
    let run = why(objects, &format!("-o json {arguments}"));
    let results = run.json()["results"].take();
    assert_eq!((run.code, results.as_array().unwrap().len()), (1, 1), "{}", run.stdout);
    assert_eq!(results[0]["findings"][0]["rule"], rule, "{}", run.stdout);
    crate::support::assert_mentions(
        &json!([results[0]["findings"], results[0]["notes"]]).to_string(),
        facts,
    );
}

fn edited(object: &Value, patch: Value) -> Value {
    merged(object.clone(), patch)
}

fn owned_by(kind: &str, name: &str) -> Value {
    json!({"metadata": {"ownerReferences": [{"kind": kind, "name": name, "controller": true}]}})
}

fn event(pod: &str, reason: &str, message: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}, "type": "Warning",
        "reason": reason, "message": message,
        "involvedObject": {"kind": "Pod", "namespace": "default", "name": pod}})
}

/// The pod `web` on `n`, not ready, with this status of its container.
fn unready(spec: Value, container: Value) -> Value {
    let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}],
        "containerStatuses": [merged(json!({"name": "app"}), container)]});
    merged(running("web", "web", "n", spec), json!({"status": status}))
}

fn waiting(reason: &str, message: &str) -> Value {
    unready(json!({}), json!({"state": {"waiting": {"reason": reason, "message": message}}}))
}

fn crashed(spec: Value, reason: &str, code: u8) -> Value {
    let states = json!({"restartCount": 3, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"reason": reason, "exitCode": code}}});
    unready(spec, states)
}

fn job(name: &str, patch: Value) -> Value {
    let job = json!({"apiVersion": "batch/v1", "kind": "Job",
        "metadata": {"namespace": "default", "name": name}, "spec": {"template": template(name, json!({}))}});
    merged(job, patch)
}

#[test]
fn a_container_that_does_not_run_gets_its_cause() {
    let limited = json!({"containers": [container(json!({"limits": {"memory": "64Mi"}}))]});
    let probed =
        json!({"containers": [merged(container(json!({})), json!({"readinessProbe": {}}))]});
    let gated = json!({"readinessGates": [{"conditionType": "lb.example.com/in"}]});
    let no_secret = r#"MountVolume.SetUp failed for volume "v" : secret "db" not found"#;
    for (objects, rule, facts) in [
        (
            vec![crashed(limited, "OOMKilled", 137)],
            "out-of-memory",
            &["limit of 64Mi, after 3 restarts"][..],
        ),
        (
            vec![crashed(json!({}), "OOMKilled", 137)],
            "out-of-memory",
            &["node n ran out of memory"],
        ),
        (
            vec![crashed(json!({}), "Error", 127)],
            "container-exits",
            &["code 127", "kubectl logs web -n default -c app --previous"],
        ),
        (
            vec![waiting("ErrImagePull", "401 Unauthorized")],
            "image-not-pulled",
            &["app:1: 401", "imagePullSecrets names"],
        ),
        (
            vec![
                waiting("ImagePullBackOff", r#"Back-off pulling image "app:1""#),
                event("web", "Failed", "app:1: not found"),
            ],
            "image-not-pulled",
            &["not found", "or push it"],
        ),
        (
            vec![waiting("CreateContainerConfigError", r#"configmap "env" not found"#)],
            "configuration-missing",
            &["env", "Create it"],
        ),
        (
            vec![waiting("ContainerCreating", ""), event("web", "FailedMount", no_secret)],
            "configuration-missing",
            &["db"],
        ),
        (
            vec![waiting("ContainerCreating", ""), event("web", "FailedCreatePodSandBox", "no IP")],
            "setup-fails",
            &["no IP"],
        ),
        (
            vec![
                unready(probed, json!({})),
                event("web", "Unhealthy", "Readiness probe failed: 503"),
            ],
            "probe-fails",
            &["503"],
        ),
        (
            vec![
                crashed(json!({}), "Error", 137),
                event("web", "Unhealthy", "Liveness probe failed: timeout"),
            ],
            "probe-fails",
            &["restarted by its probe"],
        ),
        (
            vec![unready(gated, json!({"ready": true}))],
            "readiness-gate",
            &["lb.example.com/in has never been set"],
        ),
    ] {
        explains(&objects, "", rule, facts);
    }
    let windows = [node("n", json!({"kubernetes.io/os": "windows"})), node("l", json!({}))];
    explains(
        &[&windows[..], &[waiting("ImagePullBackOff", "")]].concat(),
        "",
        "landed-on-windows",
        &["os=linux"],
    );
}

#[test]
fn a_kubelets_refusals_are_one_cause_with_their_count() {
    let mut web = running_deployment("web", &["n", "n", "n"], json!({}));
    let refused = json!({"status": {"phase": "Failed", "reason": "SysctlForbidden", "message": "forbidden sysctl: x"}});
    web[..3].iter_mut().for_each(|pod| *pod = edited(pod, refused.clone()));
    explains(
        &web,
        "",
        "kubelet-refuses",
        &["forbidden sysctl: x", "allowedUnsafeSysctls", "3 failed pods"],
    );
}

#[test]
fn what_went_wrong_long_ago_hides_nothing() {
    let mut web = running_deployment("web", &["n", "n"], json!({}));
    web[0]["status"] = json!({"phase": "Failed", "reason": "NodeAffinity"});
    web[1]["metadata"]["creationTimestamp"] = json!("2026-01-01T00:00:00Z");
    web[1]["status"] =
        merged(waiting("ImagePullBackOff", "")["status"].take(), json!({"phase": "Pending"}));
    explains(&web, "", "image-not-pulled", &[]);

    let probed =
        json!({"containers": [merged(container(json!({})), json!({"readinessProbe": {}}))]});
    let end = json!({"exitCode": 255, "finishedAt": "2026-01-01T00:00:00Z"});
    explains(&[unready(probed, json!({"lastState": {"terminated": end}}))], "", "probe-fails", &[]);
}

#[test]
fn the_workloads_that_a_lost_zone_holds_up_are_one_entry() {
    let lost = json!({"spec": {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]}});
    let mut cluster =
        ["a1", "a2"].map(|name| edited(&node(name, json!({ZONE: "a"})), lost.clone())).to_vec();
    let mut db = running_set("db", &["a1", "n"], one_per(HOSTNAME, "db"));
    db[0]["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    cluster.extend(db);
    explains(&cluster, "sts/db", "node-down", &["db-0 stays Terminating", "out-of-service"]);

    cluster.push(pod("shop", "pinned", json!({"nodeSelector": {ZONE: "a"}})));
    let run = why(&cluster, "-A");
    run.mentions(&["2 nodes in a are unreachable: a1, a2.", "and so are Pod shop/pinned"]);
    assert!(!run.stdout.contains("relax"), "{}", run.stdout);
}

#[test]
fn both_sides_of_a_preemption_are_explained() {
    let mut cluster = running_deployment("urgent", &["n"], cpu("4"));
    let mut low = running_deployment("low", &[""], cpu("4"));
    low[0]["metadata"]["generateName"] = json!("low-");
    let by = json!({"type": "Normal", "related": {"kind": "Pod", "namespace": "default", "name": "urgent-0"}});
    cluster.extend(low.into_iter().chain([edited(&event("low-7", "Preempted", ""), by)]));
    explains(
        &cluster,
        "",
        "preempted",
        &["low-7 was preempted by Deployment default/urgent", "a lack of free cpu"],
    );

    let victim = json!({"metadata": {"deletionTimestamp": "2999-01-01T00:00:00Z"}});
    let nominated =
        edited(&pod("default", "urgent", cpu("4")), json!({"status": {"nominatedNodeName": "n"}}));
    let mut cluster = [edited(&running("low", "low", "n", cpu("4")), victim), nominated];
    assert!(!why(&cluster, "").stdout.contains("kubectl delete"));
    let preempted =
        json!({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"});
    cluster[0]["status"]["conditions"] = json!([preempted]);
    explains(&cluster, "", "waits-for-victim", &["Pod default/low, until 2999"]);
}

#[test]
fn a_deferred_resize_is_stuck_and_holds_room() {
    let granted = json!({"name": "app", "resources": {"requests": {"cpu": "1"}}, "allocatedResources": {"cpu": "1"}});
    let deferred = json!({"type": "PodResizePending", "status": "True", "reason": "Deferred"});
    let status = json!({"status": {"phase": "Running", "containerStatuses": [granted], "conditions": [deferred]}});
    let cluster =
        [edited(&running("big", "big", "n", cpu("4")), status), pod("default", "web", cpu("1"))];
    explains(&cluster, "po/big", "resize-pending", &["deferred until node n has room"]);
    explains(&cluster, "po/web", "resize-holds-room", &["Pod default/big holds cpu=3"]);
}

#[test]
fn kueue_is_quoted_and_a_job_that_it_has_let_go_is_judged() {
    let queued = job(
        "train",
        json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "gpu"}}, "spec": {"suspend": true}}),
    );
    let unmet = json!({"type": "QuotaReserved", "status": "False", "reason": "Pending", "message": "3 more cpus needed"});
    let word = json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload",
        "metadata": {"namespace": "default", "name": "job-train"}, "status": {"conditions": [unmet]}});
    explains(
        &[queued.clone(), merged(word, owned_by("Job", "train"))],
        "",
        "held-by-queue",
        &["queue gpu: 3 more cpus"],
    );

    let let_go = json!({"spec": {"suspend": false, "template": {"spec": cpu("9")}}, "status": {"startTime": "2026-01-01T00:00:00Z"}});
    explains(&[edited(&queued, let_go)], "", "request-too-large", &["cpu=9"]);
    assert_eq!(why(&[job("paused", json!({"spec": {"suspend": true}}))], "job/paused").code, 0);
}

#[test]
fn what_holds_a_job_or_a_cron_job_up_is_named() {
    let nightly = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"namespace": "default", "name": "nightly"},
        "spec": {"concurrencyPolicy": "Forbid", "jobTemplate": job("nightly", json!({}))}});
    let run = job("nightly-1", owned_by("CronJob", "nightly"));
    let statuses =
        json!([{"name": "app", "state": {"terminated": {"exitCode": 0}}}, {"name": "proxy"}]);
    let outlived =
        edited(&unready(json!({}), json!({})), json!({"status": {"containerStatuses": statuses}}));
    let cluster = [nightly.clone(), run, merged(outlived, owned_by("Job", "nightly-1"))];
    explains(
        &cluster,
        "",
        "earlier-run-blocks",
        &["kubectl delete job nightly-1", "while container proxy runs"],
    );

    let starting = merged(waiting("ContainerCreating", ""), owned_by("Job", "nightly-1"));
    assert!(!why(&[&cluster[..2], &[starting]].concat(), "").stdout.contains("kubectl delete"));

    let count = json!({"count/jobs.batch": "2"});
    let full = edited(
        &quota("default", "jobs", count.clone()),
        json!({"status": {"hard": count, "used": count}}),
    );
    explains(&[nightly, full], "", "quota-exceeded", &["its Job exceeded quota"]);

    let failed =
        job("once", json!({"status": {"conditions": [{"type": "Failed", "status": "True"}]}}));
    let last = unready(json!({}), json!({"state": {"terminated": {"exitCode": 3}}}));
    let last =
        merged(edited(&last, json!({"status": {"phase": "Failed"}})), owned_by("Job", "once"));
    explains(&[failed, last], "job/once", "container-exits", &["code 3"]);
}

#[test]
fn an_autoscalers_word_replaces_the_guess_that_a_pool_can_grow() {
    let pool = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "general"}, "spec": {}});
    let mut cluster = vec![pool, pod("default", "web", cpu("64"))];
    why(&cluster, "").mentions(&["can add a node"]);
    let said = event("web", "FailedScheduling", "no instance type has enough resources");
    cluster.push(edited(&said, json!({"source": {"component": "karpenter"}})));
    explains(&cluster, "", "autoscaler-adds-no-node", &["no instance type"]);
    assert!(!why(&cluster, "").stdout.contains("can add a node"));
}

#[test]
fn a_value_that_the_template_lacks_is_traced_to_its_source() {
    let mut stuck = pod("default", "train-x", cpu("9"));
    stuck["spec"]["containers"].as_array_mut().unwrap().push(json!({"name": "proxy"}));
    let notes = json!({"vpaUpdates": "container 0: cpu request",
        "kubernetes.io/limit-ranger": "LimitRanger plugin set: memory limit for container app"});
    let stuck = merged(
        edited(&stuck, json!({"metadata": {"annotations": notes}})),
        owned_by("Job", "train"),
    );
    let cluster = [job("train", json!({"spec": {"template": {"spec": cpu("1")}}})), stuck];
    let facts = [
        "VerticalPodAutoscaler has changed app requests.cpu from 1 to 9",
        "LimitRange has set the memory limit",
        "lacks container proxy",
    ];
    explains(&cluster, "", "request-too-large", &facts);
}

#[test]
fn a_custom_object_stands_for_the_pods_that_it_owns() {
    let owned = |pod| merged(pod, owned_by("Cluster", "pg"));
    let cluster =
        [owned(running("pg", "pg-1", "n", json!({}))), owned(pod("default", "pg-2", cpu("9")))];
    for name in ["cluster/pg", "clusters.postgresql.cnpg.io/pg"] {
        why(&cluster, &format!("-o json {name}")).gives(1, &["pg-2 never"]);
    }
    why(&cluster, "").mentions(&["via     Cluster pg"]);
    why(&cluster, "cluster/other").refused(&["Nor does a cluster other own"]);
}
