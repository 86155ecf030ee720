//! Edits after which some node suits a pod that none does.

use itertools::Itertools;

use super::funnel::{largest, untolerated};
use crate::checks::prelude::*;
use crate::checks::{edits, hints};
use crate::diagnostic::largest_container;
use crate::model::prose::capitalised;

/// Labels with these words name a platform, a device or a pool: no other node will do instead.
const ESSENTIAL: [&str; 10] = [
    "/os",
    "/arch",
    "pool",
    "group",
    "gpu",
    "nvidia",
    "accelerator",
    "instance",
    "windows",
    "role",
];

/// What it takes to get past one filter.
#[derive(Default, PartialEq)]
struct Step {
    /// What a node would have to have, if the rule is as its author meant it.
    node_needs: Option<String>,
    /// What to do, in words and as edits. `None` if every edit would defeat the rule's purpose.
    edit: Option<(String, Vec<Edit>)>,
    /// What its author probably meant, if the rule is a slip.
    meant: Option<String>,
    keeps_purpose: bool,
}

impl Step {
    fn edit(words: impl Into<String>, edits: impl IntoIterator<Item = Edit>) -> Self {
        Self { edit: Some((words.into(), edits.into_iter().collect())), ..Self::default() }
    }

    fn meant(meant: String, edits: impl IntoIterator<Item = Edit>) -> Self {
        let step = Self::edit(format!("use {meant}"), edits);
        Self { meant: Some(meant), keeps_purpose: true, ..step }
    }

    fn unless_a_node_has(self, needs: String) -> Self {
        Self { node_needs: Some(needs), ..self }
    }

    /// Does without some required labels, unless they are what the pod is for.
    fn without<'r>(
        labels: impl IntoIterator<Item = &'r Requirement>,
        shown: String,
        remove: Edit,
    ) -> Self {
        let is_essential =
            |r: &Requirement| ESSENTIAL.iter().any(|word| r.key.to_lowercase().contains(word));
        match labels.into_iter().any(is_essential) {
            true => Self::default(),
            false => Self::edit(format!("remove {shown}"), [remove]),
        }
        .unless_a_node_has(shown)
    }
}

/// Walks the filters, and mends each that leaves no node. So some node passes all that results.
pub fn find(cx: &Context, pod: &PodInfo, eligible: &Eligible) -> Budgeted<Vec<Fix>> {
    let mut left = cx.cluster.nodes().all().clone();
    let mut steps = Vec::new();
    let healthy = left.clone() - &eligible.briefly_tainted - cx.cluster.nodes().cordoned();
    for (at, (filter, passing)) in eligible.filters.iter().enumerate() {
        if left.overlaps(passing) {
            left &= passing;
            continue;
        }
        cx.spend_on_sets(eligible.filters.len())?;
        // The nodes that need no further edit are the ones to aim for, and of those the healthy.
        let easy =
            eligible.filters[at + 1..].iter().fold(left.clone(), |nodes, (_, next)| nodes & next);
        let aim = [easy.clone() & &healthy, easy].into_iter().find(|aim| !aim.is_empty());
        let aim = aim.unwrap_or_else(|| left.clone());
        steps.extend(mend(cx, pod, *filter, &mut left, &aim)?);
    }
    steps.dedup();
    let needs: Vec<&String> = steps.iter().flat_map(|step| &step.node_needs).collect();
    let cure = format!("Add a node with {}.", Few::of(&needs).joined_by(" and "));
    let Some(edits) = steps.iter().map(|step| step.edit.as_ref()).collect::<Option<Vec<_>>>()
    else {
        return Ok(Fix::one(cure, []));
    };
    let actions = edits.iter().map(|(words, _)| words).join(", and ");
    // Later steps name later places, which removing an earlier item would move.
    let all = edits.iter().rev().flat_map(|(_, edits)| edits.iter().cloned());
    let is_safe = steps.iter().all(|step| step.keeps_purpose);
    let safety = if is_safe { Safety::Correction } else { Safety::Unsafe };
    Ok(match &steps[..] {
        _ if !needs.is_empty() => Fix::cluster_first(
            cure,
            Fix::one(format!("If the pod can do without, {actions}."), all),
        ),
        [Step { meant: Some(meant), .. }] => safety.fix(format!("Did you mean {meant}?"), all),
        _ => safety.fix(format!("{}.", capitalised(&actions)), all),
    })
}

