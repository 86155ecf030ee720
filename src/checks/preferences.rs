//! Rules that do not stop the pod, and do not do what their author thinks.

use super::hints;
use super::prelude::*;
use crate::schedule::filters::spread::SpreadScope;

const NO_INTEGER: Rule = Setting::Placement.rule(
    "preference-not-integer",
    "A preferred `Gt` or `Lt` has no integer, which makes the scheduler fail",
);
const UNMET: Rule = Setting::Placement
    .rule("preference-unmet", "No suitable node meets a preferred node affinity term");
const UNKNOWN_KEY: Rule = Setting::Placement.rule(
    "topology-key-unused",
    "No node has the topology key of a preference or of anti-affinity",
);
const SPREADS_NOTHING: Rule = Setting::Placement
    .rule("spread-selects-nothing", "A spread constraint's selector matches no pod");

pub struct Preferences;

impl Check for Preferences {
    const RULES: &[&Rule] = &[&NO_INTEGER, &UNMET, &UNKNOWN_KEY, &SPREADS_NOTHING];
    const READS: Kinds = enum_set!(NODE_KINDS | Kind::Pod);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some(Candidate { pod, route, .. }) = subject.candidate() else { return Ok(()) };
        let Some(eligible) = route.eligible() else { return Ok(()) };
        let (cx, spec) = (scope.cx, pod.spec());
        let mut add = |verdict, rule, what| {
            found.push(Finding::new(verdict, rule, Ineffective { pod, what }))
        };
        // Where nodes come and go, a preference that none meets today is no mistake.
        let is_fixed = std::cell::LazyCell::new(|| !eligible.may_grow(cx));
        for (at, term) in
            spec.affinity.node_affinity.preferred.iter().map(|p| &p.preference).enumerate()
        {
            let broken = term.requirements().find(|r| r.is_comparison() && r.range().is_none());
            if let Some(broken) = broken.filter(|_| eligible.nodes.len() > 1) {
                add(Verdict::Waits, &NO_INTEGER, What::NoInteger(at, broken));
            } else if *is_fixed
                && !matching::any_of(cx, std::slice::from_ref(term))?.overlaps(&eligible.nodes)
            {
                add(Verdict::Fits, &UNMET, What::Unmet(at, term));
            }
        }
        let preferred = spec
            .affinity
            .pod_affinity
            .preferred
            .iter()
            .chain(&spec.affinity.pod_anti_affinity.preferred);
        let keys = preferred.map(|p| ("a preferred pod term", &p.pod_affinity_term.topology_key));
        let keys = keys.chain(
            spec.required_anti_affinity()
                .iter()
                .map(|term| ("podAntiAffinity", &term.topology_key)),
        );
        let soft = spec.topology_spread_constraints.iter().filter(|spread| !spread.is_hard());
        for (field, key) in keys.chain(soft.map(|s| (&SPREADS[1..], &s.topology_key))) {
            if cx.cluster.nodes().topology(key).is_none() && *is_fixed {
                add(Verdict::Fits, &UNKNOWN_KEY, What::UnknownKey(field, key));
            }
        }
        for (at, spread) in spec.topology_spread_constraints.iter().enumerate() {
            let counts = |selector: &LabelSelector| {
                Ok(selector.matches(pod.labels())
                    || !SpreadScope::of(cx, pod, eligible, spread)?.selected.is_empty())
            };
            if spread.counted().map(counts).transpose()? != Some(true) {
                add(Verdict::Fits, &SPREADS_NOTHING, What::SpreadsNothing(at, spread));
            }
        }
        Ok(())
    }
}

/// A number is the rule's place in its list.
#[derive(Clone, Copy)]
enum What<'a> {
    NoInteger(usize, &'a Requirement),
    Unmet(usize, &'a NodeSelectorTerm),
    UnknownKey(&'static str, &'a Text),
    SpreadsNothing(usize, &'a Spread),
}

struct Ineffective<'a> {
    pod: &'a PodInfo,
    what: What<'a>,
}

impl Violation for Ineffective<'_> {
    fn path(&self) -> Path {
        let in_spec = |pointer: &str| Path::in_spec(self.pod, pointer);
        match self.what {
            What::NoInteger(at, _) | What::Unmet(at, _) => {
                in_spec(&REQUIRED_NODES.replace("required", "preferred")).join(at)
            }
            What::UnknownKey(field, _) => {
                in_spec(if SPREADS.ends_with(field) { SPREADS } else { "/affinity" })
            }
            What::SpreadsNothing(at, _) => in_spec(SPREADS).join(at).join("labelSelector"),
        }
    }

    fn reason(&self, _: &Context) -> String {
        match self.what {
            What::NoInteger(_, broken) => format!(
                "the preferred nodeAffinity {broken} does not compare with an integer, so the \
                 scheduler fails whenever several nodes fit."
            ),
            What::Unmet(_, term) => {
                format!("the preferred nodeAffinity {term} matches no node that the pod can use.")
            }
            What::UnknownKey(field, key) => {
                format!("{field} on {key} has no effect: no node has that label.")
            }
            What::SpreadsNothing(_, spread) => {
                let why = if spread.counted().is_none() {
                    "is missing or empty"
                } else {
                    "matches neither this pod nor any other"
                };
                format!(
                    "topologySpreadConstraints on {} spreads nothing: its labelSelector {why}.",
                    spread.topology_key
                )
            }
        }
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        let nodes = cx.cluster.nodes();
        let meant_key = |key| {
            hints::similar_key(cx, key, nodes.all())
                .filter(|_| nodes.topology(key).is_none())
                .map(Text::to_string)
        };
        let meant = match self.what {
            What::NoInteger(..) => return Fix::one("Give it one integer value.", []),
            What::SpreadsNothing(..) => {
                let mut own = self.pod.labels().clone();
                own.retain(|_, value| value != label_keys::UNCHOSEN);
                return Safety::Addition.fix(
                    "Select the pod's own labels.",
                    [self.path().set(LabelSelector { match_labels: own, ..Default::default() })],
                );
            }
            What::UnknownKey(_, key) => meant_key(key),
            What::Unmet(_, term) => {
                term.match_expressions.iter().find_map(|Requirement { key, values, .. }| {
                    let absent = values.iter().find(|value| nodes.with_label(key, value).is_none());
                    let value =
                        absent.and_then(|typed| hints::similar_value(cx, key, typed, nodes.all()));
                    value.map(|value| format!("{key}={value}")).or_else(|| meant_key(key))
                })
            }
        };
        meant.map(|meant| Fix::one(format!("Did you mean {meant}?"), [])).unwrap_or_default()
    }
}
