//! Why no node suits a pod, and an edit after which one would.

use super::eligibility::{Eligible, Rule, taint_passes};
use super::{contradiction, growth, hints, matching, nearest_pool, spread};
use crate::checks::{Budgeted, Context, PodInfo};
use crate::cluster::NodeSet;
use crate::model::amounts::Amounts;
use crate::model::prose::{Few, capitalised, counted};
use crate::model::resources::PODS;
use crate::model::selector::{NodeSelector, Operator, Requirement};
use crate::model::taint::Taint;

pub fn describe(cx: &Context, pod: &PodInfo, eligible: &Eligible) -> String {
    let nodes = counted(cx.cluster.nodes().all().len(), "current node");
    let pools = match growth::pools(cx).count() {
        0 => String::new(),
        count => format!(" or {}", counted(count, "node pool")),
    };
    let mut why = funnel(cx, pod, eligible).unwrap_or_default();
    let mut fix = fix(cx, pod, eligible).unwrap_or_default();
    if let Ok(Some(misfit)) = nearest_pool::nearest(cx, pod) {
        why += &format!("; {}", misfit.why(cx));
        // A pod that selects no current node has the pool in mind.
        if eligible.selected.is_empty()
            && let Some(for_pool) = misfit.fix(cx, pod)
        {
            fix = format!(" {for_pool}");
        }
    }
    format!("can never be scheduled on the {nodes}{pools}: {why}.{fix}")
}

/// What each rule leaves of the nodes, for the rules that remove any.
pub fn funnel(cx: &Context, pod: &PodInfo, eligible: &Eligible) -> Option<String> {
    let mut left = cx.cluster.nodes().all().clone();
    let mut steps = Vec::new();
    for (rule, passing) in &eligible.rules {
        if !left.is_within(passing) {
            let after = left.clone() & passing;
            steps.push(step(cx, pod, *rule, &left, &after));
            left = after;
        }
    }
    (!steps.is_empty()).then(|| steps.join("; "))
}

/// The rule as its author wrote it. `removed` are the nodes that it turns down.
pub fn name(cx: &Context, pod: &PodInfo, rule: Rule, removed: &NodeSet) -> String {
    match rule {
        Rule::Label(key, value) => format!("nodeSelector {key}={value}"),
        Rule::NodeAffinity(required) => {
            format!("nodeAffinity {}", Few::of(&required.node_selector_terms).joined_by(" or "))
        }
        Rule::TopologyKey(key, field) => format!("{field} on {key}"),
        Rule::NearAndAway(near, away) => contradiction::describe_torn(near, away),
        Rule::Taints => match Few::of(untolerated(cx, pod, removed)) {
            taints if taints.is_empty() => "taints".into(),
            taints => format!("untolerated taint {}", taints.joined_by(" or ")),
        },
        Rule::Size(PODS, _) => "having no pod slots".into(),
        Rule::Size(name, wanted) => {
            format!("the request {name}={}", Amounts::to_quantity(name, wanted))
        }
    }
}

pub fn step(cx: &Context, pod: &PodInfo, rule: Rule, before: &NodeSet, after: &NodeSet) -> String {
    let name = name(cx, pod, rule, &(before.clone() - after));
    let (left, removed) = (after.len(), before.len() - after.len());
    match rule {
        Rule::Label(key, _) if left == 0 => {
            format!("{name} matches 0{}", hints::present(cx, key, before))
        }
        Rule::NodeAffinity(required) if left == 0 => {
            let culprit =
                culprit(cx, required, before).map(|(key, on)| hints::present(cx, key, &on));
            format!("{name} matches 0{}", culprit.unwrap_or_default())
        }
        Rule::Label(..) | Rule::NodeAffinity(_) => format!("{name} matches {left}"),
        Rule::TopologyKey(..) => format!("{name} rules out {removed} without that label"),
        Rule::NearAndAway(..) => format!("{name}, which rules out {removed}"),
        Rule::Size(resource, _) if left == 0 => match largest(cx, resource, before) {
            0 => format!("{name} rules out {removed} (none has any)"),
            most => format!(
                "{name} rules out {removed} (the largest has {})",
                Amounts::to_quantity(resource, most)
            ),
        },
        Rule::Taints | Rule::Size(..) => format!("{name} rules out {removed}"),
    }
}

