//! Random pod specs, whose rules cannot reach beyond their site.

use fastrand::Rng;
use serde_json::{Value, json};

use super::SITE;
use crate::differential::generate::nodes::CORDON;
use crate::differential::generate::rules::{PREFERRED, REQUIRED};
use crate::differential::generate::workloads::{self, TEMPLATE_HASH};
use crate::differential::generate::{Dice, without_nulls};
use crate::support::objects::{HOSTNAME, ZONE, merged, one_per, requesting};

/// What every pod has. With no grace period, a deleted pod needs no kubelet.
fn on_site(spec: Value, site: &str) -> Value {
    let common = json!({"nodeSelector": {SITE: site}, "terminationGracePeriodSeconds": 0});
    without_nulls(merged(spec, common))
}

/// The size, the priority and the rules about nodes. Those who fill an empty cluster are larger
/// and less important than those who come later.
pub fn everyday(rng: &mut Rng, site: &str, is_early: bool) -> Value {
    let (cpus, priorities) = match is_early {
        true => (["500m", "750m", "1", "1", "1500m", "2"], ["low", "low", "low", "medium", "high"]),
        false => {
            (["100m", "250m", "500m", "1", "1", "2"], ["low", "medium", "high", "high", "patient"])
        }
    };
    let cpu = if rng.percent(2) { "6" } else { rng.pick(&cpus) };
    let memory = rng.pick(&["128Mi", "256Mi", "512Mi", "1Gi", "1Gi", "3Gi"]);
    let mut spec = requesting(json!({"cpu": cpu, "memory": memory}));
    spec["containers"][0]["ports"] = rng.maybe(10, host_port);
    let rules = json!({
        "priorityClassName": rng.maybe_pick(55, &priorities),
        "nodeSelector": {"disk": rng.maybe_pick(8, &["ssd"]), ZONE: rng.maybe_pick(3, &["a", "b"])},
        "tolerations": rng.maybe_pick(30, &[json!([{"key": "dedicated", "operator": "Exists"}])]),
    });
    on_site(merged(spec, rules), site)
}

pub fn host_port(rng: &mut Rng) -> Value {
    let port = rng.pick(&[80, 443]);
    json!([{"containerPort": port, "hostPort": port}])
}

/// Mostly about its own pods, and sometimes about those of `neighbour`.
pub fn rules_between_pods(rng: &mut Rng, app: &str, neighbour: Option<&str>) -> Value {
    let term =
        |key, app| json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}});
    let key = rng.pick(&[HOSTNAME, ZONE]);
    match (rng.u8(..24), neighbour) {
        (0..=3, _) => one_per(HOSTNAME, app),
        (4, _) => one_per(ZONE, app),
        (5..=8, _) => {
            let spread = json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
                "matchLabelKeys": rng.maybe_pick(25, &[json!([TEMPLATE_HASH])]),
                "nodeTaintsPolicy": rng.maybe_pick(25, &["Honor"])});
            json!({"topologySpreadConstraints": [merged(term(key, app), spread)]})
        }
        (9, _) => {
            let wish = json!({"weight": 100, "podAffinityTerm": term(key, app)});
            json!({"affinity": {"podAntiAffinity": {PREFERRED: [wish]}}})
        }
        (10, _) => {
            let near = neighbour.filter(|_| rng.bool()).unwrap_or(app);
            json!({"affinity": {"podAffinity": {REQUIRED: [term(key, near)]}}})
        }
        (11, Some(neighbour)) => one_per(HOSTNAME, neighbour),
        _ => json!({}),
    }
}

/// Crossing topologies, spread policies, odd selectors and sizes.
pub fn exotic(rng: &mut Rng, site: &str, app: &str) -> Value {
    let text = workloads::spec(rng).to_string().replace("\"web\"", &format!("{app:?}"));
    let mut spec = with_site_in_node_names(&text, site);
    // A pod that tolerates a cordon would come back to the node that is being drained.
    let tolerations = spec["tolerations"].as_array_mut().expect("tolerations");
    tolerations.retain(|it| it["key"].is_string() && it["key"] != CORDON);
    for list in [
        "/topologySpreadConstraints".to_owned(),
        format!("/affinity/podAffinity/{REQUIRED}"),
        format!("/affinity/podAntiAffinity/{REQUIRED}"),
    ] {
        let rules = spec.pointer_mut(&list).and_then(Value::as_array_mut).into_iter().flatten();
        for rule in rules {
            if rule["nodeAffinityPolicy"] == "Ignore" || rule["namespaceSelector"].is_object() {
                let key = rule["topologyKey"].as_str().expect("a key");
                rule["topologyKey"] = json!(own_key(key, site));
            }
        }
    }
    on_site(spec, site)
}

/// A node for exotic pods. A rule that would see the nodes or pods of other sites uses the site's
/// own twin of its topology key.
pub fn localised_node(node: &Value, site: &str) -> Value {
    let mut node = with_site_in_node_names(&node.to_string(), site);
    let labels = &mut node["metadata"]["labels"];
    labels[SITE] = json!(site);
    for key in [HOSTNAME, ZONE, "rack"] {
        labels[own_key(key, site)] = labels[key].clone();
    }
    without_nulls(node)
}

fn own_key(key: &str, site: &str) -> String {
    format!("{site}.example.com/{}", key.rsplit('/').next().expect("a name"))
}

fn with_site_in_node_names(json: &str, site: &str) -> Value {
    let rename = |json: String, number| {
        json.replace(&format!("\"n{number}\""), &format!("\"{site}-n{number}\""))
    };
    serde_json::from_str(&(1..=9).fold(json.to_owned(), rename)).expect("JSON")
}
