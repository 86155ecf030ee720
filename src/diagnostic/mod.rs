//! What a check has to say, as data: a verdict, a rule, a place in the manifest and fixes.

mod finding;
mod fix;

pub use self::finding::{Finding, NODE_KINDS, Remark};
pub use self::fix::{CheckedPatch, Edit, Fix, Path, Safety, largest_container};
use crate::config::{Action, Checks};
use crate::kinds::resource_quota::Charge;
use crate::schedule::Context;

/// One way in which an object breaks a rule, with its numbers.
///
/// Looking for hints and trying fixes costs more than finding the violation, so the words are made
/// only if they are shown.
pub trait Violation {
    fn path(&self) -> Path;

    /// One sentence.
    fn reason(&self, cx: &Context) -> String;

    fn reason_beside_other_refusals(&self, cx: &Context) -> String {
        self.reason(cx)
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        Vec::new()
    }

    /// The lines of one quota that it is about. Those of like findings are added, to say it once.
    fn quota_lines(&mut self) -> Option<&mut Vec<Charge>> {
        None
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    /// Programs match on it, so it never changes.
    pub name: &'static str,
    pub setting: Setting,
    pub summary: &'static str,
}

impl Setting {
    pub const fn rule(self, name: &'static str, summary: &'static str) -> Rule {
        Rule { name, setting: self, summary }
    }
}

/// From best to worst. A decision's verdict is the worst of its findings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    #[default]
    Fits,
    Waits,
    Unknown,
    Never,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fits => "fits",
            Self::Waits => "waits",
            Self::Unknown => "unknown",
            Self::Never => "never",
        }
    }
}

/// A group of rules that the configuration can turn down together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    LimitRange,
    Quota,
    Placement,
    Replicas,
    Rollout,
    BlockedByPods,
    /// About the review itself: what could not be read, or is not fresh.
    Review,
    /// What `podfit why` reads from a status or an event. The webhook never says it.
    Status,
}

impl Setting {
    /// The key under `checks` in the configuration.
    pub fn name(self) -> &'static str {
        match self {
            Self::LimitRange => "limitRange",
            Self::Quota => "quota",
            Self::Placement => "placement",
            Self::Replicas => "replicas",
            Self::Rollout => "rollout",
            Self::BlockedByPods => "blockedByPods",
            Self::Review => "review",
            Self::Status => "status",
        }
    }

    pub fn action(self, checks: &Checks) -> Action {
        match self {
            Self::LimitRange => checks.limit_range,
            Self::Quota => checks.quota,
            Self::Placement => checks.placement,
            Self::Replicas => checks.replicas,
            Self::Rollout => checks.rollout,
            Self::BlockedByPods => checks.blocked_by_pods,
            Self::Review | Self::Status => Action::Warn,
        }
    }
}
