//! A history of maintenance. The releases that keep its cluster busy are no scenarios.

use serde_json::Value;

use super::super::maintenance::{Maintenance, Strategy, Targets};
use super::super::objects::{kind, name};
use super::super::reality::Void;
use super::super::scenario::{Change, Outcome, Scenario, Selector};
use super::changes::has_exclusive_volume;
use super::{History, SITE, cpu};
use crate::differential::generate::Dice;
use crate::differential::generate::rules::REQUIRED;
use crate::support::objects::{HOSTNAME, ZONE};

/// Smaller pods would take too long to fill the nodes.
const MIN_FILLING_MILLICPU: i64 = 500;

impl History<'_> {
    pub(super) fn maintain_next(&mut self) -> Result<(Scenario, Outcome), Void> {
        if self.manifests.is_empty() {
            self.deploy(true)?;
        }
        if self.site.objects.workloads().count() < self.rng.usize(3..=6) {
            self.deploy(false)?;
        }
        self.prepare()?;
        let work = self.next_work();
        if self.rng.percent(60) {
            self.add_budgets();
        }
        self.site.rest()?;

        let scenario = self.site.scenario(Change::Maintenance(work.clone()));
        let outcome = self.site.play(&scenario.change)?;
        self.clear_up(&work, &outcome)?;
        Ok((scenario, outcome))
    }

    fn deploy(&mut self, is_early: bool) -> Result<(), Void> {
        for manifest in self.release(is_early).manifests() {
            self.site.apply(manifest);
            self.manifests.insert(name(manifest).to_owned(), manifest.clone());
        }
        self.site.quiet()
    }

    fn clear_up(&mut self, work: &Maintenance, outcome: &Outcome) -> Result<(), Void> {
        // Or one strict budget would hang the rest of the history.
        if outcome.drain_hangs {
            let budgets: Vec<_> = self.site.objects.of("PodDisruptionBudget").cloned().collect();
            budgets.iter().for_each(|budget| self.site.delete(budget));
        }
        if let Maintenance::Capacity { name, .. } = work {
            let manifest = self.manifests[name].clone();
            self.remove_budgets(&manifest);
            self.site.apply(&manifest);
        }
        self.site.recover(work);
        self.site.rest()
    }

    fn next_work(&mut self) -> Maintenance {
        let work = match self.rng.u8(..20) {
            0..=2 => self.upgrade(Strategy::Replace),
            3..=5 => self.upgrade(Strategy::InPlace),
            6..=9 => self.failure_domain().map(Maintenance::Outage),
            10..=14 => self.capacity(),
            15 | 16 => self.failure_domain().map(Targets::Selected).map(Maintenance::Drain),
            _ => None,
        };
        work.unwrap_or_else(|| {
            let count = self.rng.pick(&[1, 1, 2]);
            let mut names: Vec<_> = (0..count).map(|_| name(&self.random_node()).into()).collect();
            names.dedup();
            Maintenance::Drain(Targets::Named(names))
        })
    }

    fn failure_domain(&mut self) -> Option<Selector> {
        let key = self.rng.pick(&[HOSTNAME, HOSTNAME, ZONE]);
        self.selector(key)
    }

    fn upgrade(&mut self, strategy: Strategy) -> Option<Maintenance> {
        let key = self.rng.pick(&[SITE, ZONE, "disk"]);
        let pool = self.selector(key)?;
        Some(Maintenance::Upgrade { pool, strategy, at_once: self.rng.pick(&[1, 1, 2]) })
    }

    fn capacity(&mut self) -> Option<Maintenance> {
        let objects = &self.site.objects;
        let priority = |pod: &Value| pod["spec"]["priority"].as_i64();
        // The scheduler cannot be told to leave out preemption for one scale-up.
        let may_preempt = |pod: &Value| {
            pod["spec"]["preemptionPolicy"] != "Never"
                && objects.of("Pod").any(|other| priority(other) < priority(pod))
        };
        let is_soon_full = |pod: &Value| self.has_quota || (!self.is_exotic && is_bulky(pod));
        let can_fill =
            |pod| is_soon_full(pod) && !may_preempt(pod) && !has_exclusive_volume(&pod["spec"]);
        let candidates = objects.workloads().filter(|it| {
            kind(it) != "DaemonSet" && objects.is_complete(it) && objects.pods_of(it).all(can_fill)
        });
        let chosen = self.rng.choice(candidates.collect::<Vec<_>>())?;
        Some(Maintenance::Capacity { kind: kind(chosen).into(), name: name(chosen).into() })
    }
}

/// Whether a node holds only a few such pods.
fn is_bulky(pod: &Value) -> bool {
    let avoided = &pod["spec"]["affinity"]["podAntiAffinity"][REQUIRED][0]["labelSelector"];
    cpu(pod) >= MIN_FILLING_MILLICPU
        || pod["spec"]["containers"][0]["ports"].is_array()
        || avoided["matchLabels"]["app"] == pod["metadata"]["labels"]["app"]
}
