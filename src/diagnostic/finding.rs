//! A violation with its verdict, and what the engine needs to weigh it.

use super::{Rule, Setting, Verdict, Violation};
use crate::config::Action;
use crate::kinds::resource_quota::Charge;
use crate::kinds::{Kind, Kinds};
use crate::model::Text;
use crate::schedule::Context;
use crate::schedule::growth::HiddenGrowth;

/// The kinds that say which nodes there are and can be, and which devices they can have.
pub const NODE_KINDS: Kinds = enumset::enum_set!(
    Kind::Node
        | Kind::NodePool
        | Kind::ConfigMap
        | Kind::Lease
        | Kind::DeviceClass
        | Kind::EC2NodeClass
        | Kind::MachineDeployment
        | Kind::MachineSet
        | Kind::MachinePool
);

pub struct Finding<'a> {
    pub rule: &'static Rule,
    pub violation: Box<dyn Violation + 'a>,
    /// `Fits` makes it advice.
    pub verdict: Verdict,
    /// The kinds that must be fresh for it to be true. Its check's are added to them.
    pub rests_on: Kinds,
    /// The kinds that must be fresh even for a warning: what it misses may have just been made.
    pub confirms: Kinds,
    /// Whether a node of a shape not yet seen could prove it wrong.
    pub assumes_known_nodes: bool,
    /// Why such a node may appear, if it may.
    pub unseen: Option<HiddenGrowth>,
    /// Names the problem, to recognise it in the object that an update replaces.
    pub problem: Text,
    /// How bad the problem is, in a unit of its own.
    pub excess: f64,
    /// Whether the object already takes as much as it asks for.
    pub is_status_quo: bool,
    /// Whether it rests on the simulator. Then no setting makes it deny.
    pub is_forecast: bool,
    /// Whether it is about a claim that is yet to be made, and that a webhook may change.
    pub is_of_predicted_claim: bool,
    pub remarks: Vec<Remark>,
    /// The name and the reason of what keeps it from denying, though it is `Never`.
    pub waiver: Option<(&'static str, &'static str)>,
}

/// What the circumstances add to a violation's own words.
#[derive(Clone, PartialEq)]
pub enum Remark {
    Before(String),
    After(&'static str),
    /// The fix makes the replicas fit exactly, and that leaves their rollout no room.
    FixNeedsMaxUnavailable,
}

impl<'a> Finding<'a> {
    pub fn new(verdict: Verdict, rule: &'static Rule, violation: impl Violation + 'a) -> Self {
        Self {
            rule,
            violation: Box::new(violation),
            verdict,
            rests_on: Kinds::empty(),
            confirms: Kinds::empty(),
            assumes_known_nodes: false,
            unseen: None,
            problem: Text::default(),
            excess: 1.0,
            is_status_quo: false,
            is_forecast: false,
            is_of_predicted_claim: false,
            remarks: Vec::new(),
            waiver: None,
        }
    }

    pub fn never(rule: &'static Rule, violation: impl Violation + 'a) -> Self {
        Self::new(Verdict::Never, rule, violation)
    }

    pub fn waits(rule: &'static Rule, violation: impl Violation + 'a) -> Self {
        Self::new(Verdict::Waits, rule, violation)
    }

    pub fn advice(rule: &'static Rule, violation: impl Violation + 'a) -> Self {
        Self::new(Verdict::Fits, rule, violation)
    }

    pub fn on_known_nodes(self) -> Self {
        Self { assumes_known_nodes: true, ..self }
    }

    pub fn confirming(self, kind: Kind) -> Self {
        Self { confirms: kind.into(), ..self }
    }

    pub fn about(self, problem: impl Into<Text>, excess: f64) -> Self {
        Self { problem: problem.into(), excess, ..self }
    }

    pub fn amend(&mut self, verdict: Verdict, remark: Remark) {
        self.verdict = verdict;
        self.remarks.push(remark);
    }

    /// Takes over the lines of `other`, if that says the same of the same quota.
    pub fn absorb(&mut self, other: &mut Self) -> bool {
        let is_alike = (self.rule, self.verdict, self.waiver, &self.remarks)
            == (other.rule, other.verdict, other.waiver, &other.remarks);
        let quota = |lines: &[Charge]| lines.first().map(|line| line.quota.clone());
        match self.violation.quota_lines().zip(other.violation.quota_lines()) {
            Some((own, more)) if is_alike && quota(own) == quota(more) => own.append(more),
            _ => return false,
        }
        self.rests_on |= other.rests_on;
        true
    }

    pub fn is_never(&self) -> bool {
        self.verdict == Verdict::Never
    }

    pub fn setting(&self) -> Setting {
        self.rule.setting
    }

    /// Whether it counts against the object, before waivers, the mode and freshness have their say.
    pub fn is_refusal(&self, cx: &Context) -> bool {
        (self.is_never() || self.setting() == Setting::BlockedByPods)
            && self.setting().action(&cx.config.checks) == Action::Deny
            && self.unseen.is_none()
            && !self.is_forecast
    }

    pub fn refuses(&self, cx: &Context) -> bool {
        self.waiver.is_none() && self.is_refusal(cx)
    }
}