/// The label key at which the first term runs out of nodes, with the nodes that got that far.
fn culprit<'a>(
    cx: &Context,
    required: &'a NodeSelector,
    nodes: &NodeSet,
) -> Option<(&'a str, NodeSet)> {
    let mut left = nodes.clone();
    for requirement in &required.node_selector_terms.first()?.match_expressions {
        let meeting = matching::meeting(cx, requirement).ok()?;
        if !left.overlaps(&meeting) {
            return Some((&requirement.key, left));
        }
        left &= &meeting;
    }
    None
}

fn untolerated<'a>(cx: &Context<'a>, pod: &PodInfo, nodes: &NodeSet) -> Vec<&'a Taint> {
    let on_nodes = cx.cluster.nodes().taints().filter(|(_, members)| members.overlaps(nodes));
    let mut taints: Vec<&Taint> = on_nodes.map(|(taint, _)| taint).collect();
    taints.retain(|taint| {
        !taint.is_tolerated_by(&pod.spec().tolerations) && !taint_passes(cx, taint)
    });
    taints.sort_by_key(|taint| (&taint.key, &taint.value, taint.effect as u8));
    taints
}

fn largest(cx: &Context, resource: &str, nodes: &NodeSet) -> i64 {
    let sizes = cx.cluster.nodes().sizes().filter(|(_, members)| members.overlaps(nodes));
    sizes.filter_map(|(size, _)| size.healed.get(resource)).max().unwrap_or(0)
}

enum Edit {
    Meant(String),
    Do(String),
}

/// Walks the rules, and mends each that leaves no node. So some node passes all that results.
fn fix(cx: &Context, pod: &PodInfo, eligible: &Eligible) -> Budgeted<String> {
    let mut left = cx.cluster.nodes().all().clone();
    let mut edits = Vec::new();
    for (at, (rule, passing)) in eligible.rules.iter().enumerate() {
        if left.overlaps(passing) {
            left &= passing;
            continue;
        }
        cx.spend_on_sets(eligible.rules.len())?;
        // The nodes that need no further edit are the ones to aim for.
        let easy =
            eligible.rules[at + 1..].iter().fold(left.clone(), |nodes, (_, next)| nodes & next);
        let aim = if easy.is_empty() { left.clone() } else { easy };
        left &= &mend(cx, pod, *rule, &left, &aim, &mut edits)?;
    }
    Ok(match edits.as_slice() {
        [Edit::Meant(meant)] => format!(" Did you mean {meant}?"),
        _ => {
            let edits = edits.iter().map(|edit| match edit {
                Edit::Meant(meant) => format!("use {meant}"),
                Edit::Do(action) => action.clone(),
            });
            format!(" {}.", capitalised(&edits.collect::<Vec<_>>().join(", and ")))
        }
    })
}

