use super::prelude::*;

pub const API: Api = Api {
    watch: Watch::Optional,
    reviews: WRITES,
    controller: Some(Controller { pod_sets, labels: LABELS, child: None }),
    ..Api::namespaced("batch/v1", "jobs")
};

pub const NAME_LABELS: [&str; 2] = ["job-name", "batch.kubernetes.io/job-name"];
pub(super) const LABELS: &[&str] =
    &[NAME_LABELS[0], NAME_LABELS[1], "controller-uid", "batch.kubernetes.io/controller-uid"];

fn pod_sets(job: &Workload) -> Vec<PodSet<'_>> {
    vec![pod_set(job, "/spec/template", "/spec/parallelism")]
}

pub(super) fn pod_set<'a>(
    job: &'a Workload,
    template_path: &'a str,
    count_path: &'a str,
) -> PodSet<'a> {
    let spec = job.pod_maker();
    let completions = spec.completions.map_or(u64::MAX, |all| workload::count(Some(all)));
    let count = workload::count(spec.parallelism).min(completions);
    PodSet { template: &spec.template, count, runs: Runs::InTurn, template_path, count_path }
}

impl Workload {
    /// Kueue suspends what it queues, or gates its pods. A Job that it has let go has a start time.
    pub fn is_suspended(&self) -> bool {
        let is_held = self.metadata.is_queued_by_kueue() && self.status.start_time.is_empty();
        self.spec.suspend || self.pod_maker().suspend || is_held
    }

    pub fn is_held_by_kueue(&self) -> bool {
        self.spec.suspend
            && self.spec.job_template.is_none()
            && self.metadata.is_queued_by_kueue()
            && !self.is_finished()
    }

    /// The most pods that a Job may still run at once.
    pub fn pods_left_at_once(&self) -> u64 {
        let left = self.spec.completions.map(|all| all.saturating_sub(self.status.succeeded));
        workload::count(self.spec.parallelism)
            .min(left.map_or(u64::MAX, |left| workload::count(Some(left))))
    }

    /// How many pods there are at the end of a run in which none fails, a CronJob's history included.
    pub fn pods_kept(&self) -> u64 {
        let job = self.pod_maker();
        let has_history =
            self.spec.job_template.is_some() && job.ttl_seconds_after_finished.is_none();
        let history =
            if has_history { self.spec.successful_jobs_history_limit.or(Some(3)) } else { Some(0) };
        workload::count(job.completions.or(job.parallelism)) * (1 + workload::count(history))
    }

    pub fn is_finished(&self) -> bool {
        self.status
            .conditions
            .iter()
            .any(|it| matches!(&*it.name, "Complete" | "Failed") && it.status == "True")
    }

    pub fn is_indexed(&self) -> bool {
        self.pod_maker().completion_mode == "Indexed"
    }

    /// Whether a Job is left to another controller, which may run its pods in another cluster.
    pub fn runs_elsewhere(&self) -> bool {
        !matches!(self.pod_maker().managed_by.as_str(), "" | "kubernetes.io/job-controller")
    }
}
