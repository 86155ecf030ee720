//! One stuck object for each rule: `podfit why` must name the cause, and its fix must work.

use std::process::Command;

use serde_json::{Value, json};

use super::stage::Stage;
use crate::support::objects::*;
use crate::support::{
    Options, User, assert_mentions, eventually, kubernetes_minor, object_path, wait_for,
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const NS: &str = "default";

/// The webhook is off, so that objects get stuck as they do without it.
fn start() -> Stage {
    let controllers = &[
        "deployment",
        "replicaset",
        "statefulset",
        "daemonset",
        "job",
        "serviceaccount",
        "resourcequota",
        "garbagecollector",
        "persistentvolume-binder",
    ];
    Stage::start_with(Options { controllers, ..Options::default() }, "mode: off")
}

fn web(replicas: u32, spec: Value) -> Value {
    deployment(NS, "web", replicas, spec)
}

fn cpu(amount: &str) -> Value {
    requesting(json!({"cpu": amount}))
}

fn sized(resources: Value) -> Value {
    json!({"containers": [container(resources)]})
}

fn pod_term(app: &str, key: &str) -> Value {
    json!({REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]})
}

fn on_disk(operator: &str, values: &[&str]) -> Value {
    let term =
        json!({"matchExpressions": [{"key": "disk", "operator": operator, "values": values}]});
    json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}})
}

fn mounting(claim: &str) -> Value {
    json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]})
}

fn volume(name: &str, spec: Value) -> Value {
    let base = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}});
    json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": merged(base, spec)})
}

impl Stage {
    fn why(&self, user: User, arguments: &str) -> Value {
        let mut why = Command::new(env!("CARGO_BIN_EXE_podfit"));
        why.env_clear()
            .env("KUBECONFIG", self.cluster.kubeconfig(user))
            .current_dir(self.cluster.folder());
        let output = why
            .args(["why", "-o", "json"])
            .args(arguments.split_whitespace())
            .output()
            .expect("run podfit");
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }

    /// Waits until the object is stuck and the scheduler or controller has said so, and asserts the cause.
    #[track_caller]
    fn stuck(&self, object: &Value, rule: &str, flags: &str) -> Value {
        let name = format!(
            "{}/{} {flags}",
            object["kind"].as_str().unwrap(),
            object["metadata"]["name"].as_str().unwrap()
        );
        let case = wait_for(&format!("Kubernetes gives up on {rule}"), || {
            let case = self.why(User::Admin, &name)["results"][0].take();
            (case["quotes"] != json!([]) || rule.starts_with("node-not")).then_some(case)
        });
        assert_eq!(case["findings"][0]["rule"], rule, "{case:#}");
        case
    }

    /// Applies the first patch to the real object, and does what the notes add.
    #[track_caller]
    fn follow_patch(&self, object: &Value, case: &Value) {
        let fixes = case["findings"][0]["fixes"].as_array().unwrap();
        let patch = fixes
            .iter()
            .find_map(|fix| fix.get("patch"))
            .unwrap_or_else(|| panic!("no patch: {case:#}"));
        assert_eq!(case["findingsIn"]["kind"], object["kind"], "{case:#}");
        let notes = case["notes"].to_string();
        if notes.contains("create it anew") {
            let mut mended = object.clone();
            json_patch::patch(
                &mut mended,
                &serde_json::from_value::<json_patch::Patch>(patch.clone()).unwrap(),
            )
            .unwrap();
            self.remove(object);
            self.api.create(&mended).ok();
            return;
        }
        let target = format!(
            "{}/{}",
            object["kind"].as_str().unwrap(),
            object["metadata"]["name"].as_str().unwrap()
        );
        self.kubectl.run(&format!("patch {target} --type json -p {patch}")).ok();
        if notes.contains("delete the Pending pods") {
            eventually("its controller has seen the change", || {
                let now = self.api.get(&object_path(object)).ok();
                now["status"]["observedGeneration"] == now["metadata"]["generation"]
            });
            self.api.delete_all("/api/v1/namespaces/default/pods?fieldSelector=spec.nodeName%3D");
        }
    }

