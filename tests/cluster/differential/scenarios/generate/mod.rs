//! The history of a random cluster: it starts empty, and each scenario begins where the last ended.
//!
//! So the real scheduler fills the nodes, and nearly every write belongs to some scenario.

mod changes;
mod maintenance;
mod templates;
pub mod volumes;

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::Suite;
use super::objects::{app, is_running, kind, millis, name, node_of, partition};
use super::reality::{Host, Site, Void};
use super::scenario::{Change, Outcome, Scenario, cordon};
use crate::differential::generate::{Dice, nodes, pods, without_nulls};
use crate::support::objects::{HOSTNAME, ZONE, merged, node, quota};

pub const SCENARIOS_PER_HISTORY: u64 = 8;
/// The label by which a site's pods select its nodes.
const SITE: &str = "site";

/// The classes that all sites share.
pub fn fixtures() -> Vec<Value> {
    let priority = |(name, value, policy)| {
        json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name},
            "value": value, "preemptionPolicy": policy})
    };
    let priorities = [
        ("low", -10, "PreemptLowerPriority"),
        ("medium", 100, "PreemptLowerPriority"),
        ("high", 1000, "PreemptLowerPriority"),
        ("patient", 1000, "Never"),
    ];
    let runtimes = pods::fixtures().into_iter().filter(|it| kind(it) == "RuntimeClass");
    runtimes.chain(priorities.map(priority)).chain(volumes::classes()).collect()
}

/// Gives the scenarios with their outcomes, and why the history ended early if it did.
pub fn play_history(
    host: &Host,
    suite: Suite,
    seed: u64,
) -> (Vec<(Scenario, Outcome)>, Result<(), Void>) {
    let mut rng = Rng::with_seed(seed);
    let mut history = History {
        site: Site::open(host, &format!("seed{seed}x")),
        is_exotic: rng.percent(15),
        has_quota: rng.percent(25),
        rng,
        manifests: BTreeMap::new(),
    };
    history.add_nodes();
    let mut played = Vec::new();
    let end = (1..=SCENARIOS_PER_HISTORY).try_for_each(|step| {
        played.push(match suite {
            Suite::Check => history.play_next(step == SCENARIOS_PER_HISTORY)?,
            Suite::Maintenance => history.maintain_next()?,
        });
        Ok(())
    });
    history.site.close();
    (played, end)
}

struct History<'a> {
    rng: Rng,
    site: Site<'a>,
    /// Odd nodes and tangled rules, on clusters that stay nearly empty. These test the denials.
    is_exotic: bool,
    has_quota: bool,
    /// Every workload so far, as it was last applied.
    manifests: BTreeMap<String, Value>,
}

