//! What a denial costs a real API server and etcd, which have to show podfit that its view is fresh.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::real::create_all;
use crate::cluster::{self, App, Cluster, Shape};
use crate::load::Latencies;
use crate::report::{Report, time};
use crate::reviews::plain_pod;
use crate::support::{ControlPlane, Options, Podfit, object_path, register_webhooks};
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

pub fn run(is_small: bool) -> Report {
    let cluster = Cluster::generate(Shape::Deployments, NODES);
    let plane = ControlPlane::start_with(Options::api_only());
    create_all(&plane.api, &cluster.of_kind("Node").collect::<Vec<_>>(), None);
    plane.api.create(&cluster::namespace(NAMESPACE, json!({}))).ok();
    plane.api.create(&secret()).ok();
    let podfit = Podfit::on_cluster(&plane, "{}");
    register_webhooks(&plane.api, &podfit);
    spell(&plane, Create::Denied, true, &mut Vec::new());

    let mut report = Report::new(&["Cluster", "Pod create", "CPU of API server and etcd", "p50"]);
    let rounds = if is_small { 1 } else { ROUNDS };
    for (title, is_changing) in [("quiet", false), ("another kind changes", true)] {
        let mut totals = [Create::None, Create::Admitted, Create::Denied]
            .map(|create| (create, Duration::ZERO, Vec::new()));
        for _ in 0..rounds {
            for (create, cpu, latencies) in &mut totals {
                *cpu += spell(&plane, *create, is_changing, latencies);
            }
        }
        let [(_, background, _), admitted, denied] = totals;
        let [admitted, denied] =
            [("admitted", admitted), ("denied", denied)].map(|(answer, (_, cpu, latencies))| {
                let cpu = cpu.saturating_sub(background) / (rounds * REQUESTS);
                let p50 = time(Latencies::new(latencies).percentile(50));
                report.figures.row([title.into(), answer.into(), time(cpu), p50]);
                cpu
            });
        let measure = format!("CPU for a denial over an admitted create, {title}");
        report.ratio_at_most(&measure, denied, admitted, 2.0);
    }
    report
}

/// Gives the CPU that the API server and etcd used.
fn spell(
    plane: &ControlPlane,
    create: Create,
    is_changing: bool,
    latencies: &mut Vec<Duration>,
) -> Duration {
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
            let sent = Instant::now();
            let reply = plane.api.create(&pod);
            latencies.push(sent.elapsed());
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