    #[track_caller]
    fn runs(&self, object: &Value) {
        match object["kind"].as_str() {
            Some("Pod") => drop(self.running(object)),
            Some("Deployment" | "StatefulSet") => self.rolled_out(object),
            Some("DaemonSet") => {
                drop(self.kubectl.run("rollout status daemonset/agent --timeout 60s").ok())
            }
            _ => eventually("its pod runs", || {
                self.api.list("/api/v1/pods?fieldSelector=status.phase%3DRunning").len() == 1
            }),
        }
        eventually("nothing is stuck", || self.why(User::Admin, "")["results"] == json!([]));
    }

    fn remove(&self, object: &Value) {
        let path = object_path(object);
        self.api.delete(&format!("{path}?propagationPolicy=Background"));
        let pods = format!(
            "/api/v1/namespaces/default/pods?labelSelector=app%3D{}",
            object["metadata"]["name"].as_str().unwrap()
        );
        eventually("it is gone", || {
            self.api.get(&path).code == 404 && self.api.list(&pods).is_empty()
        });
    }

    #[track_caller]
    fn cured_by_patch(&self, rule: &str, object: Value) {
        self.api.create(&object).ok();
        self.follow_patch(&object, &self.stuck(&object, rule, ""));
        self.runs(&object);
        self.remove(&object);
    }

    /// For a cure that lies with the cluster: `says` is what points to it.
    #[track_caller]
    fn cured_by(&self, rule: &str, object: Value, says: &[&str], cure: impl FnOnce()) {
        self.api.create(&object).ok();
        assert_mentions(&self.stuck(&object, rule, "").to_string(), says);
        cure();
        self.runs(&object);
        self.remove(&object);
    }

    fn add(&self, object: &Value) {
        self.api.create(object).ok();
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

    fn with_policy(&self, policy: Value, test: impl FnOnce(&str)) {
        let path = object_path(&self.api.create(&policy).ok());
        eventually("the policy is in force", || {
            let too_large = pod(
                NS,
                "probe",
                sized(json!({"requests": {"cpu": "1m"}, "limits": {"cpu": "99"}})),
            );
            match policy["kind"] == "ResourceQuota" {
                true => self.api.get(&path).ok()["status"]["used"].is_object(),
                false => !self.api.dry_run(&too_large).is_ok(),
            }
        });
        test(&path);
        self.api.delete(&path).ok();
    }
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

#[test]
#[ignore = "needs K8S_BIN"]
fn what_is_never_created() {
    let stage = &start();
    let raise = |path: &str, hard: Value| {
        drop(stage.api.patch(path, &json!({"spec": {"hard": hard}})).ok())
    };
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9});
    stage.cured_by(
        "class-missing",
        web(1, json!({"priorityClassName": "high"})),
        &["PriorityClass high", "FailedCreate"],
        || stage.add(&class),
    );

    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": NS, "name": "runner"}});
    stage.cured_by(
        "service-account-missing",
        web(1, json!({"serviceAccountName": "runner"})),
        &["Create it."],
        || stage.add(&account),
    );

    let enforce = |level: &str| {
        stage
            .kubectl
            .run(&format!(
                "label --overwrite namespace default pod-security.kubernetes.io/enforce={level}"
            ))
            .ok()
    };
    let on_host = json!({"hostPID": true});
    enforce("baseline");
    eventually("the level is in force", || {
        !stage.api.dry_run(&pod(NS, "probe", on_host.clone())).is_ok()
    });
    stage.cured_by("pod-security", web(1, on_host), &["enforce=privileged"], || {
        drop(enforce("privileged"))
    });

    stage.with_policy(quota(NS, "sets", json!({"count/replicasets.apps": "0"})), |path| {
        stage.cured_by("quota-exceeded", web(1, json!({})), &["count/replicasets.apps"], || {
            raise(path, json!({"count/replicasets.apps": "1"}))
        });
    });
    stage.with_policy(quota(NS, "team", json!({"requests.cpu": "2"})), |path| {
        let chain = r#""kind":"ReplicaSet""#;
        stage.cured_by(
            "quota-too-small",
            web(3, cpu("1")),
            &["Raise the quota to 3", "\"missing\":1", chain],
            || raise(path, json!({"requests.cpu": "3"})),
        );
        eventually("the quota is free", || {
            stage.api.get(path).ok()["status"]["used"]["requests.cpu"] == "0"
        });
        let other = pod(NS, "other", cpu("2"));
        stage.add(&other);
        stage.cured_by("quota-in-use", web(2, cpu("1")), &["Raise the quota to 4"], || {
            raise(path, json!({"requests.cpu": "4"}))
        });
        stage.remove(&other);
        stage.cured_by_patch("quota-must-specify", web(1, json!({})));
    });

