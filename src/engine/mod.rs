//! From an object to a decision. `serve` and `check` both come through [`Engine::decide`].

mod conclude;
mod custom;
mod decision;
mod doubt;
mod effects;
mod exceptions;
pub mod explain;
pub mod growth_words;
mod guard;
mod headroom;
mod mutation;
mod other_mutators;
mod part;
mod predict;
mod request;
mod restart;
#[cfg(test)]
mod tests;
mod waivers;

use self::conclude::Conclusion;
pub use self::conclude::WAYS_TO_SKIP;
pub use self::decision::{AUDIT, Decision, Diagnostic};
pub use self::exceptions::check_exception;
pub use self::explain::NodeList;
pub use self::guard::Edit;
pub use self::headroom::Headroom;
use self::part::Part;
pub use self::request::{Change, Request, Sender};
pub use self::restart::Restart;
use crate::checks::prelude::*;
use crate::cluster::Cluster;
use crate::config::{Config, Mode};
use crate::mutate::AssumedPods;
use crate::schedule::{Allowance, Exhausted};

/// The state that a decision is made in.
#[derive(Clone, Copy)]
pub struct Engine<'a> {
    pub cluster: &'a Cluster,
    pub config: &'a Config,
    /// In Unix seconds.
    pub now: i64,
    /// Kinds that a live read has just failed to confirm.
    pub doubted: Kinds,
    /// Only in a live server, and not for a pod that will not be created with its patch.
    pub assumed: Option<&'a AssumedPods>,
    /// For a first try, which must be quick.
    pub allowance: Option<&'a Allowance>,
    /// Whether to work out the figures behind the verdict, which looks at every node.
    pub explain: bool,
    pub node_list: NodeList,
    /// Whether the object already runs: its quota is paid, and no old problem is waived.
    pub is_running: bool,
    /// Whether the question is about a change to the nodes.
    pub is_what_if: bool,
    /// Whether to take every mode but `off` for `enforce`.
    pub is_enforcing: bool,
    /// Whether the reader may learn of other namespaces' objects. A webhook's caller may not.
    pub may_name_other_namespaces: bool,
}

impl<'a> Engine<'a> {
    pub fn new(cluster: &'a Cluster, config: &'a Config) -> Self {
        let now = jiff::Timestamp::now().as_second();
        Self {
            cluster,
            config,
            now,
            doubted: Kinds::empty(),
            assumed: None,
            allowance: None,
            explain: false,
            node_list: NodeList::All,
            is_running: false,
            is_what_if: false,
            is_enforcing: false,
            may_name_other_namespaces: false,
        }
    }

    pub fn decide(&self, request: &Request) -> Decision {
        match &request.change {
            Change::Workload { new, .. }
                if let Some(custom) = &new.custom
                    && self.mode(&request.namespace) != Mode::Off =>
            {
                self.decide_custom(request, custom)
            }
            Change::Edit(edit) => self.guard(edit),
            _ => self.decide_one(request),
        }
    }

    fn decide_one(&self, request: &Request) -> Decision {
        let decided = self.in_namespace(&request.namespace, |scope, mode| match mode {
            Mode::Off => Ok(Decision::exempt()),
            Mode::Audit => self.judge_for_audit(scope, request),
            Mode::Enforce | Mode::Warn => self.judge(scope, mode, request),
        });
        let mut decision = decided.unwrap_or_else(|Exhausted| {
            Decision::unknown("not checked: the object needs more work than one decision may take.")
        });
        self.apply_exceptions(request, &mut decision);
        decision
    }

    /// Predict, check, waive, conclude.
    fn judge(&self, scope: &Scope, mode: Mode, request: &Request) -> Budgeted<Decision> {
        let change = match part::resolve(scope, &request.change) {
            Ok(change) => change,
            Err(unseen) => return Ok(unseen),
        };
        let mut conclusion = Conclusion::new(scope, mode, self.doubted);
        for part in Part::predict(scope, &change)? {
            let subjects = part.subjects(scope)?;
            let larger = subjects.first().and_then(|it| doubt::with_sidecars(scope, it));
            let Some((subject, mut findings)) = doubt::check_each(scope, &subjects)? else {
                continue;
            };
            waivers::apply(scope, request.sender, &change, &part, subject, &mut findings)?;
            doubt::allow_for_other_pods(scope, &part, subject, &mut findings)?;
            if let Some(larger) = &larger {
                doubt::allow_for_sidecars(scope, larger, &mut findings)?;
            }
            conclusion.add(subject, findings);
            if self.explain {
                conclusion.explain(|| explain::figures(scope, &part, subject, self.node_list));
            }
        }
        Ok(conclusion.decision())
    }

    /// In audit mode pods get no defaults, and `enforce` would not deny what those would cure.
    fn judge_for_audit(&self, scope: &Scope, request: &Request) -> Budgeted<Decision> {
        let mut decision = self.judge(scope, Mode::Audit, request)?;
        if decision.would_deny() {
            let change = match request.change.clone() {
                Change::Pod(pod) => Change::PodManifest(pod),
                other => other,
            };
            let scope = Scope { is_mutated: true, ..*scope };
            let request = Request { change, ..request.clone() };
            let mutated = Self { explain: false, ..*self }.judge(&scope, Mode::Audit, &request)?;
            decision.diagnostics.iter_mut().for_each(|it| it.would_deny &= mutated.would_deny());
        }
        Ok(decision)
    }

    /// A label that names no mode is ignored.
    pub fn mode(&self, namespace: &Text) -> Mode {
        let namespace = self.cluster.namespace(namespace);
        if !self.config.reviewed_namespaces.matches(&namespace.labels) {
            return Mode::Off;
        }
        let own = namespace.labels.get(label_keys::MODE).and_then(|name| name.parse().ok());
        match own.unwrap_or(self.config.mode) {
            Mode::Warn | Mode::Audit if self.is_enforcing => Mode::Enforce,
            mode => mode,
        }
    }

    fn in_namespace<T>(&self, name: &Text, work: impl FnOnce(&Scope, Mode) -> T) -> T {
        let (cx, mode) = (
            &Context::new(self.cluster, self.config, self.now).within(self.allowance),
            self.mode(name),
        );
        let namespace = &self.cluster.namespace(name);
        let ranges = &self.cluster.all::<LimitRange>(name).collect::<Vec<_>>();
        let quotas = &self.cluster.all::<ResourceQuota>(name).collect::<Vec<_>>();
        work(
            &Scope {
                cx,
                namespace,
                ranges,
                quotas,
                is_mutated: mode != Mode::Audit,
                is_running: self.is_running,
                is_what_if: self.is_what_if,
                may_name_other_namespaces: self.may_name_other_namespaces,
            },
            mode,
        )
    }
}
