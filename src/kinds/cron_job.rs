use super::workload::{Controller, PodSet, Workload};
use super::{Api, Kind, WRITES, Watch, job};

pub const API: Api = Api {
    watch: Watch::Never,
    reviews: WRITES,
    controller: Some(Controller { pod_sets, labels: job::LABELS, child: Some(Kind::Job) }),
    ..Api::namespaced("batch/v1", "cronjobs")
};

fn pod_sets(cron_job: &Workload) -> Vec<PodSet<'_>> {
    vec![job::pod_set(
        cron_job,
        "/spec/jobTemplate/spec/template",
        "/spec/jobTemplate/spec/parallelism",
    )]
}
