//! A custom workload, whose pod sets are judged in turn, each beside the pods of those before it.

use std::cmp::Reverse;

use super::{Change, Decision, Engine, Request};
use crate::checks::prelude::*;
use crate::cluster::Cluster;
use crate::kinds::custom::Custom;

impl Engine<'_> {
    pub(super) fn decide_custom(
        &self,
        request: &Request,
        Custom { not_judged, sets, .. }: &Custom,
    ) -> Decision {
        if let Some(why) = not_judged {
            return Decision::not_judged(why);
        }
        let parts = parts(request);
        let (mut all, mut view) = (Decision::default(), None::<Cluster>);
        for (at, (part, starts_later)) in parts.iter().enumerate() {
            let cluster = view.as_ref().filter(|_| !starts_later).unwrap_or(self.cluster);
            let engine = Engine { cluster, ..*self };
            let mut decision = if is_untraceable(part) {
                Decision::not_judged("this update leaves its pods as they are")
            } else {
                engine.decide_one(part)
            };
            if at + 1 < parts.len() && !starts_later {
                let effects = engine.effects_of_part(part);
                effects.apply(&request.namespace, view.get_or_insert_with(|| self.cluster.clone()));
            }
            if let Change::Workload { new, .. } = &part.change
                && sets.len() > 1
            {
                let name = new.pod_sets(Kind::Custom).first().map(|set| {
                    set.template_path
                        .trim_start_matches("/spec/")
                        .trim_end_matches("/template/spec/template")
                        .trim_end_matches("/template")
                        .replace('/', ".")
                });
                let shown = decision.diagnostics.iter_mut().filter(|it| !it.is_note());
                shown.for_each(|it| {
                    it.reason = format!("{}: {}", name.as_deref().unwrap_or_default(), it.reason)
                });
            }
            all.absorb(decision);
        }
        all.diagnostics.dedup();
        all.diagnostics.sort_by_key(|it| Reverse((it.denies, !it.is_note(), it.verdict)));
        all
    }
}

/// A request for each pod set, with whether it starts later. Those that seek other pods come last.
pub(super) fn parts(request: &Request) -> Vec<(Request, bool)> {
    let Change::Workload { new, old, .. } = &request.change else { return Vec::new() };
    let sets =
        |workload: &Workload| workload.custom.as_ref().map_or_else(Vec::new, |it| it.sets.clone());
    let old_sets = old.as_deref().map(sets).unwrap_or_default();
    let mut parts: Vec<_> = sets(new)
        .iter()
        .map(|set| {
            let before = old_sets.iter().find(|old| old.template_path == set.template_path);
            let old = old.as_ref().zip(before).map(|(old, set)| old.with_only(set).into());
            (new.with_only(set), old, set.starts_later)
        })
        .collect();
    parts.sort_by_key(|(new, ..)| !new.template().spec.required_affinity().is_empty());
    let request_for = |(new, old, starts_later): (Workload, _, bool)| {
        let change = Change::Workload { kind: Kind::Custom, new: new.into(), old };
        (Request { namespace: request.namespace.clone(), change, ..*request }, starts_later)
    };
    parts.into_iter().map(request_for).collect()
}

/// Whether the set is unchanged and has pods that cannot be found, and so would seem to be in its way.
fn is_untraceable(part: &Request) -> bool {
    matches!(&part.change, Change::Workload { kind, new, old: Some(old) }
        if new.revision() == old.revision()
            && new.replicas(*kind) <= old.replicas(*kind)
            && new.pod_selector().is_some_and(|selector| selector.labels.is_empty()))
}
