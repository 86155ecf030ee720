//! The next change in a cluster's history.

use serde_json::{Value, json};

use super::super::objects::{count, kind, name};
use super::super::scenario::{Change, NodeChange, Selector};
use super::volumes::{EXCLUSIVE, Volumes};
use super::{History, templates};
use crate::differential::generate::{Dice, items, without_nulls, workloads};
use crate::support::objects::{HOSTNAME, ZONE, merged, pod, workload};

impl History<'_> {
    /// Also creates the claims and volumes that the change needs.
    pub(super) fn next_change(&mut self, is_last: bool) -> Change {
        let has_workloads = self.site.objects.workloads().next().is_some();
        let change = match self.rng.u8(..20) {
            _ if !has_workloads => None,
            0..=15 if is_last => self.node_change(),
            0..=7 => self.rollout(),
            8..=11 => self.scale_up(),
            12..=14 => self.node_change(),
            _ => None,
        };
        change.unwrap_or_else(|| self.release(!has_workloads))
    }

    pub(super) fn release(&mut self, is_early: bool) -> Change {
        let count = match (self.is_exotic, is_early) {
            (true, _) => 1,
            (false, true) => self.rng.pick(&[2, 3, 3]),
            (false, false) => self.rng.pick(&[1, 2, 2, 3]),
        };
        let mut manifests = Vec::new();
        for number in self.manifests.len()..self.manifests.len() + count {
            let name = format!("app{number}");
            manifests.push(match self.is_exotic {
                true => self.exotic_workload(&name),
                false => self.everyday_workload(&name, is_early),
            });
        }
        Change::Release(manifests.into_iter().map(without_nulls).collect())
    }

    fn exotic_workload(&mut self, name: &str) -> Value {
        let (rng, site) = (&mut self.rng, &self.site.name);
        let kind =
            rng.pick(&["Deployment", "Deployment", "Deployment", "StatefulSet", "ReplicaSet"]);
        let mut manifest =
            workload(kind, site, name, rng.u32(1..=5), templates::exotic(rng, site, name));
        if kind == "Deployment" {
            manifest["spec"]["strategy"] = workloads::strategy(rng);
        }
        manifest
    }

    fn everyday_workload(&mut self, name: &str, is_early: bool) -> Value {
        let (rng, site, cluster) = (&mut self.rng, &self.site.name, &self.site.objects);
        let mut spec = templates::everyday(rng, site, is_early);
        let daemon_set = json!({"kind": "DaemonSet", "spec": {"template": {"spec": spec}}});
        let kind = match rng.u8(..20) {
            0..=4 => "StatefulSet",
            5..=7 if cluster.wanted(&daemon_set) > 0 => "DaemonSet",
            8 | 9 if !is_early => "Job",
            // A quota would refuse it outright.
            10 if !is_early && !self.has_quota => "Pod",
            _ => "Deployment",
        };
        let replicas = if kind == "Pod" { 1 } else { rng.pick(&[1, 1, 2, 2, 2, 3, 3]) };
        let container = &mut spec["containers"][0];
        if kind == "DaemonSet" {
            container["resources"]["requests"]["cpu"] = json!(rng.pick(&["100m", "250m", "500m"]));
            container["ports"] = rng.maybe(25, templates::host_port);
        } else {
            let neighbour = rng.choice(cluster.workloads().map(self::name).collect::<Vec<_>>());
            spec = merged(spec, templates::rules_between_pods(rng, name, neighbour));
        }

        let mut volumes = Volumes { rng, site, workload: name, cluster, needs: Vec::new() };
        if volumes.rng.percent(if kind == "Pod" { 60 } else { 12 }) {
            spec["volumes"] = json!([volumes.pod_volume(replicas == 1 && kind != "DaemonSet")]);
        }
        let has_claims = kind == "StatefulSet" && volumes.rng.percent(75);
        let claims = has_claims.then(|| volumes.claim_templates(replicas));
        let Volumes { rng, needs, .. } = volumes;

        let controls = match kind {
            "Deployment" if has_exclusive_volume(&spec) => {
                json!({"strategy": {"type": "Recreate"}})
            }
            "Deployment" => json!({"strategy": workloads::strategy(rng)}),
            "StatefulSet" => json!({"volumeClaimTemplates": claims,
                "podManagementPolicy": rng.maybe_pick(35, &["Parallel"])}),
            "DaemonSet" => {
                let surge = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
                json!({"replicas": null, "updateStrategy": rng.maybe_pick(35, &[surge])})
            }
            // No pod ends here, and only those of an Indexed Job need to run all at once.
            _ => {
                json!({"replicas": null, "selector": null, "parallelism": replicas, "completions": replicas,
                "completionMode": (replicas > 1).then_some("Indexed"), "template": {"spec": {"restartPolicy": "Never"}}})
            }
        };
        let version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
        let manifest = match kind {
            "Pod" => pod(site, name, spec),
            _ => merged(
                workload(kind, site, name, replicas, spec),
                json!({"apiVersion": version, "spec": controls}),
            ),
        };
        needs.iter().for_each(|object| self.site.create(object));
        manifest
    }

    /// The manifest of a workload that has all its pods.
    fn healthy(&mut self, suits: impl Fn(&Value) -> bool) -> Option<Value> {
        let objects = &self.site.objects;
        let healthy = objects.workloads().filter(|it| objects.is_complete(it) && suits(it));
        let chosen = self.rng.choice(healthy.collect::<Vec<_>>())?;
        Some(self.manifests[name(chosen)].clone())
    }

    fn scale_up(&mut self) -> Option<Change> {
        let mut manifest = self.healthy(|it| {
            kind(it) != "DaemonSet" && !has_exclusive_volume(&it["spec"]["template"]["spec"])
        })?;
        let replicas = count(&manifest["spec"]["replicas"]) + self.rng.pick(&[1, 1, 1, 2, 2, 3]);
        manifest["spec"]["replicas"] = json!(replicas);
        Some(Change::ScaleUp(manifest))
    }

    /// Always a new image, and sometimes more.
    fn rollout(&mut self) -> Option<Change> {
        let mut next = self.healthy(|it| kind(it) != "ReplicaSet")?;
        let (rng, app, kind) = (&mut self.rng, name(&next).to_owned(), kind(&next).to_owned());
        let replicas = count(&next["spec"]["replicas"]);
        let spec = &mut next["spec"]["template"]["spec"];
        let image = format!("{}1", spec["containers"][0]["image"].as_str().expect("an image"));
        let may_surge = kind != "DaemonSet" && !has_exclusive_volume(spec);
        match rng.u8(..20) {
            0 if self.is_exotic => *spec = templates::exotic(rng, &self.site.name, &app),
            0..=6 if !self.is_exotic => {
                let cpu = rng.pick(&["250m", "500m", "1", "1500m", "2", "3"]);
                spec["containers"][0]["resources"]["requests"]["cpu"] = json!(cpu);
            }
            7 => (spec["affinity"], spec["topologySpreadConstraints"]) = (Value::Null, Value::Null),
            8 if kind != "DaemonSet" => {
                *spec = merged(spec.take(), templates::rules_between_pods(rng, &app, None));
            }
            9 if kind != "DaemonSet" => spec["nodeSelector"][ZONE] = json!(rng.pick(&["a", "b"])),
            10 if may_surge => next["spec"]["replicas"] = json!(replicas + 1),
            11 if replicas > 1 => next["spec"]["replicas"] = json!(replicas - 1),
            12 | 13 if may_surge && kind == "Deployment" => {
                next["spec"]["strategy"] = workloads::strategy(rng);
            }
            12 if kind == "StatefulSet" => {
                next["spec"]["updateStrategy"] = json!({"rollingUpdate": {"partition": 1}});
            }
            _ => {}
        }
        next["spec"]["template"]["spec"]["containers"][0]["image"] = json!(image);
        Some(Change::Rollout(without_nulls(next)))
    }

    fn node_change(&mut self) -> Option<Change> {
        let key = self.rng.pick(&[HOSTNAME, HOSTNAME, HOSTNAME, ZONE]);
        let selector = self.selector(key)?;
        let selected = selector.nodes(&self.site.objects).len();
        let some_stay = selected < self.site.objects.of("Node").count();
        let change = match self.rng.u8(..20) {
            0..=8 if some_stay => NodeChange::Drain { copies: None },
            9 | 10 if some_stay => NodeChange::Retire,
            11 => {
                NodeChange::Relabel(self.rng.pick(&[None, Some("ssd".into()), Some("hdd".into())]))
            }
            12..=14 => {
                let model = self.selector(HOSTNAME)?;
                let is_one = model.nodes(&self.site.objects).len() == 1;
                NodeChange::Drain { copies: Some(is_one.then(|| (model, self.rng.usize(1..=2)))?) }
            }
            _ => NodeChange::Drain { copies: Some((selector.clone(), selected)) },
        };
        Some(Change::Nodes(selector, change))
    }

    pub(super) fn selector(&mut self, key: &str) -> Option<Selector> {
        let value = self.random_node()["metadata"]["labels"][key].as_str()?.to_owned();
        Some(Selector { key: key.to_owned(), value })
    }
}

pub fn has_exclusive_volume(spec: &Value) -> bool {
    items(&spec["volumes"]).iter().any(|volume| volume["name"] == EXCLUSIVE)
}
