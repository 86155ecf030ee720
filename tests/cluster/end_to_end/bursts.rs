//! Many pods without requests at once, behind two replicas of podfit.

use serde_json::{Value, json};

use crate::support::objects::*;
use crate::support::*;

/// Nodes of 4 cpus, each with one pod in `default`, and an empty namespace `shop`.
struct Busy {
    replicas: Replicas,
    cluster: ControlPlane,
}

impl Busy {
    fn start(nodes: usize, taken_cpu: &str) -> Self {
        let controllers = &["deployment", "replicaset", "job"];
        let cluster = ControlPlane::start_with(Options { controllers, ..Options::default() });
        cluster.api.create(&namespace("shop")).ok();
        for name in (0..nodes).map(|at| format!("n{at}")) {
            cluster.api.create(&node(&name, json!({}))).ok();
            let spec = merged(requesting(json!({"cpu": taken_cpu})), json!({"nodeName": name}));
            cluster.api.create(&pod("default", &name, spec)).ok();
        }
        Self { replicas: Replicas::register(&cluster, "{}"), cluster }
    }

    /// The pods of `shop`, once the scheduler has answered for `count` of them.
    fn scheduled(&self, count: usize) -> Vec<Value> {
        wait_for("the scheduler has tried every pod", || {
            let pods = self.cluster.api.list("/api/v1/namespaces/shop/pods");
            let tried = pods.iter().filter(|pod| pod["status"]["conditions"].is_array());
            (tried.count() == count).then_some(pods)
        })
    }
}

fn pending(pods: &[Value]) -> usize {
    pods.iter().filter(|pod| pod["spec"]["nodeName"].is_null()).count()
}

fn with_cpu(pods: &[Value]) -> usize {
    let cpu = "/spec/containers/0/resources/requests/cpu";
    pods.iter().filter(|pod| pod.pointer(cpu).is_some()).count()
}

#[test]
#[ignore = "needs K8S_BIN"]
fn an_urgent_job_of_200_all_runs_and_preempts_nobody() {
    // Each shape has room for 100 defaults. In the second that is well above the margin.
    for (nodes, taken_cpu) in [(10, "3"), (4, "1500m")] {
        let busy = Busy::start(nodes, taken_cpu);
        let api = &busy.cluster.api;
        api.create(&json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass",
            "metadata": {"name": "urgent"}, "value": 1000}))
            .ok();
        let spec = json!({"priorityClassName": "urgent", "restartPolicy": "Never"});
        api.create(&json!({"apiVersion": "batch/v1", "kind": "Job",
            "metadata": {"namespace": "shop", "name": "urgent"},
            "spec": {"parallelism": 200, "template": template("urgent", spec)}}))
            .ok();

        assert_eq!(pending(&busy.scheduled(200)), 0);
        let neighbours = api.list("/api/v1/namespaces/default/pods");
        let staying = neighbours.iter().filter(|it| it["metadata"]["deletionTimestamp"].is_null());
        assert_eq!(staying.count(), nodes);
        for podfit in &busy.replicas.each {
            assert_mentions(&podfit.metrics(), &[r#"resource="cpu",reason="no-room""#]);
        }
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn small_pods_leave_room_for_later_ones_that_state_their_need() {
    let bare = (0..100).map(|at| pod("shop", &format!("small-{at}"), json!({}))).collect();
    for small in [bare, vec![deployment("shop", "small", 100, json!({}))]] {
        let busy = Busy::start(4, "2");
        let api = &busy.cluster.api;
        small.iter().for_each(|object| drop(api.create(object).ok()));
        let defaulted = with_cpu(&busy.scheduled(100));
        println!("{defaulted} of 100 pods got a cpu default");
        assert!(defaulted >= 30);

        api.create(&deployment("shop", "later", 12, requesting(json!({"cpu": "200m"})))).ok();
        assert_eq!(pending(&busy.scheduled(112)), 0);
    }
}