impl History<'_> {
    fn play_next(&mut self, is_last: bool) -> Result<(Scenario, Outcome), Void> {
        self.prepare()?;
        let change = self.next_change(is_last);
        if matches!(change, Change::Nodes(..)) || self.rng.percent(25) {
            self.add_budgets();
        }
        self.site.rest()?;

        let scenario = self.site.scenario(change);
        let outcome = self.site.play(&scenario.change)?;
        for manifest in scenario.change.manifests() {
            self.manifests.insert(name(manifest).to_owned(), manifest.clone());
        }
        Ok((scenario, outcome))
    }

    fn prepare(&mut self) -> Result<(), Void> {
        self.tidy();
        self.site.rest()?;
        self.set_sizes();
        self.set_cordon();
        self.set_quota();
        self.site.rest()
    }

    fn add_nodes(&mut self) {
        let (rng, site) = (&mut self.rng, self.site.name.clone());
        let count = rng.pick(&[2, 2, 3, 3, 3, 4, 4, 5]);
        if self.is_exotic {
            for node in nodes::troubled(rng, count) {
                let node = if rng.percent(60) { nodes::healed(&node) } else { node };
                self.site.create(&templates::localised_node(&node, &site));
            }
            return;
        }
        let has_attach_limits = rng.percent(30);
        let usual_cpu = rng.pick(&["2", "4", "4"]);
        for number in 0..count {
            let name = format!("{site}-n{number}");
            if has_attach_limits {
                let driver = json!({"name": volumes::DRIVER, "nodeID": name, "allocatable": {"count": rng.u8(1..=2)}});
                self.site.create(&json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode",
                    "metadata": {"name": name}, "spec": {"drivers": [driver]}}));
            }
            let zone = if rng.percent(70) { ["a", "b", "c"][number % 3] } else { "b" };
            let labels = json!({SITE: site, HOSTNAME: name, ZONE: zone, "disk": rng.pick(&["ssd", "ssd", "hdd"])});
            let size = json!({"cpu": rng.pick(&[usual_cpu, usual_cpu, usual_cpu, "2", "3", "4"]), "memory": "8Gi",
                "pods": rng.pick(&["4", "110", "110", "110", "110", "110"])});
            let taints =
                rng.maybe_pick(8, &[json!([{"key": "dedicated", "effect": "NoSchedule"}])]);
            let shape = json!({"spec": {"taints": taints}, "status": {"capacity": size, "allocatable": size}});
            self.site.create(&without_nulls(merged(node(&name, labels), shape)));
        }
    }

    /// What an operator would do after the last change. Most of what is stuck is scaled to what
    /// runs, which leaves the nodes full. Some stays Pending.
    fn tidy(&mut self) {
        for workload in self.site.objects.workloads().cloned().collect::<Vec<_>>() {
            // A budget does not notice a change of scale that makes or ends no pod.
            if !self.site.objects.is_complete(&workload) {
                self.remove_budgets(&workload);
            }
            let objects = &self.site.objects;
            let running = objects.running(&workload);
            let is_half_rolled = partition(&workload) > 0
                || objects.pods_of(&workload).any(|pod| {
                    pod["spec"]["containers"][0]["image"]
                        != workload["spec"]["template"]["spec"]["containers"][0]["image"]
                });
            if ["Job", "Pod"].contains(&kind(&workload)) || running == 0 || is_half_rolled {
                self.remove(&workload);
            } else if objects.is_complete(&workload) || self.rng.percent(15) {
                continue;
            } else if kind(&workload) == "DaemonSet" {
                self.remove(&workload);
            } else {
                let is_up = |ordinal: &usize| {
                    objects
                        .get("Pod", &format!("{}-{ordinal}", name(&workload)))
                        .is_some_and(is_running)
                };
                let replicas = match kind(&workload) {
                    "StatefulSet" => (0..running).take_while(is_up).count().max(1),
                    _ => running,
                };
                let manifest = self.manifests.get_mut(name(&workload)).expect("its manifest");
                manifest["spec"]["replicas"] = json!(replicas);
                self.site.apply(manifest);
            }
        }
    }

    fn remove(&mut self, workload: &Value) {
        self.remove_budgets(workload);
        self.site.delete(workload);
    }

    fn remove_budgets(&mut self, workload: &Value) {
        let budgets = self.site.objects.of("PodDisruptionBudget");
        let budgets: Vec<_> = budgets.filter(|it| app(it) == app(workload)).cloned().collect();
        budgets.iter().for_each(|budget| self.site.delete(budget));
    }

    /// Fits the nodes to what runs on them, which is cheaper than filling them with pods.
    fn set_sizes(&mut self) {
        if self.is_exotic || self.manifests.is_empty() || !self.rng.percent(35) {
            return;
        }
        for node in self.site.objects.of("Node").cloned().collect::<Vec<_>>() {
            let pods = self.site.objects.of("Pod").filter(|pod| node_of(pod) == Some(name(&node)));
            let spare = self.rng.pick(&[0, 250, 500, 500, 1000, 1000, 2000, 3000]);
            let size =
                json!({"cpu": format!("{}m", (pods.map(cpu).sum::<i64>() + spare).max(2000))});
            self.site.patch_status(&node, json!({"capacity": size, "allocatable": size}));
        }
    }

    fn set_cordon(&mut self) {
        let node = self.random_node();
        let is_cordoned = node["spec"]["unschedulable"] == true;
        if self.rng.percent(if is_cordoned { 40 } else { 12 }) {
            self.site.patch(&node, &cordon(&node, !is_cordoned));
        }
    }

    /// A limit close to today's use, and sometimes below it. The count of pods is always in it,
    /// since that shows when the controller has counted.
    fn set_quota(&mut self) {
        if !self.has_quota {
            return;
        }
        let pods: Vec<_> = self.site.objects.of("Pod").collect();
        let spare = if pods.is_empty() {
            self.rng.pick(&[3, 6, 9, 12])
        } else {
            self.rng.pick(&[-1, 0, 0, 1, 1, 2, 3, 4, 6])
        };
        let hard = if self.is_exotic || self.rng.bool() {
            json!({"pods": pods.len() as i64 + spare})
        } else {
            let used: i64 = pods.into_iter().map(cpu).sum();
            json!({"pods": 100, "requests.cpu": format!("{}m", (used + 750 * spare).max(0))})
        };
        self.site.apply(&quota(&self.site.name, "team", hard));
    }

    fn add_budgets(&mut self) {
        let workloads = self.site.objects.workloads().filter(|it| kind(it) != "DaemonSet");
        for workload in workloads.map(|it| name(it).to_owned()).collect::<Vec<_>>() {
            if !self.rng.percent(30) {
                continue;
            }
            // The API refuses to evict a pod that has two.
            let name = format!("{workload}-{}", self.rng.pick(&["a", "a", "a", "a", "a", "b"]));
            let (field, value) = self.rng.pick(&[
                ("maxUnavailable", json!(1)),
                ("maxUnavailable", json!(1)),
                ("maxUnavailable", json!(1)),
                ("maxUnavailable", json!("34%")),
                ("maxUnavailable", json!(0)),
                ("minAvailable", json!(1)),
                ("minAvailable", json!(2)),
                ("minAvailable", json!("50%")),
            ]);
            let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
                "metadata": {"namespace": self.site.name, "name": name, "labels": {"app": workload}},
                "spec": {"selector": {"matchLabels": {"app": workload}}, field: value}});
            if self.site.objects.get("PodDisruptionBudget", &name).is_none() {
                self.site.create(&budget);
            }
        }
    }

    fn random_node(&mut self) -> Value {
        self.rng.choice(self.site.objects.of("Node").collect::<Vec<_>>()).expect("a node").clone()
    }
}

fn cpu(pod: &Value) -> i64 {
    millis(&pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])
}
