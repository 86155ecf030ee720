//! A pod that names its node, or is bound by hand, meets only the kubelet's checks.

use crate::schedule::prelude::*;

/// Why a kubelet would always refuse a pod.
pub enum KubeletRejection<'a> {
    Label { key: &'a Text, wanted: &'a Text, has: Option<&'a str> },
    NodeAffinity,
    Os { wanted: &'a Text, has: &'a str },
    Taint(&'a Taint),
    Size { resource: Text, wanted: i64, has: i64 },
}

pub fn rejections<'a>(
    cx: &Context<'a>,
    pod: &'a PodInfo,
    node: NodeId,
) -> Budgeted<Vec<KubeletRejection<'a>>> {
    let (nodes, spec, mut all) = (cx.cluster.nodes(), pod.spec(), Vec::new());
    for (key, wanted) in spec.node_selector.iter() {
        let has = nodes.label(node, key);
        all.extend((has != Some(wanted)).then_some(KubeletRejection::Label { key, wanted, has }));
    }
    if let Some(required) = spec.required_nodes()
        && !matching::any_of(cx, &required.node_selector_terms)?.contains(node)
    {
        all.push(KubeletRejection::NodeAffinity);
    }
    let wanted = &spec.os.name;
    let other_os =
        nodes.label(node, label_keys::OS).filter(|has| !wanted.is_empty() && has != wanted);
    all.extend(other_os.map(|has| KubeletRejection::Os { wanted, has }));
    let lasting = evicting_taints(cx, pod, node).filter(|taint| !taint_passes(cx, taint));
    all.extend(lasting.map(KubeletRejection::Taint));
    let (demand, size) = demand_and_size(cx, pod, node);
    for (name, wanted) in demand.iter() {
        let has = size.get(name).unwrap_or(0);
        all.extend((wanted > has).then(|| KubeletRejection::Size {
            resource: name.into(),
            wanted,
            has,
        }));
    }
    Ok(all)
}

/// A kubelet ignores `NoSchedule`.
pub fn evicting_taints<'a>(
    cx: &Context<'a>,
    pod: &'a PodInfo,
    node: NodeId,
) -> impl Iterator<Item = &'a Taint> + use<'a> {
    let taints = cx.cluster.nodes().taints_of(node).iter();
    taints
        .filter(|it| it.effect == Effect::NoExecute && !it.is_tolerated_by(&pod.spec().tolerations))
}

/// How many such pods the node could ever hold.
pub fn max_pods(cx: &Context, pod: &PodInfo, node: NodeId) -> u64 {
    let (demand, size) = demand_and_size(cx, pod, node);
    if pod.spec().host_ports().next().is_some() { 1 } else { demand.copies(size, &Amounts::NONE) }
}

/// The part of the pod's demand that the node limits, and the node's size at its best.
fn demand_and_size<'a>(cx: &Context<'a>, pod: &PodInfo, node: NodeId) -> (Amounts, &'a Amounts) {
    let size = cx.cluster.nodes().size(node);
    let demand = pod.demand.known_to_kubelet(&size.allocatable);
    (binding_demand(cx, &demand, size, starting_nodes(cx).contains(node)), &size.healed)
}
