//! The checks. Each is one file: its rules, the kinds that it reads, and its violations with their words.

mod edits;
mod existing_pods;
mod forecast;
mod hiding;
mod hints;
pub mod plan;
mod quota_words;
mod subject;
mod unseen;
mod update;
mod volume_words;

use self::prelude::*;
pub use self::subject::{Candidate, Scope, Subject};
pub use self::update::Update;

/// What nearly every check needs, and those that run them.
pub mod prelude {
    pub use enumset::enum_set;

    pub use super::edits::{REQUIRED_AFFINITY, REQUIRED_ANTI_AFFINITY, REQUIRED_NODES, SPREADS};
    pub use super::{Candidate, Check, Findings, SHORTFALL, Scope, Subject, Update};
    pub use crate::diagnostic::{
        Edit, Finding, Fix, NODE_KINDS, Path, Remark, Rule, Safety, Setting, Verdict, Violation,
    };
    pub use crate::kinds::deployment::RollingBounds;
    pub use crate::kinds::horizontal_pod_autoscaler::Autoscaler;
    pub use crate::kinds::limit_range::{LimitRange, LimitType};
    pub use crate::kinds::resource_quota::{self, Charge, Consumer, ResourceQuota};
    pub use crate::kinds::workload::{Runs, Workload};
    pub use crate::model::meta::ObjectMeta;
    pub use crate::model::prose::{Few, counted};
    pub use crate::schedule::prelude::*;
}

macro_rules! checks {
    ($($file:ident::$check:ident,)*) => {
        $(pub mod $file;)*

        pub const ALL: &[Entry] = &[$(Entry::of::<$file::$check>()),*];
    };
}

// Among findings of one verdict, this is the order in which they are shown.
checks! {
    invalid_pod::InvalidPod,
    class_conflict::ClassConflicts,
    non_root::NonRoot,
    pod_resources::PodResources,
    limit_range::LimitRanges,
    must_specify::MustSpecify,
    quota::Quotas,
    missing_object::MissingObject,
    pod_security::PodSecurity,
    critical_priority::CriticalPriority,
    not_judged::NotJudged,
    assigned_node::AssignedNode,
    contradiction::Contradictions,
    no_node::NoNode,
    operating_system::OperatingSystem,
    daemon_template::DaemonTemplate,
    preferences::Preferences,
    workload_quota::WorkloadQuota,
    claims::Claims,
    devices::DeviceClaims,
    one_pod_claim::OnePodClaim,
    blocked_by_pods::BlockedByPods,
    pool_limits::PoolLimits,
    replicas::Replicas,
    daemon_surge::DaemonSurge,
    rollout::Rollouts,
    scheduling::Scheduling,
    unready_pod::UnreadyPod,
    peak::Peak,
    utilization::UtilizationTargets,
    shared_volume::SharedVolume,
    disruption::Disruption,
    drain::Drains,
}

/// What the API server would refuse in a pod, however empty the quotas were.
pub const POD_POLICY: &[Entry] = &[
    Entry::of::<pod_resources::PodResources>(),
    Entry::of::<limit_range::LimitRanges>(),
    Entry::of::<must_specify::MustSpecify>(),
];

/// What another mutating webhook could mend, since it runs before the pod is validated.
pub const MENDABLE: &[&Rule] =
    &[&invalid_pod::INVALID, &class_conflict::NO_OVERHEAD, &non_root::AS_ROOT];

/// What grows with the size of a pod, and a quota limits.
pub const QUOTA_TOTALS: &[Entry] =
    &[Entry::of::<workload_quota::WorkloadQuota>(), Entry::of::<rollout::Rollouts>()];

pub const DEVICES: &[Entry] = &[Entry::of::<devices::DeviceClaims>()];

/// The problem shared by every finding that says that the nodes cannot hold all the pods.
pub const SHORTFALL: &str = "shortfall";

pub type Findings<'a> = Vec<Finding<'a>>;

pub trait Check {
    const RULES: &[&Rule];
    /// Its denials wait until these kinds are shown to be fresh.
    const READS: Kinds;
    const IS_FORECAST: bool = false;

    /// `found` is empty at first.
    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()>;
}

/// A [`Check`] as a value, so that it can be listed.
pub struct Entry {
    pub rules: &'static [&'static Rule],
    pub reads: Kinds,
    is_forecast: bool,
    run: for<'a> fn(&'a Scope, &'a Subject, &mut Findings<'a>) -> Budgeted<()>,
}

impl Entry {
    const fn of<C: Check>() -> Self {
        Self { rules: C::RULES, reads: C::READS, is_forecast: C::IS_FORECAST, run: C::run }
    }
}

pub fn run<'a>(checks: &[Entry], scope: &'a Scope, subject: &'a Subject) -> Budgeted<Findings<'a>> {
    let mut found = Findings::new();
    for check in checks {
        if check
            .rules
            .iter()
            .all(|rule| hiding::is_hidden(scope.cx, rule, check.is_forecast, &found))
        {
            continue;
        }
        let mut own = Findings::new();
        (check.run)(scope, subject, &mut own)?;
        for mut finding in own {
            debug_assert!(finding.is_forecast || check.rules.contains(&finding.rule));
            finding.rests_on =
                subject.narrow(finding.rests_on | check.reads | subject.predicted_from());
            finding.unseen = unseen::find(scope.cx, subject, &finding)?;
            found.push(finding);
        }
    }
    hiding::apply(scope.cx, &mut found);
    Ok(found)
}
