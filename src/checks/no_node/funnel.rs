//! Words for what each filter leaves of the nodes.

use itertools::Itertools;

use crate::checks::hints;
use crate::checks::prelude::*;
use crate::kinds::runtime_class::RuntimeClass;

/// What each rule leaves of the nodes, for the rules that remove any.
pub fn describe(cx: &Context, pod: &PodInfo, eligible: &Eligible) -> Option<String> {
    let mut steps =
        eligible.funnel(cx).map(|(rule, before, after)| step(cx, pod, rule, &before, &after));
    Some(steps.join("; ")).filter(|words| !words.is_empty())
}

/// The rule as its author wrote it. `removed` are the nodes that it turns down.
pub fn name(cx: &Context, pod: &PodInfo, rule: Filter, removed: &NodeSet) -> String {
    let class_name = &pod.spec().runtime_class_name;
    let class = cx.cluster.get::<RuntimeClass>("", class_name);
    match rule {
        Filter::Label(key, value) => {
            let is_its_own = |it: &&RuntimeClass| it.scheduling.node_selector.contains(key);
            let source =
                class.filter(is_its_own).map(|_| format!(" (from RuntimeClass {class_name})"));
            format!("nodeSelector {key}={value}{}", source.unwrap_or_default())
        }
        Filter::NodeAffinity(required) => {
            format!("nodeAffinity {}", Few::of(&required.node_selector_terms).joined_by(" or "))
        }
        Filter::TopologyKey(key, field) => format!("{field} on {key}"),
        Filter::ConflictingTerms(affinity, anti_affinity) => {
            crate::checks::contradiction::conflict(affinity, anti_affinity)
        }
        Filter::Taints => match Few::of(untolerated(cx, pod, removed)) {
            taints if taints.is_empty() => "taints".into(),
            taints => format!("untolerated taint {}", taints.joined_by(" or ")),
        },
        Filter::Size(PODS, _) => "having no pod slots".into(),
        Filter::Size(name, wanted) => {
            let overhead = class.and_then(|class| class.overhead.pod_fixed.get(name));
            let share = overhead.map(|it| format!(" (with {it} for RuntimeClass {class_name})"));
            let wanted = Amounts::to_quantity(name, wanted);
            format!("the request {name}={wanted}{}", share.unwrap_or_default())
        }
    }
}

fn step(cx: &Context, pod: &PodInfo, rule: Filter, before: &NodeSet, after: &NodeSet) -> String {
    let name = name(cx, pod, rule, &(before.clone() - after));
    let (left, removed) = (after.len(), before.len() - after.len());
    match rule {
        Filter::Label(key, _) if left == 0 => {
            format!("{name} matches 0{}", hints::present(cx, key, before))
        }
        Filter::NodeAffinity(required) if left == 0 => {
            let culprit =
                culprit(cx, required, before).map(|(key, on)| hints::present(cx, key, &on));
            format!("{name} matches 0{}", culprit.unwrap_or_default())
        }
        Filter::Label(..) | Filter::NodeAffinity(_) => format!("{name} matches {left}"),
        Filter::TopologyKey(..) => format!("{name} rules out {removed} without that label"),
        Filter::ConflictingTerms(..) => format!("{name}, which rules out {removed}"),
        Filter::Size(resource, _) if left == 0 => match largest(cx, resource, before) {
            0 => format!("{name} rules out {removed} (none has any)"),
            most => format!(
                "{name} rules out {removed} (the largest has {})",
                Amounts::to_quantity(resource, most)
            ),
        },
        Filter::Taints | Filter::Size(..) => format!("{name} rules out {removed}"),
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

pub fn untolerated<'a>(cx: &Context<'a>, pod: &PodInfo, nodes: &NodeSet) -> Vec<&'a Taint> {
    let on_nodes = cx.cluster.nodes().taints().filter(|(_, members)| members.overlaps(nodes));
    let mut taints: Vec<&Taint> = on_nodes.map(|(taint, _)| taint).collect();
    taints.retain(|taint| {
        !taint.is_tolerated_by(&pod.spec().tolerations) && !taint_passes(cx, taint)
    });
    taints.sort_by_key(|taint| (&taint.key, &taint.value, taint.effect as u8));
    taints
}

pub fn largest(cx: &Context, resource: &str, nodes: &NodeSet) -> i64 {
    let sizes = cx.cluster.nodes().sizes().filter(|(_, members)| members.overlaps(nodes));
    sizes.filter_map(|(size, _)| size.healed.get(resource)).max().unwrap_or(0)
}
