//! Tells when nothing more will happen at a site.
//!
//! Silence would prove nothing on a busy machine. So each controller's status must show that it
//! has seen the objects as they are, each workload that is not complete must have a reason, and the
//! scheduler must refuse each Pending pod once more after everything else has stopped.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::super::generate::volumes::is_provisioned;
use super::super::objects::{count, is_daemon_pod, is_running, kind, millis, node_of};
use super::host::version;
use super::{Site, Void};
use crate::differential::oracle::scheduler::refusal;
use crate::support::objects::merged;
use crate::support::{PATIENCE, object_path};

const NUDGE_INTERVAL: Duration = Duration::from_secs(1);
/// Each kind has a watch of its own, so one may trail another.
const WATCH_SKEW: Duration = Duration::from_millis(100);

impl Site<'_> {
    pub fn rest(&mut self) -> Result<(), Void> {
        loop {
            self.quiet()?;
            if self.is_settled || self.objects.workloads().all(|it| self.objects.is_complete(it)) {
                return Ok(());
            }
            // The scheduler may have heard of a pod before its claim.
            let has_volumes = self.pending_pods().any(|pod| pod["spec"]["volumes"].is_array());
            self.is_settled = self.is_stuck()? && (!has_volumes || self.is_stuck()?);
        }
    }

    /// Waits until nothing is under way, though the scheduler may yet try a pod again.
    pub fn quiet(&mut self) -> Result<(), Void> {
        let mut last_progress = Instant::now();
        loop {
            self.tend();
            let Some(busy) = self.first_busy() else { return Ok(()) };
            if last_progress.elapsed() > PATIENCE {
                eprintln!("never at rest: {busy}");
                return Err(Void::NeverAtRest);
            }
            if self.await_progress(NUDGE_INTERVAL.max(last_progress.elapsed())) {
                last_progress = Instant::now();
            } else {
                self.nudge();
            }
        }
    }

    /// Whether the scheduler refuses each Pending pod again, and nothing moves meanwhile.
    fn is_stuck(&mut self) -> Result<bool, Void> {
        self.nudge();
        let asked = self.host.retry_pending_pods();
        let start = Instant::now();
        let mut last_retry = Instant::now();
        while !self.await_progress(WATCH_SKEW) {
            let Some(pod) = self.pending_pods().find(|pod| version(pod) < asked) else {
                return Ok(true);
            };
            if start.elapsed() > PATIENCE {
                eprintln!("never tried again: {pod}");
                return Err(Void::NeverAtRest);
            }
            if last_retry.elapsed() > 4 * NUDGE_INTERVAL {
                self.host.retry_pending_pods();
                last_retry = Instant::now();
            }
        }
        Ok(false)
    }

    fn pending_pods(&self) -> impl Iterator<Item = &Value> {
        self.objects.of("Pod").filter(|pod| node_of(pod).is_none())
    }

    /// An object that something is still to be done about.
    fn first_busy(&self) -> Option<&Value> {
        let mut objects = self.objects.of("Pod").chain(self.objects.all());
        let mut controllers = self.objects.all().filter(|it| it["spec"]["template"].is_object());
        objects.find(|it| !self.is_up_to_date(it)).or_else(|| {
            controllers.find(|it| !self.objects.is_complete(it) && !self.is_blocked(it))
        })
    }

    fn is_up_to_date(&self, object: &Value) -> bool {
        let (objects, status) = (&self.objects, &object["status"]);
        let is_observed = || status["observedGeneration"] == object["metadata"]["generation"];
        match kind(object) {
            "Pod" if objects.is_lost(object) => true,
            "Pod" if node_of(object).is_some() => is_running(object),
            "Pod" => refusal(object).is_some() && status["nominatedNodeName"].is_null(),
            "PersistentVolume" => status["phase"] != "Pending",
            "PersistentVolumeClaim" => {
                status["phase"] != "Pending"
                    || (object["spec"]["volumeName"].is_null() && !is_provisioned(object))
            }
            "Deployment" | "ReplicaSet" | "StatefulSet" => {
                is_observed()
                    && count(&status["replicas"])
                        == objects.pods_of(object).count() + objects.stranded(object)
                    && count(&status["availableReplicas"]) == objects.running(object)
            }
            "DaemonSet" => {
                is_observed() && count(&status["desiredNumberScheduled"]) == objects.wanted(object)
            }
            "PodDisruptionBudget" => {
                let app = &object["spec"]["selector"]["matchLabels"]["app"];
                let pods = objects.of("Pod").filter(|it| it["metadata"]["labels"]["app"] == *app);
                is_observed()
                    && status["disruptedPods"].is_null()
                    && count(&status["currentHealthy"]) == pods.filter(|it| is_running(it)).count()
            }
            "ResourceQuota" => {
                // A Terminating pod is charged only until its grace period is over.
                let charged =
                    objects.of("Pod").filter(|it| is_daemon_pod(it) || !objects.is_lost(it));
                status["hard"] == object["spec"]["hard"]
                    && millis(&status["used"]["pods"]) == 1000 * charged.count() as i64
            }
            _ => true,
        }
    }

    /// Whether it waits for a Pending or a lost pod, or a quota would refuse its next one.
    fn is_blocked(&self, controller: &Value) -> bool {
        if self.objects.stranded(controller) > 0 {
            return true;
        }
        let pods: Vec<_> = self.objects.pods_of(controller).collect();
        let makes_all_at_once = ["ReplicaSet", "Job"].contains(&kind(controller));
        let owes_pods = makes_all_at_once && pods.len() != self.objects.wanted(controller);
        if !owes_pods && pods.iter().any(|pod| node_of(pod).is_none()) {
            return true;
        }
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": self.name, "name": "next"}});
        let may_want_more = !makes_all_at_once || pods.len() < self.objects.wanted(controller);
        may_want_more
            && self.objects.of("ResourceQuota").next().is_some()
            && self.host.api.dry_run(&merged(controller["spec"]["template"].clone(), pod)).code
                == 403
    }

    /// After a quota's refusal a controller backs off for up to minutes, and so long may a quota's
    /// usage stay wrong. Of a pod's two budgets, only one hears of it. An edit has them look again.
    fn nudge(&mut self) {
        let budgets = self.objects.of("PodDisruptionBudget");
        budgets.filter(|it| !self.is_up_to_date(it)).for_each(|it| self.touch(it));
        let Some(quota) = self.objects.of("ResourceQuota").next().cloned() else { return };
        if !self.is_up_to_date(&quota) {
            let services = 1 + millis(&quota["spec"]["hard"]["services"]) / 1000 % 100;
            return self.patch(&quota, &json!({"spec": {"hard": {"services": services}}}));
        }
        let makers = ["ReplicaSet", "StatefulSet", "DaemonSet", "Job"];
        let makers = makers.iter().flat_map(|kind| self.objects.of(kind));
        makers.filter(|it| !self.objects.is_complete(it)).for_each(|it| self.touch(it));
    }

    fn touch(&self, object: &Value) {
        let patch = json!({"metadata": {"annotations": {"nudge": version(object).to_string()}}});
        // It may just have been deleted.
        self.host.api.patch(&object_path(object), &patch);
    }
}
