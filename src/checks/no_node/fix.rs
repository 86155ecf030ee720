//! Edits after which some node suits a pod that none does.

use serde_json::json;

use super::funnel::{largest, untolerated};
use crate::checks::edits;
use crate::checks::hints;
use crate::checks::prelude::*;
use crate::cluster::NodeSet;
use crate::model::amounts::Amounts;
use crate::model::prose::capitalised;
use crate::model::resources::PODS;
use crate::model::selector::{NodeSelector, Operator, Requirement};
use crate::model::taint::Taint;
use crate::schedule::eligibility::Filter;
use crate::schedule::matching;

enum Words {
    Meant(String),
    Do(String),
}

type Step = (Words, Vec<Edit>);

fn step(words: impl Into<String>, edits: impl IntoIterator<Item = Edit>) -> Step {
    (Words::Do(words.into()), edits.into_iter().collect())
}

/// Walks the filters, and mends each that leaves no node. So some node passes all that results.
pub fn find(cx: &Context, pod: &PodInfo, eligible: &Eligible) -> Budgeted<Vec<Fix>> {
    let mut left = cx.cluster.nodes().all().clone();
    let mut steps = Vec::new();
    for (at, (filter, passing)) in eligible.filters.iter().enumerate() {
        if left.overlaps(passing) {
            left &= passing;
            continue;
        }
        cx.spend_on_sets(eligible.filters.len())?;
        // The nodes that need no further edit are the ones to aim for.
        let easy =
            eligible.filters[at + 1..].iter().fold(left.clone(), |nodes, (_, next)| nodes & next);
        let aim = if easy.is_empty() { left.clone() } else { easy };
        left &= &mend(cx, pod, *filter, &left, &aim, &mut steps)?;
    }
    let message = match steps.as_slice() {
        [(Words::Meant(meant), _)] => format!("Did you mean {meant}?"),
        _ => {
            let actions = steps.iter().map(|(words, _)| match words {
                Words::Meant(meant) => format!("use {meant}"),
                Words::Do(action) => action.clone(),
            });
            format!("{}.", capitalised(&actions.collect::<Vec<_>>().join(", and ")))
        }
    };
    // Later steps name later places, which removing an earlier item would move.
    Ok(Fix::one(message, steps.into_iter().rev().flat_map(|(_, edits)| edits)))
}

/// Every place where a rule that needs `key` on the node names it.
pub fn topology_keys(pod: &PodInfo, key: &Text) -> Vec<Path> {
    let spreads = edits::places(&pod.spec().topology_spread_constraints, |s| {
        s.is_hard() && s.topology_key == *key
    });
    let terms = edits::places(pod.spec().required_affinity(), |term| term.topology_key == *key);
    let places = spreads
        .into_iter()
        .map(|at| (SPREADS, at))
        .chain(terms.into_iter().map(|at| (REQUIRED_AFFINITY, at)));
    places.map(|(list, at)| Path::in_spec(pod, list).join(at).join("topologyKey")).collect()
}

/// Adds a step for `filter`, and returns the nodes that pass the filter after it.
fn mend(
    cx: &Context,
    pod: &PodInfo,
    filter: Filter,
    left: &NodeSet,
    aim: &NodeSet,
    steps: &mut Vec<Step>,
) -> Budgeted<NodeSet> {
    let nodes = cx.cluster.nodes();
    let (mended, passing) = match filter {
        Filter::Label(key, value) => {
            let (selector, show) = (Path::in_spec(pod, "/nodeSelector"), |r: &Requirement| {
                format!("{}={}", r.key, Few::of(&r.values))
            });
            let remove = Edit::Remove(selector.join(key));
            match replacement(cx, &Requirement::equals(key, value), left, aim, show)? {
                Some((words, new, passing)) => {
                    let set = selector.join(&new.key).set(new.values.first());
                    (
                        (
                            words,
                            (new.key != *key).then_some(remove).into_iter().chain([set]).collect(),
                        ),
                        passing,
                    )
                }
                None => {
                    (step(format!("remove {key} from the nodeSelector"), [remove]), left.clone())
                }
            }
        }
        Filter::NodeAffinity(required) => {
            return mend_affinity(
                cx,
                Path::in_spec(pod, REQUIRED_NODES),
                required,
                left,
                aim,
                steps,
            );
        }
        Filter::TopologyKey(key, field) => match hints::similar_key(cx, key, left) {
            Some(meant) => {
                let edits =
                    topology_keys(pod, key).into_iter().map(|path| path.set(meant)).collect();
                ((Words::Meant(format!("topologyKey {meant}")), edits), nodes.with_key(meant))
            }
            None if field == "podAffinity" => {
                let terms =
                    edits::places(pod.spec().required_affinity(), |term| term.topology_key == *key);
                let edits = terms
                    .into_iter()
                    .flat_map(|at| edits::prefer(Path::in_spec(pod, REQUIRED_AFFINITY), at));
                (step("make that podAffinity preferred", edits), left.clone())
            }
            None => {
                let (soft, edits) =
                    edits::soften_spreads(pod, |spread| spread.topology_key == *key);
                (step(format!("set {soft} for {key}"), edits), left.clone())
            }
        },
        Filter::ConflictingTerms(_, term) => (
            step(
                "make that podAntiAffinity preferred",
                edits::prefer_anti_affinity(pod, |other| other == term),
            ),
            left.clone(),
        ),
        Filter::Taints => {
            let all = untolerated(cx, pod, left);
            let on = |node| {
                all.iter().copied().filter(move |taint| nodes.taints_of(node).contains(taint))
            };
            let is_control_plane =
                |node| on(node).any(|t| t.key.starts_with("node-role.kubernetes.io/"));
            let easiest =
                aim.iter().take(32).min_by_key(|node| (is_control_plane(*node), on(*node).count()));
            let needed: Vec<&Taint> = easiest.into_iter().flat_map(on).collect();
            let mut passing = left.clone();
            let others =
                nodes.taints().filter(|(taint, _)| all.contains(taint) && !needed.contains(taint));
            others.for_each(|(_, members)| members.remove_from(&mut passing));
            let words = format!("add a toleration for {}", Few::of(&needed).joined_by(" and "));
            (step(words, needed.iter().map(|taint| edits::tolerate(pod, taint))), passing)
        }
        Filter::Size(resource, _) => {
            let most = largest(cx, resource, aim);
            let mut passing = nodes.none();
            let enough =
                nodes.sizes().filter(|(size, _)| size.healed.get(resource).unwrap_or(0) >= most);
            enough.for_each(|(_, members)| members.add_to(&mut passing));
            (mend_size(pod, resource, most), passing)
        }
    };
    steps.push(mended);
    Ok(passing)
}

