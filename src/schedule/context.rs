//! What every rule is given: the cluster, the settings, the time and a budget of work.

use std::cell::Cell;

use typed_arena::Arena;

use super::prelude::*;
use crate::cluster::{Cluster, GroupId};
use crate::config::Config;

/// In steps of some ten nanoseconds. An ordinary decision takes a few thousand.
const BUDGET: usize = 5_000_000;
const FORECAST_BUDGET: usize = 10_000_000;
const ALLOWANCE: usize = 50_000;

/// The decision has used up its work budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exhausted;

pub type Budgeted<T> = Result<T, Exhausted>;

/// A small allowance of work for a whole decision, however many contexts that takes.
/// Once it is spent, the decision ends quickly and is not to be used.
pub struct Allowance(Cell<usize>);

impl Default for Allowance {
    fn default() -> Self {
        Self(Cell::new(ALLOWANCE))
    }
}

impl Allowance {
    pub fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}

pub struct Context<'a> {
    pub cluster: &'a Cluster,
    pub config: &'a Config,
    /// In Unix seconds.
    pub now: i64,
    allowance: Option<&'a Allowance>,
    left: Cell<usize>,
    left_for_forecasts: Cell<usize>,
    /// Pods that are made up on the way, and have to outlive the function that made them.
    kept: Arena<PodInfo>,
}

impl<'a> Context<'a> {
    pub fn new(cluster: &'a Cluster, config: &'a Config, now: i64) -> Self {
        let (left, left_for_forecasts) = (Cell::new(BUDGET), Cell::new(FORECAST_BUDGET));
        Self {
            cluster,
            config,
            now,
            allowance: None,
            left,
            left_for_forecasts,
            kept: Arena::with_capacity(0),
        }
    }

    /// With this budget for the proofs, and the same again for the forecasts.
    pub fn with_steps(self, steps: usize) -> Self {
        Self { left: Cell::new(steps), left_for_forecasts: Cell::new(steps), ..self }
    }

    pub fn within(self, allowance: Option<&'a Allowance>) -> Self {
        Self { allowance, ..self }
    }

    /// For a part of the work, which may take half of the steps that are left.
    pub fn half(&self) -> Self {
        Self::new(self.cluster, self.config, self.now)
            .within(self.allowance)
            .with_steps(self.steps_left() / 2)
    }

    /// Runs `work` on a budget of its own, so that running out loses a forecast and no proof.
    pub fn forecasting<T>(&self, work: impl FnOnce() -> T) -> T {
        self.left.swap(&self.left_for_forecasts);
        let result = work();
        self.left.swap(&self.left_for_forecasts);
        result
    }

    pub fn keep(&self, pod: PodInfo) -> &PodInfo {
        self.kept.alloc(pod)
    }

    pub fn steps_left(&self) -> usize {
        self.left.get()
    }

    pub fn spend(&self, steps: usize) -> Budgeted<()> {
        let allowance = self.allowance.inspect(|it| it.0.update(|left| left.saturating_sub(steps)));
        let left = self
            .left
            .get()
            .checked_sub(steps)
            .filter(|_| !allowance.is_some_and(Allowance::is_spent));
        self.left.set(left.unwrap_or(0));
        left.map(drop).ok_or(Exhausted)
    }

    /// Pays for `count` operations on whole sets of nodes.
    pub fn spend_on_sets(&self, count: usize) -> Budgeted<()> {
        self.spend(count.saturating_mul(8))
    }

    /// The groups of pods in `namespace` that `selector` matches.
    pub fn pods_matching(
        &self,
        namespace: &str,
        selector: &LabelSelector,
    ) -> Budgeted<Vec<GroupId>> {
        self.cluster.pods().matching(Some(namespace), selector, self.pay_for(selector))
    }

    pub fn pay_for(&self, selector: &LabelSelector) -> impl FnOnce(usize) -> Budgeted<()> {
        move |compared| self.spend((2 + compared) * 2 * selector.weight())
    }
}