/// Adds an edit for `rule`, and returns the nodes that pass the rule after it.
fn mend(
    cx: &Context,
    pod: &PodInfo,
    rule: Rule,
    left: &NodeSet,
    aim: &NodeSet,
    edits: &mut Vec<Edit>,
) -> Budgeted<NodeSet> {
    let nodes = cx.cluster.nodes();
    let (edit, passing) = match rule {
        Rule::Label(key, value) => {
            let show = |r: &Requirement| format!("{}={}", r.key, Few::of(&r.values));
            match replacement(cx, &Requirement::equals(key, value), left, aim, show)? {
                Some(mended) => mended,
                None => (Edit::Do(format!("remove {key} from the nodeSelector")), left.clone()),
            }
        }
        Rule::NodeAffinity(required) => return mend_affinity(cx, required, left, aim, edits),
        Rule::TopologyKey(key, field) => match hints::similar_key(cx, key, left) {
            Some(meant) => (Edit::Meant(format!("topologyKey {meant}")), nodes.with_key(meant)),
            None if field == "podAffinity" => {
                (Edit::Do("make that podAffinity preferred".into()), left.clone())
            }
            None => {
                let mut spreads =
                    pod.spec().hard_spreads().filter(|spread| spread.topology_key == *key);
                let soft = spread::soft_spread(spreads.any(|spread| spread.min_domains.is_some()));
                (Edit::Do(format!("set {soft} for {key}")), left.clone())
            }
        },
        Rule::NearAndAway(..) => {
            (Edit::Do("make that podAntiAffinity preferred".into()), left.clone())
        }
        Rule::Taints => {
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
            (
                Edit::Do(format!("add a toleration for {}", Few::of(needed).joined_by(" and "))),
                passing,
            )
        }
        Rule::Size(resource, _) => {
            let most = largest(cx, resource, aim);
            let mut passing = nodes.none();
            let enough =
                nodes.sizes().filter(|(size, _)| size.healed.get(resource).unwrap_or(0) >= most);
            enough.for_each(|(_, members)| members.add_to(&mut passing));
            let action = match (resource, most) {
                (PODS, _) => "give a node pod slots".into(),
                (_, 0) => format!("remove the {resource} request"),
                _ => match Amounts::to_quantity(resource, most)
                    - pod.spec().overhead.amount(resource)
                {
                    own if own.is_positive() => {
                        format!("lower the pod's {resource} request to {own}")
                    }
                    _ => "use a RuntimeClass with less overhead".into(),
                },
            };
            (Edit::Do(action), passing)
        }
    };
    edits.push(edit);
    Ok(passing)
}

/// Mends the term that needs the fewest edits.
fn mend_affinity(
    cx: &Context,
    required: &NodeSelector,
    left: &NodeSet,
    aim: &NodeSet,
    edits: &mut Vec<Edit>,
) -> Budgeted<NodeSet> {
    let mut best: Option<(Vec<Edit>, NodeSet)> = None;
    for term in required.node_selector_terms.iter().take(8) {
        let (mut needed, mut passing, mut keeps_any) = (Vec::new(), left.clone(), false);
        for entry in matching::by_requirement(cx, term) {
            let (requirement, meeting) = entry?;
            if passing.overlaps(&meeting) {
                (passing, keeps_any) = (passing & &meeting, true);
                continue;
            }
            let aim = if aim.overlaps(&passing) { aim.clone() & &passing } else { passing.clone() };
            match replacement(cx, requirement, &passing, &aim, Requirement::to_string)? {
                Some((edit, meeting)) => {
                    needed.push(edit);
                    (passing, keeps_any) = (passing & &meeting, true);
                }
                None => needed.push(Edit::Do(format!("remove {requirement}"))),
            }
        }
        // A term with nothing left in it would match no node.
        if keeps_any && best.as_ref().is_none_or(|(fewest, _)| needed.len() < fewest.len()) {
            best = Some((needed, passing));
        }
    }
    let remove = || (vec![Edit::Do("remove the required nodeAffinity".into())], left.clone());
    let (needed, passing) = best.unwrap_or_else(remove);
    edits.extend(needed);
    Ok(passing)
}

/// A like requirement that some of `left` meet: a near miss, or else a value that `aim` has.
fn replacement(
    cx: &Context,
    typed: &Requirement,
    left: &NodeSet,
    aim: &NodeSet,
    show: impl Fn(&Requirement) -> String,
) -> Budgeted<Option<(Edit, NodeSet)>> {
    if typed.admits(None) {
        return Ok(None);
    }
    let is_list = typed.operator == Operator::In;
    let listed = typed.values.iter().take(8).filter(|_| is_list);
    let value =
        listed.into_iter().find_map(|value| hints::similar_value(cx, &typed.key, value, left));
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
            return Ok(Some((Edit::Meant(show(&meant)), meeting)));
        }
    }
    let other = hints::values(cx, &typed.key, aim).next().filter(|_| is_list);
    Ok(other.map(|value| {
        let edit = Edit::Do(format!("use {}", show(&Requirement::equals(&typed.key, value))));
        (edit, matching::with_label(cx, &typed.key, value))
    }))
}
