//! Rules that no node and no neighbour could ever satisfy together.

use super::edits::{prefer, prefer_anti_affinity, remove_requirement};
use super::prelude::*;
use crate::model::value_set::ValueSet;
use crate::schedule::contradiction::Contradiction;

const NODE_RULES: Rule = Setting::Placement
    .rule("contradictory-node-rules", "No node could meet the pod's node selector and affinity");
const POD_RULES: Rule = Setting::Placement.rule(
    "contradictory-pod-rules",
    "No neighbour could meet the pod's affinity and anti-affinity",
);

pub struct Contradictions;

impl Check for Contradictions {
    const RULES: &[&Rule] = &[&NODE_RULES, &POD_RULES];
    const READS: Kinds = Kinds::empty();

    fn run<'a>(_: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        if let Some(candidate @ Candidate { pod, route: Route::Contradiction(what), .. }) =
            subject.candidate()
        {
            let (rule, field) = match what {
                Contradiction::EmptyTerms | Contradiction::NodeLabels(_) => {
                    (&NODE_RULES, REQUIRED_NODES)
                }
                _ => (&POD_RULES, REQUIRED_AFFINITY),
            };
            let mut finding = candidate.unplaceable(rule, Impossible { pod, field, what });
            // That one topology lies within the other is a fact about the nodes.
            if matches!(what, Contradiction::Terms(a, b) if a.topology_key != b.topology_key) {
                finding.rests_on = Kind::Node.into();
            }
            found.push(finding);
        }
        Ok(())
    }
}

struct Impossible<'a> {
    pod: &'a PodInfo,
    field: &'static str,
    what: &'a Contradiction<'a>,
}

impl Impossible<'_> {
    /// The requirement that no label can meet even by itself.
    fn alone(&self) -> Option<&Requirement> {
        let Contradiction::NodeLabels(clash) = self.what else { return None };
        clash.iter().find(|requirement| ValueSet::meeting([*requirement]).is_impossible())
    }
}

impl Violation for Impossible<'_> {
    fn path(&self) -> Path {
        Path::in_spec(self.pod, self.field)
    }

    fn reason(&self, _: &Context) -> String {
        const ONE_POD: &str = "one pod must match every required podAffinity term";
        let all = |clash: &[Requirement]| Few::of(clash).joined_by(" and ").to_string();
        let why = match (self.what, self.alone()) {
            (_, Some(alone)) if alone.is_comparison() => {
                format!("nodeAffinity {alone} does not compare with an integer")
            }
            (_, Some(alone)) => format!("nodeAffinity {alone} lists no value"),
            (Contradiction::EmptyTerms, _) => {
                "nodeAffinity has no term that is not empty, and an empty term matches no node"
                    .into()
            }
            (Contradiction::NodeLabels(clash), _) => {
                format!("the rules {} contradict each other", all(clash))
            }
            (Contradiction::NoSelector, _) => {
                "a required podAffinity term has no labelSelector, so it matches no pod".into()
            }
            (Contradiction::PodLabels(clash), _) => {
                format!("{ONE_POD}, and none can have {}", all(clash))
            }
            (Contradiction::NoCommonNamespace, _) => {
                format!("{ONE_POD}, and the terms have no namespace in common")
            }
            (Contradiction::Terms(affinity, anti_affinity), _) => conflict(affinity, anti_affinity),
        };
        format!("can never be scheduled on any node: {why}.")
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let terms = self.pod.spec().required_affinity();
        let keep_first = (1..terms.len()).rev().flat_map(|at| prefer(self.path(), at));
        match (self.what, self.alone()) {
            (_, Some(alone)) => {
                let mend =
                    if alone.is_comparison() { "Give it one integer value." } else { "List one." };
                [Fix::one(mend, []), Fix::one("Or remove it.", remove_requirement(self.pod, alone))]
                    .concat()
            }
            (Contradiction::EmptyTerms, _) => {
                Fix::one("Remove the required nodeAffinity.", [Edit::Remove(self.path())])
            }
            (Contradiction::NodeLabels(clash), _) => {
                let choices =
                    clash.iter().filter_map(|it| Some((it, remove_requirement(self.pod, it)?)));
                let choices = choices.take(3).zip(["Remove", "Or remove", "Or remove"]);
                choices
                    .flat_map(|((it, edit), verb)| Fix::one(format!("{verb} {it}."), [edit]))
                    .collect()
            }
            (Contradiction::NoSelector, _) => Fix::one("Add one.", []),
            (Contradiction::PodLabels(_), _) => Fix::one("Keep one of them required.", keep_first),
            (Contradiction::NoCommonNamespace, _) => {
                Fix::one("Keep one term required.", keep_first)
            }
            (Contradiction::Terms(_, term), _) => Fix::one(
                "Remove one of the two, or make it preferred.",
                prefer_anti_affinity(self.pod, |other| other == *term),
            ),
        }
    }
}

pub fn conflict(affinity: &PodAffinityTerm, anti_affinity: &PodAffinityTerm) -> String {
    let pods: String = affinity.label_selector.iter().map(LabelSelector::to_string).collect();
    format!(
        "podAffinity on {} contradicts podAntiAffinity on {} for the pods with {pods}",
        affinity.topology_key, anti_affinity.topology_key
    )
}
