//! The settings, checked and complete.

mod exception;
mod file;
mod passive_webhooks;
mod workload_kind;

use derive_more::FromStr;

pub use self::exception::Exception;
pub use self::workload_kind::{Factor, PodSetPointers, Pointer, WorkloadKind};
use crate::model::footprint::Qos;
use crate::model::prelude::*;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "file::Settings")]
pub struct Config {
    pub mode: Mode,
    pub checks: Checks,
    pub defaults: Vec<DefaultsRule>,
    pub tolerations: QosTolerations,
    pub scheduler_names: Vec<Text>,
    pub passing_taints: Vec<Text>,
    pub ignored_resources: Vec<Text>,
    /// `None` leaves it to what the cluster shows.
    pub other_nodes_may_appear: Option<bool>,
    pub node_pools: Vec<Pool>,
    pub workload_kinds: Vec<WorkloadKind>,
    pub autoscaler_namespaces: Vec<Text>,
    pub exceptions: Vec<Exception>,
    /// `None` allows every namespace.
    pub placement_skip_namespaces: Option<Vec<Text>>,
    /// Beyond the shipped ones. See [`Self::is_passive_webhook`].
    pub passive_webhooks: Vec<Text>,
    pub events: bool,
    /// Those that the API server sends to the webhook. `check --installed` sets it, and no file does.
    pub reviewed_namespaces: LabelSelector,
}

impl Config {
    /// The user's description of a kind comes before the shipped one.
    pub fn workload_kind(&self, group: &str, kind: &str) -> Option<&WorkloadKind> {
        let mut all = self.workload_kinds.iter().chain(WorkloadKind::shipped());
        all.find(|described| described.kind.eq_ignore_ascii_case(kind) && described.group == group)
    }

    /// Whether `podfit.io/placement: skip` counts in this namespace.
    pub fn allows_skip(&self, namespace: &Text) -> bool {
        self.placement_skip_namespaces.as_ref().is_none_or(|allowed| allowed.contains(namespace))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, FromStr)]
#[serde(try_from = "file::Word")]
#[from_str(rename_all = "lowercase")]
pub enum Mode {
    Enforce,
    /// Mutates, and sends denials as warnings.
    Warn,
    /// Changes nothing, and says what `Enforce` would have done.
    Audit,
    Off,
}

/// What a check does with a problem that it finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, FromStr)]
#[serde(try_from = "file::Word")]
#[from_str(rename_all = "lowercase")]
pub enum Action {
    Deny,
    Warn,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checks {
    pub limit_range: Action,
    pub quota: Action,
    pub placement: Action,
    pub replicas: Action,
    pub rollout: Action,
    pub blocked_by_pods: Action,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "file::Rule")]
pub struct DefaultsRule {
    pub namespace_selector: LabelSelector,
    pub pod_selector: LabelSelector,
    /// Empty for every container.
    pub container_names: Vec<Text>,
    pub requests: Resources,
    pub limits: Resources,
    pub inject_limits: InjectLimits,
    pub when_full: WhenFull,
}

/// What becomes of a default request that would make a pod wait, preempt or enter a quota.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WhenFull {
    #[default]
    LeaveOut,
    Keep,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum InjectLimits {
    /// Only where a quota or LimitRange would refuse the pod without one.
    #[default]
    WhenRequired,
    Always,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QosTolerations {
    pub namespace_selector: LabelSelector,
    pub guaranteed: Vec<Toleration>,
    pub burstable: Vec<Toleration>,
    pub best_effort: Vec<Toleration>,
}

impl QosTolerations {
    pub fn of(&self, qos: Qos) -> &[Toleration] {
        match qos {
            Qos::Guaranteed => &self.guaranteed,
            Qos::Burstable => &self.burstable,
            Qos::BestEffort => &self.best_effort,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Toleration> {
        self.guaranteed.iter().chain(&self.burstable).chain(&self.best_effort)
    }
}

impl Default for Config {
    fn default() -> Self {
        file::Settings::default().into()
    }
}