/// Every rule that needs `key` on the node, the last first.
pub fn rules_on(pod: &PodInfo, key: &Text) -> Vec<Path> {
    let spreads = edits::places(&pod.spec().topology_spread_constraints, |s| {
        s.is_hard() && s.topology_key == *key
    });
    let terms = edits::places(pod.spec().required_affinity(), |term| term.topology_key == *key);
    let places = spreads
        .into_iter()
        .map(|at| (SPREADS, at))
        .chain(terms.into_iter().map(|at| (REQUIRED_AFFINITY, at)));
    places.map(|(list, at)| Path::in_spec(pod, list).join(at)).collect()
}

/// The steps that get past `filter`. Of the nodes that are `left`, those that pass it then stay.
fn mend(
    cx: &Context,
    pod: &PodInfo,
    filter: Filter,
    left: &mut NodeSet,
    aim: &NodeSet,
) -> Budgeted<Vec<Step>> {
    let nodes = cx.cluster.nodes();
    let step = match filter {
        Filter::Label(key, value) => {
            let (selector, typed) =
                (Path::in_spec(pod, "/nodeSelector"), Requirement::equals(key, value));
            let remove = Edit::Remove(selector.join(key));
            match near_miss(cx, &typed, left)? {
                Some((new, passing)) => {
                    *left &= &passing;
                    let set = selector.join(&new.key).set(new.values.first());
                    let edits = if new.key == *key { vec![set] } else { vec![remove, set] };
                    Step::meant(format!("{}={}", new.key, Few::of(&new.values)), edits)
                }
                None => Step::without([&typed], format!("{key}={value}"), remove),
            }
        }
        Filter::NodeAffinity(required) => return mend_affinity(cx, pod, required, left),
        Filter::TopologyKey(key, _) => {
            let rules = rules_on(pod, key).into_iter();
            match hints::similar_key(cx, key, left) {
                Some(meant) => {
                    *left &= &nodes.with_key(meant);
                    let edits = rules.map(|rule| rule.join("topologyKey").set(meant));
                    Step::meant(format!("topologyKey {meant}"), edits)
                }
                None => Step::edit(format!("remove the rules on {key}"), rules.map(Edit::Remove))
                    .unless_a_node_has(format!("the label {key}")),
            }
        }
        Filter::ConflictingTerms(_, term) => {
            let edits = edits::prefer_anti_affinity(pod, |other| other == term);
            Step::edit("make that podAntiAffinity preferred", edits)
        }
        Filter::Taints => {
            let all = untolerated(cx, pod, left);
            let on = |node| {
                all.iter().copied().filter(move |taint| nodes.taints_of(node).contains(taint))
            };
            let is_control_plane =
                |node| on(node).any(|t| t.key.starts_with("node-role.kubernetes.io/"));
            let is_full = |node| !pod.demand.fits(nodes.allocatable(node), nodes.used(node));
            let easiest = aim
                .iter()
                .take(32)
                .min_by_key(|node| (is_control_plane(*node), is_full(*node), on(*node).count()));
            let needed: Vec<&Taint> = easiest.into_iter().flat_map(on).collect();
            let others =
                nodes.taints().filter(|(taint, _)| all.contains(taint) && !needed.contains(taint));
            others.for_each(|(_, members)| members.remove_from(left));
            let words = format!("add a toleration for {}", Few::of(&needed).joined_by(" and "));
            let step = Step::edit(words, needed.iter().map(|taint| edits::tolerate(pod, taint)));
            Step { keeps_purpose: !easiest.is_some_and(is_control_plane), ..step }
        }
        Filter::Size(resource, wanted) => {
            let most = largest(cx, resource, aim);
            let smaller =
                nodes.sizes().filter(|(size, _)| size.healed.get(resource).unwrap_or(0) < most);
            smaller.for_each(|(_, members)| members.remove_from(left));
            cx.spend(aim.len())?;
            let amount = |amounts: &Amounts| amounts.get(resource).unwrap_or(0);
            let free = aim
                .iter()
                .map(|node| amount(nodes.allocatable(node)) - amount(nodes.used(node)))
                .max();
            mend_size(pod, resource, [wanted, most, free.unwrap_or(0)])
        }
    };
    Ok(vec![step])
}

