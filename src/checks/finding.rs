//! What a rule has to say.

use crate::config::{Action, Checks};
use crate::kinds::{Kind, Kinds};
use crate::model::Text;

/// From best to worst. A decision's verdict is the worst of its findings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    LimitRange,
    Quota,
    Placement,
    Replicas,
    Rollout,
    BlockedByPods,
    /// About the review itself: what could not be read, or is not fresh.
    Review,
}

impl Check {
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
            Self::Review => Action::Warn,
        }
    }
}

/// The kinds that say which nodes there are and can be.
const NODE_KINDS: Kinds = Kinds::of(&[Kind::Node, Kind::NodePool, Kind::ConfigMap, Kind::Lease]);

pub struct Finding<'a> {
    pub check: Check,
    /// `Fits` makes it advice.
    pub verdict: Verdict,
    /// The kinds that must be fresh for it to be true.
    pub rests_on: Kinds,
    /// Whether a node of a shape not yet seen could prove it wrong.
    pub assumes_known_nodes: bool,
    /// Names the problem, to recognise it in the object that an update replaces.
    pub problem: Text,
    /// How bad the problem is, in a unit of its own.
    pub excess: f64,
    /// Why it does not deny, though it is `Never`.
    pub waiver: Option<&'static str>,
    /// Searching for hints and checking fixes costs more than the finding, and most are not shown.
    describe: Box<dyn Fn() -> String + 'a>,
}

impl<'a> Finding<'a> {
    pub fn new(check: Check, verdict: Verdict, describe: impl Fn() -> String + 'a) -> Self {
        Self {
            check,
            verdict,
            rests_on: Kinds::NONE,
            assumes_known_nodes: false,
            problem: Text::default(),
            excess: 1.0,
            waiver: None,
            describe: Box::new(describe),
        }
    }

    pub fn never(check: Check, describe: impl Fn() -> String + 'a) -> Self {
        Self::new(check, Verdict::Never, describe)
    }

    pub fn waits(check: Check, describe: impl Fn() -> String + 'a) -> Self {
        Self::new(check, Verdict::Waits, describe)
    }

    pub fn unknown(check: Check, describe: impl Fn() -> String + 'a) -> Self {
        Self::new(check, Verdict::Unknown, describe)
    }

    pub fn advice(check: Check, describe: impl Fn() -> String + 'a) -> Self {
        Self::new(check, Verdict::Fits, describe)
    }

    pub fn resting_on(self, kinds: impl Into<Kinds>) -> Self {
        Self { rests_on: self.rests_on | kinds, ..self }
    }

    pub fn on_known_nodes(self) -> Self {
        Self { assumes_known_nodes: true, ..self.resting_on(NODE_KINDS) }
    }

    pub fn about(self, problem: impl Into<Text>, excess: f64) -> Self {
        Self { problem: problem.into(), excess, ..self }
    }

    pub fn with_verdict(self, verdict: Verdict) -> Self {
        Self { verdict, ..self }
    }

    /// The same finding, with its message passed through `reword`.
    pub fn reworded(self, reword: impl Fn(String) -> String + 'a) -> Self {
        let describe = self.describe;
        Self { describe: Box::new(move || reword(describe())), ..self }
    }

    pub fn is_never(&self) -> bool {
        self.verdict == Verdict::Never
    }

    pub fn message(&self) -> String {
        (self.describe)()
    }
}