fn mend_size(pod: &PodInfo, resource: &str, most: i64) -> Step {
    match Amounts::to_quantity(resource, most) - pod.spec().overhead.amount(resource) {
        _ if resource == PODS => step("give a node pod slots", []),
        _ if most == 0 => step(format!("remove the {resource} request"), []),
        own if own.is_positive() => {
            step(format!("lower the pod's {resource} request to {own}"), [])
        }
        _ => step("use a RuntimeClass with less overhead", []),
    }
}

/// Mends the term that needs the fewest edits.
fn mend_affinity(
    cx: &Context,
    path: Path,
    required: &NodeSelector,
    left: &NodeSet,
    aim: &NodeSet,
    steps: &mut Vec<Step>,
) -> Budgeted<NodeSet> {
    let mut best: Option<(Vec<Step>, NodeSet)> = None;
    for (place, term) in required.node_selector_terms.iter().enumerate().take(8) {
        let (mut needed, mut passing, mut keeps_any) = (Vec::new(), left.clone(), false);
        for (at, entry) in matching::by_requirement(cx, term).enumerate() {
            let (requirement, meeting) = entry?;
            if passing.overlaps(&meeting) {
                (passing, keeps_any) = (passing & &meeting, true);
                continue;
            }
            let (list, at) = at
                .checked_sub(term.match_expressions.len())
                .map_or(("matchExpressions", at), |at| ("matchFields", at));
            let path = path.join("nodeSelectorTerms").join(place).join(list).join(at);
            let aim = if aim.overlaps(&passing) { aim.clone() & &passing } else { passing.clone() };
            match replacement(cx, requirement, &passing, &aim, Requirement::to_string)? {
                Some((words, new, meeting)) => {
                    needed.push((words, vec![Edit::Set(path, json!(new))]));
                    (passing, keeps_any) = (passing & &meeting, true);
                }
                None => needed.push(step(format!("remove {requirement}"), [Edit::Remove(path)])),
            }
        }
        // A term with nothing left in it would match no node.
        if keeps_any && best.as_ref().is_none_or(|(fewest, _)| needed.len() < fewest.len()) {
            best = Some((needed, passing));
        }
    }
    let remove =
        || (vec![step("remove the required nodeAffinity", [Edit::Remove(path)])], left.clone());
    let (needed, passing) = best.unwrap_or_else(remove);
    steps.extend(needed);
    Ok(passing)
}

/// A like requirement that some of `left` meet: a near miss, or else a value that `aim` has.
fn replacement(
    cx: &Context,
    typed: &Requirement,
    left: &NodeSet,
    aim: &NodeSet,
    show: impl Fn(&Requirement) -> String,
) -> Budgeted<Option<(Words, Requirement, NodeSet)>> {
    if typed.admits(None) {
        return Ok(None);
    }
    let is_list = typed.operator == Operator::In;
    let mut listed = typed.values.iter().take(8).filter(|_| is_list);
    let value = listed.find_map(|value| hints::similar_value(cx, &typed.key, value, left));
    let by_value = value.map(|value| Requirement::equals(&typed.key, value));
    let by_key = || {
        Some(Requirement {
            key: hints::similar_key(cx, &typed.key, left)?.clone(),
            ..typed.clone()
        })
    };
    if let Some(meant) = by_value.or_else(by_key) {
        let meeting = matching::meeting(cx, &meant)?;
        if meeting.overlaps(left) {
            return Ok(Some((Words::Meant(show(&meant)), meant, meeting)));
        }
    }
    let other = hints::values(cx, &typed.key, aim).next().filter(|_| is_list);
    Ok(other.map(|value| {
        let other = Requirement::equals(&typed.key, value);
        (
            Words::Do(format!("use {}", show(&other))),
            other,
            matching::with_label(cx, &typed.key, value),
        )
    }))
}
