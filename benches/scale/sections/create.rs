//! The time to create a pod through a real API server, with podfit and without.

use std::time::Instant;

use serde_json::json;

use super::api_server_with_nodes;
use crate::cluster::{self, App, Cluster, SMALL, Shape};
use crate::load::Latencies;
use crate::report::{Report, ratio, time};
use crate::reviews::plain_pod;
use crate::support::{Podfit, register_webhooks};

const WARM_UP: usize = 100;
const ROUNDS: usize = 1000;
/// The webhooks' selector leaves it out.
const EXEMPT: &str = "kube-system";
const REVIEWED: &str = "reviewed";

pub fn run(report: &mut Report) {
    let plane = api_server_with_nodes(&Cluster::generate(Shape::Deployments, SMALL));
    plane.api.create(&cluster::namespace(REVIEWED, json!({}))).ok();
    let podfit = Podfit::on_cluster(&plane, "{}");
    register_webhooks(&plane.api, &podfit);

    let mut samples = [EXEMPT, REVIEWED].map(|namespace| (namespace, Vec::new()));
    for round in 0..WARM_UP + ROUNDS {
        // They take turns, so that drift and garbage collection cancel.
        for (namespace, latencies) in &mut samples {
            let mut pod = plain_pod(&App::new(0, (*namespace).into()), round, false);
            pod["metadata"]["managedFields"].take();
            let began = Instant::now();
            let stored = plane.api.create(&pod).ok();
            latencies.extend((round >= WARM_UP).then(|| began.elapsed()));
            let was_patched = stored["metadata"]["annotations"].get("podfit.io/injected").is_some();
            assert_eq!(was_patched, *namespace == REVIEWED);
        }
    }
    let [without, with] = samples.map(|(_, latencies)| Latencies::new(latencies).percentile(50));
    report.cost(
        "Pod create through a real API server, patched",
        time(with),
        ratio(with, without, "with no webhook"),
    );
}
