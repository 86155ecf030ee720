//! What is stuck now, and why. The cluster's state says what is stuck. The checks give the cause
//! for a pod that is missing or has no node, and the families of [`causes`] for all the rest.

pub mod causes;
mod checked;
mod events;
mod origin;
mod room;
mod state;

use self::causes::{Evidence, Overrides};
pub use self::events::Events;
pub use self::room::NearNode;
pub use self::state::{Counts, is_kept};
use super::Simulation;
use crate::checks::prelude::*;
use crate::config::{Config, Mode};
use crate::engine::{Decision, Diagnostic};
use crate::kinds::object::Object;
use crate::model::meta::OwnerReference;
use crate::model::prose::one_line;

/// A pod or workload, with what keeps its pods from running.
pub struct Case {
    pub key: Key,
    /// The object at the top of the chain, unless the cause is in one pod alone. Paths and patches
    /// are for this one.
    pub source: Key,
    pub counts: Counts,
    /// The objects that people would look at one after another, each with its state.
    pub chain: Vec<(Key, String)>,
    /// The pod that stands for the stuck ones.
    pub pod: Option<Key>,
    pub troubled: Vec<Key>,
    /// Whether it has no pods and lacks none, which only its template can tell to be right or wrong.
    pub is_idle: bool,
    /// Its findings are the causes. It is `fits` only if nothing is stuck.
    pub decision: Decision,
    pub nearest: Vec<NearNode>,
    pub quotes: Vec<Quote>,
    pub notes: Vec<String>,
}

/// What a condition, an event or the installed webhook says.
pub struct Quote {
    pub from: String,
    pub reason: Text,
    pub message: Text,
    pub is_from_the_webhook: bool,
}

impl Quote {
    pub fn text(&self) -> String {
        let colon = if self.reason.is_empty() || self.message.is_empty() { "" } else { ": " };
        format!("{}{colon}{}", self.reason, self.message)
    }
}

impl Case {
    pub fn is_stuck(&self) -> bool {
        self.decision.verdict != Verdict::Fits
    }

    pub fn has_cause(&self) -> bool {
        !self.decision.diagnostics.is_empty() || self.quotes.iter().any(|it| it.is_from_the_webhook)
    }

    /// Adds the latest warning about each object in the chain.
    fn quote_events(&mut self, events: &Events) {
        let own = Some(&self.key)
            .filter(|key| key.kind != Kind::Pod && (self.pod.is_none() || self.counts.missing > 0));
        for key in own.into_iter().chain(self.chain.iter().map(|(key, _)| key)) {
            let Some(event) = events.of(key).iter().find(|it| it.is_warning()) else { continue };
            let (reason, message) = (event.reason.clone(), event.message.0.clone());
            // The scheduler's event repeats its condition, and a ReplicaSet's too.
            let said = message.trim_start_matches("Error creating: ");
            if !self.quotes.iter().any(|quote| quote.message.contains(said)) {
                let from = format!("event of {} {}", key.kind, key.name);
                self.quotes.push(Quote { from, reason, message, is_from_the_webhook: false });
            }
        }
    }
}

/// Pods, and the workloads that the cluster is asked for.
pub fn kinds() -> impl Iterator<Item = Kind> {
    Kind::in_api().filter(|kind| *kind == Kind::Pod || kind.is_workload())
}

impl Config {
    /// What is stuck has a cause, whether or not the webhook is meant to speak of it.
    pub fn for_explaining(&self) -> Self {
        Self {
            // As shipped, every check is on.
            checks: Self::default().checks,
            mode: if self.mode == Mode::Off { Mode::Audit } else { self.mode },
            exceptions: Vec::new(),
            placement_skip_namespaces: Some(Vec::new()),
            reviewed_namespaces: Default::default(),
            ..self.clone()
        }
    }
}

impl Simulation<'_> {
    /// Everything that is stuck in `namespace`, or everywhere, as yet without its cause.
    pub fn stuck(&self, namespace: Option<&str>) -> Vec<Case> {
        if !self.observed.question.why {
            return Vec::new();
        }
        let families = state::Families::of(self, namespace);
        let heads = self.observed.whole.keys().filter(|key| {
            namespace.is_none_or(|only| key.namespace == only) && families.is_head(key)
        });
        let mut cases: Vec<Case> =
            heads.filter_map(|key| families.case(key, false)).filter(Case::is_stuck).collect();
        cases.sort_by(|a, b| a.key.namespace.cmp(&b.key.namespace));
        cases
    }

    /// The state of one object, as yet without its cause.
    pub fn state_of(&self, key: &Key) -> Option<Case> {
        state::Families::of(self, Some(&key.namespace)).case(key, true)
    }

    /// The state of each pod and workload that has an owner for which `is_it` holds.
    pub fn owned_by(&self, namespace: &str, is_it: impl Fn(&OwnerReference) -> bool) -> Vec<Case> {
        let families = state::Families::of(self, Some(namespace));
        let whole = &self.observed.whole;
        let is_owned = |it: &Object| it.metadata().owner_references.iter().any(&is_it);
        let keys = whole.keys().filter(|key| key.namespace == namespace);
        let owned = keys.filter(|key| whole.peek(key).is_some_and(|it| is_owned(&it)));
        owned.filter_map(|key| families.case(key, false)).collect()
    }

    /// `config` comes from [`Config::for_explaining`].
    pub fn find_cause(&self, config: &Config, events: &Events, case: &mut Case) {
        self.run_checks(config, case);
        self.read_status(events, case);
        if let Some((finding, node)) =
            case.decision.diagnostics.last_mut().zip(case.nearest.first())
            && finding.fixes.is_empty()
        {
            let cure = format!("Free {} on {}, or add a node.", node.lacking(), node.name);
            finding.fixes = Fix::one(cure, []);
        }
    }

    /// Puts the causes that the statuses and events show after the checks' proofs, and before
    /// their other findings.
    pub fn read_status(&self, events: &Events, case: &mut Case) {
        if !case.is_stuck() && !case.is_idle {
            return;
        } else if case.is_stuck() && !case.has_cause() {
            case.quote_events(events);
        }
        let cx = &self.context();
        let evidence = Evidence::new(self, cx, events, case);
        let (causes, origins) = (causes::find(&evidence), origin::notes(&evidence));
        case.notes.extend(causes.iter().filter_map(|cause| cause.note.clone()).chain(origins));
        let Some(overrides) = causes.iter().map(|cause| cause.overrides).max() else { return };

        let Decision { verdict, diagnostics, explanation, .. } = &mut case.decision;
        if overrides == Overrides::All {
            (*diagnostics, *explanation, case.nearest) = Default::default();
        } else if overrides == Overrides::Cures {
            let waiting = diagnostics.iter_mut().filter(|it| it.verdict != Verdict::Never);
            waiting.for_each(|it| it.fixes.retain(|fix| !fix.edits.is_empty()));
        }
        let is_denied = *verdict == Verdict::Never && overrides != Overrides::All;
        if diagnostics.is_empty() && !is_denied {
            *verdict = Verdict::Waits;
        }
        let in_words = causes.into_iter().map(|cause| Diagnostic {
            fixes: Fix::one(one_line(&cause.fix, 512), []),
            ..Diagnostic::new(cause.rule, Verdict::Waits, &cause.reason)
        });
        let proofs = diagnostics.iter().take_while(|it| it.verdict == Verdict::Never).count();
        diagnostics.splice(proofs..proofs, in_words);
    }
}
