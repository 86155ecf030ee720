//! What the workload kinds share: one struct for their fields, and a list of pod sets.

use derive_more::Display;

use super::custom::Custom;
use super::digest::Digest;
use super::persistent_volume_claim::PersistentVolumeClaim;
use super::prelude::*;

/// What a workload kind's controller does.
pub struct Controller {
    pub pod_sets: fn(&Workload) -> Vec<PodSet<'_>>,
    /// The labels that it gives its pods, beyond their template's.
    pub labels: &'static [&'static str],
    /// The kind that it makes its pods through. Such an object is not judged again.
    pub child: Option<Kind>,
}

impl Kind {
    pub fn makes_pods_through(self, child: Self) -> bool {
        self.api().controller.as_ref().is_some_and(|it| it.child == Some(child))
    }
}

/// Some pods of one template.
#[derive(Clone, Copy)]
pub struct PodSet<'a> {
    pub template: &'a Template,
    pub count: u64,
    pub runs: Runs,
    /// JSON pointers into the workload.
    pub template_path: &'a str,
    pub count_path: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Runs {
    Together,
    /// The pods end, so one place is enough for them all.
    InTurn,
    OnEachNode,
}

impl PodSet<'_> {
    /// How many of the pods must run at once.
    pub fn needed(&self) -> u64 {
        if self.runs == Runs::Together { self.count } else { self.count.min(1) }
    }
}

/// The pod set of the kinds that have `spec.replicas`.
pub(super) fn replicas(Workload { spec, .. }: &Workload) -> Vec<PodSet<'_>> {
    vec![PodSet {
        template: &spec.template,
        count: count(spec.replicas),
        runs: Runs::Together,
        template_path: "/spec/template",
        count_path: "/spec/replicas",
    }]
}

pub(super) fn count(written: Option<i32>) -> u64 {
    u64::try_from(written.unwrap_or(1)).unwrap_or(0)
}

#[apply(api_object)]
pub struct Workload {
    pub metadata: ObjectMeta,
    pub spec: WorkloadSpec,
    pub status: WorkloadStatus,
    #[serde(skip)]
    pub custom: Option<Box<Custom>>,
}

/// The union of the kinds' fields, which do not clash.
#[apply(api_object)]
pub struct WorkloadSpec {
    pub replicas: Option<i32>,
    pub template: Template,
    pub strategy: Strategy,
    pub paused: Option<bool>,
    pub update_strategy: Strategy,
    pub volume_claim_templates: List<PersistentVolumeClaim>,
    pub ordinals: Ordinals,
    pub pod_management_policy: Text,
    pub parallelism: Option<i32>,
    pub completions: Option<i32>,
    pub completion_mode: Text,
    pub suspend: bool,
    pub managed_by: Text,
    pub concurrency_policy: Text,
    pub successful_jobs_history_limit: Option<i32>,
    pub ttl_seconds_after_finished: Option<i32>,
    pub job_template: Option<Box<Workload>>,
}

#[apply(api_object)]
pub struct WorkloadStatus {
    pub current_revision: Text,
    pub update_revision: Text,
    pub updated_replicas: i32,
    pub ready_replicas: i32,
    pub desired_number_scheduled: i32,
    pub succeeded: i32,
    pub start_time: Text,
    pub last_schedule_time: Text,
    pub conditions: List<Condition>,
}

#[apply(api_object)]
pub struct Template {
    pub metadata: ObjectMeta,
    pub spec: PodSpec,
}

#[apply(api_object)]
pub struct Strategy {
    #[serde(rename = "type")]
    pub name: Text,
    pub rolling_update: RollingUpdate,
}

#[apply(api_object)]
pub struct RollingUpdate {
    pub max_surge: Option<IntOrPercent>,
    pub max_unavailable: Option<IntOrPercent>,
    pub partition: i32,
}

#[apply(api_object)]
pub struct Ordinals {
    pub start: i32,
}

/// A number of pods, or a percentage of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize, Display)]
#[serde(untagged, expecting = "a number or a percentage, such as 1 or 25%")]
pub enum IntOrPercent {
    Count(i32),
    Percent(Text),
}

impl IntOrPercent {
    pub fn rounded_up(&self, total: u64) -> Option<u64> {
        self.hundredths(total).map(|hundredths| hundredths.div_ceil(100))
    }

    pub fn rounded_down(&self, total: u64) -> Option<u64> {
        self.hundredths(total).map(|hundredths| hundredths / 100)
    }

    fn hundredths(&self, total: u64) -> Option<u64> {
        match self {
            Self::Count(count) => u64::try_from(*count).ok().map(|count| count * 100),
            Self::Percent(text) => text.strip_suffix('%')?.parse::<u64>().ok()?.checked_mul(total),
        }
    }
}

impl Workload {
    pub fn pod_sets(&self, kind: Kind) -> Vec<PodSet<'_>> {
        kind.api()
            .controller
            .as_ref()
            .map_or_else(Vec::new, |controller| (controller.pod_sets)(self))
    }

    /// How many pods must run at once.
    pub fn replicas(&self, kind: Kind) -> u64 {
        self.pod_sets(kind).iter().map(PodSet::needed).sum()
    }

    /// The spec that makes pods: for a CronJob, that of its Jobs.
    pub(super) fn pod_maker(&self) -> &WorkloadSpec {
        self.spec.job_template.as_ref().map_or(&self.spec, |job| &job.spec)
    }

    pub fn template(&self) -> &Template {
        &self.pod_maker().template
    }

    /// Whether this is a ReplicaSet of a Deployment, or a Job of a CronJob.
    pub fn is_judged_through_owner(&self, kind: Kind) -> bool {
        let owner = self.metadata.controller().and_then(Kind::of_owner);
        owner.is_some_and(|owner| owner.makes_pods_through(kind))
    }

    /// Identifies the whole template, of which this type holds only a part.
    pub fn revision(&self) -> Option<Digest> {
        let digest: Digest = self.metadata.annotations().template_digest.parse().ok()?;
        Some(digest.with(&self.template().metadata.annotations().restarted_at))
    }

    /// Records the digest of the template in `json`, the text that this was read from.
    pub fn record_digest(&mut self, json: &str) {
        let digest = Digest::of_template(json).map(|digest| digest.to_string().into());
        self.metadata.annotations.get_or_insert_default().template_digest =
            digest.unwrap_or_default();
    }
}

/// The `/scale` of a workload. Zero replicas arrives as an empty spec.
#[apply(api_object)]
pub struct Scale {
    pub spec: ScaleSpec,
}

#[apply(api_object)]
pub struct ScaleSpec {
    pub replicas: i32,
}