    let range =
        |item: Value| limit_range(NS, "sizes", json!([merged(json!({"type": "Container"}), item)]));
    let both = |request: &str, limit: &str| {
        sized(json!({"requests": {"cpu": request}, "limits": {"cpu": limit}}))
    };
    let bounds = json!({"min": {"cpu": "100m"}, "max": {"cpu": "2"}, "default": {"cpu": "1"}, "maxLimitRequestRatio": {"cpu": "4"}});
    stage.with_policy(range(bounds), |_| {
        stage.cured_by_patch("limit-range-max", web(1, both("1", "2100m")));
        stage.cured_by_patch("limit-range-min", web(1, both("50m", "100m")));
        stage.cured_by_patch("limit-range-ratio", web(1, both("200m", "1")));
        stage.cured_by_patch("request-above-limit", web(1, cpu("1500m")));
        if kubernetes_minor() >= 34 {
            stage.cured_by_patch(
                "containers-above-pod",
                web(1, json!({"resources": {"limits": {"cpu": "500m"}}})),
            );
        }
    });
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

#[test]
#[ignore = "needs K8S_BIN"]
fn with_rights_in_one_namespace_the_webhook_is_asked() {
    let stage = &start();
    stage.namespace_with_quota("shop", json!({"pods": "2"}));
    let stuck = [
        deployment("shop", "web", 1, json!({"nodeSelector": {"disk": "sdd"}})),
        pod("shop", "big", cpu("9")),
    ];
    stuck.iter().for_each(|object| stage.add(object));
    eventually("both pods are Pending", || {
        stage.api.list("/api/v1/namespaces/shop/pods").len() == 2
    });

    // The scheduler's user is the tenant here: its own role goes once it has had its say.
    let tenant = || stage.why(User::Scheduler, "-n shop");
    eventually("the scheduler has refused both", || {
        stage.why(User::Admin, "-n shop").to_string().matches("Unschedulable").count() == 2
    });
    let grant = |verbs: &[&str]| {
        stage
            .kubectl
            .run(&format!(
                "create role {0} -n shop --verb {1} --resource pods,deployments,replicasets",
                verbs[0],
                verbs.join(",")
            ))
            .ok();
        stage
            .kubectl
            .run(&format!(
                "create rolebinding {0} -n shop --role {0} --user system:kube-scheduler",
                verbs[0]
            ))
            .ok();
    };
    grant(&["get", "list"]);
    stage
        .kubectl
        .run("delete clusterrolebinding system:kube-scheduler system:volume-scheduler")
        .ok();
    let tenants_api = stage.api.impersonating("system:kube-scheduler");
    eventually("the tenant is confined", || {
        tenants_api.get("/api/v1/nodes").code == 403
            && tenants_api.get("/api/v1/namespaces/shop/pods").is_ok()
    });
    let reading = tenant();
    assert_mentions(
        &reading["unseen"].to_string(),
        &["may not list the nodes", "statefulsets", "events"],
    );
    assert_mentions(
        &reading["results"].to_string(),
        &["The dry run failed", "forbidden", "Insufficient cpu"],
    );

    grant(&["create", "patch"]);
    eventually("the tenant may ask", || {
        tenant().to_string().matches("may not be installed").count() == 2
    });
    stage.podfit.reconfigure("{}");
    stage.podfit.log_with("reloaded");
    let asked = tenant();
    let words = |name: &str| {
        let case =
            asked["results"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        assert_eq!(case["verdict"], "never", "{case:#}");
        case["quotes"].to_string()
    };
    assert_mentions(&words("web"), &["Did you mean disk=ssd?"]);
    assert_mentions(&words("big"), &["cpu=9"]);
    assert!(!asked.to_string().contains("exceeded quota"), "{asked:#}");
    assert_eq!(stage.api.list("/api/v1/namespaces/shop/pods").len(), 2);
}