/// A request is edited only if its unit is a slip, or it is close to the room that a node has.
fn mend_size(pod: &PodInfo, resource: &str, amounts: [i64; 3]) -> Step {
    let [asked, largest, free] = amounts.map(|amount| Amounts::to_quantity(resource, amount));
    let (_, own) = largest_container(pod, Side::Requests, resource);
    let meant = match resource {
        // Machines have 128 or 192 cpus, and none has 250 or 500.
        CPU if own.units() >= 100
            && own.units() % 50 == 0
            && own.millis() % 1000 == 0
            && own > largest.times(2) =>
        {
            Some(Quantity::from_millis(own.units()))
        }
        MEMORY
            if own.units() >= 256 << 30
                && own.units() % (1 << 30) == 0
                && own > largest.times(8)
                && pod.spec().total(Side::Requests).amount(CPU).units() < 16 =>
        {
            Some(Quantity::from_units(own.units() >> 10))
        }
        _ => None,
    };
    let needs =
        if resource == PODS { "pod slots".into() } else { format!("{resource}={asked} or more") };
    let trim = |to: Quantity| Some((to, edits::trim(pod, Side::Requests, resource, asked - to)?));
    match (meant, trim(free).or_else(|| trim(largest))) {
        (Some(meant), _) => {
            let edits = edits::resize(pod, Side::Requests, resource, meant);
            Step { keeps_purpose: false, ..Step::meant(format!("{resource}={meant}"), edits) }
        }
        (None, Some((lower, edits))) => {
            let total = lower - pod.spec().overhead.amount(resource);
            Step::edit(format!("lower the pod's {resource} request to {total}"), edits)
                .unless_a_node_has(needs)
        }
        (None, None) => Step::default().unless_a_node_has(needs),
    }
}

/// Mends the term that asks least of the cluster, and then least of its author.
fn mend_affinity(
    cx: &Context,
    pod: &PodInfo,
    required: &NodeSelector,
    left: &mut NodeSet,
) -> Budgeted<Vec<Step>> {
    let (path, mut options) = (Path::in_spec(pod, REQUIRED_NODES), Vec::new());
    for (place, term) in
        required.node_selector_terms.iter().enumerate().take(8).filter(|(_, term)| !term.is_empty())
    {
        let (mut needed, mut passing, mut keeps_any) = (Vec::new(), left.clone(), false);
        for (at, entry) in matching::by_requirement(cx, term).enumerate() {
            let (requirement, meeting) = entry?;
            if passing.overlaps(&meeting) {
                (passing, keeps_any) = (passing & &meeting, true);
                continue;
            }
            let field = at.checked_sub(term.match_expressions.len());
            let list = if field.is_some() { "matchFields" } else { "matchExpressions" };
            let own =
                path.join("nodeSelectorTerms").join(place).join(list).join(field.unwrap_or(at));
            needed.push(match near_miss(cx, requirement, &passing)? {
                _ if field.is_some() => Step::default().unless_a_node_has(requirement.to_string()),
                Some((new, meeting)) => {
                    (passing, keeps_any) = (passing & &meeting, true);
                    Step::meant(new.to_string(), [own.set(&new)])
                }
                None => Step::without([requirement], requirement.to_string(), Edit::Remove(own)),
            });
        }
        // A term with nothing left in it would match no node.
        if !keeps_any {
            needed = vec![Step::without(
                term.requirements(),
                term.to_string(),
                Edit::Remove(path.clone()),
            )];
        }
        options.push((needed, passing));
    }
    let cost = |needed: &[Step]| {
        (
            needed.iter().any(|step| step.edit.is_none()),
            needed.iter().flat_map(|step| &step.node_needs).count(),
            needed.len(),
        )
    };
    let cheapest = options.into_iter().min_by_key(|(needed, _)| cost(needed));
    let Some((needed, passing)) = cheapest else { return Ok(Vec::new()) };
    *left = passing;
    Ok(needed)
}

/// The requirement that `typed` is probably a slip for, with the nodes that meet it.
fn near_miss(
    cx: &Context,
    typed: &Requirement,
    left: &NodeSet,
) -> Budgeted<Option<(Requirement, NodeSet)>> {
    if typed.admits(None) {
        return Ok(None);
    }
    // `amd64` and `arm64` are two slips apart, and `v100` and `a100` one.
    let is_other_hardware = |value: &Text| {
        ["arm64", "amd64"].contains(&&**value)
            || (value.contains(|c: char| c.is_ascii_digit())
                && ESSENTIAL.iter().any(|word| typed.key.contains(word)))
    };
    let mut listed = typed
        .values
        .iter()
        .take(8)
        .filter(|value| typed.operator == Operator::In && !is_other_hardware(value));
    let by_value = listed
        .find_map(|value| hints::similar_value(cx, &typed.key, value, left))
        .map(|value| Requirement::equals(&typed.key, value));
    let by_key = || {
        Some(Requirement {
            key: hints::similar_key(cx, &typed.key, left)?.clone(),
            ..typed.clone()
        })
    };
    let Some(meant) = by_value.or_else(by_key) else { return Ok(None) };
    let meeting = matching::meeting(cx, &meant)?;
    Ok(meeting.overlaps(left).then_some((meant, meeting)))
}
