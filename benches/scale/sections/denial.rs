//! What a denial costs a real API server and etcd, which have to show podfit that its view is fresh.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::api_server_with_nodes;
use crate::cluster::{self, App, Cluster, Shape};
use crate::report::{Report, ratio, time};
use crate::reviews::plain_pod;
use crate::support::{ControlPlane, Podfit, object_path, register_webhooks};
use crate::usage;

const NODES: usize = 244;
const NAMESPACE: &str = "tenant";
/// Far enough apart that no two denials share a confirmation.
const INTERVAL: Duration = Duration::from_millis(125);
const REQUESTS: u32 = 16;
/// The kinds of spell take turns, so that drift and garbage collection touch them alike.
const ROUNDS: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
enum Create {
    None,
    Admitted,
    Denied,
}

pub fn run(report: &mut Report) {
    let plane = api_server_with_nodes(&Cluster::generate(Shape::Deployments, NODES));
    plane.api.create(&cluster::namespace(NAMESPACE, json!({}))).ok();
    plane.api.create(&secret()).ok();
    let podfit = Podfit::on_cluster(&plane, "{}");
    register_webhooks(&plane.api, &podfit);
    spell(&plane, Create::Denied, true);

    for (title, is_changing) in [("quiet", false), ("busy", true)] {
        let mut totals =
            [Create::None, Create::Admitted, Create::Denied].map(|it| (it, Duration::ZERO));
        for _ in 0..ROUNDS {
            totals.iter_mut().for_each(|(create, cpu)| *cpu += spell(&plane, *create, is_changing));
        }
        let [_, admitted, denied] =
            totals.map(|(_, cpu)| cpu.saturating_sub(totals[0].1) / (ROUNDS * REQUESTS));
        let work = format!("A denial's cost to a {title} API server and etcd");
        report.cost(work, time(denied), ratio(denied, admitted, "an admitted create"));
    }
}

/// Gives the CPU that the API server and etcd used.
fn spell(plane: &ControlPlane, create: Create, is_changing: bool) -> Duration {
    let servers = ["kube-apiserver", "etcd"].map(usage::child_named);
    let cpu = || servers.map(usage::cpu).iter().sum::<Duration>();
    let (before, began) = (cpu(), Instant::now());
    for i in 1..=REQUESTS {
        if is_changing {
            let change = json!({"stringData": {"serial": fastrand::u64(..).to_string()}});
            plane.api.patch(&object_path(&secret()), &change).ok();
        }
        if create != Create::None {
            let pod = pod(i as usize, create == Create::Denied);
            let reply = plane.api.create(&pod);
            if create == Create::Denied {
                reply.denied(&[]);
            } else {
                assert_eq!(reply.warnings, Vec::<String>::new(), "an admitted create");
                reply.ok();
            }
        }
        sleep((began + i * INTERVAL).saturating_duration_since(Instant::now()));
    }
    cpu() - before
}

fn pod(i: usize, has_mistake: bool) -> Value {
    let mut pod = plain_pod(&App::new(0, NAMESPACE.into()), i, has_mistake);
    pod["metadata"]["managedFields"].take();
    pod["metadata"]["ownerReferences"].take();
    pod
}

/// podfit watches no Secrets, so writing this one moves etcd's revision past every watch.
fn secret() -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "busy", "namespace": NAMESPACE}})
}
