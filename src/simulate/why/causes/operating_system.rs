//! A pod that does not start on a Windows node, and never asked for one.

use super::prelude::*;
use crate::model::label_keys::OS;
use crate::simulate::why::room;

const ON_WINDOWS: Rule =
    Setting::Status.rule("landed-on-windows", "A pod that asks for no Windows node has got one");

pub struct OperatingSystem;

impl Family for OperatingSystem {
    const RULES: &[&Rule] = &[&ON_WINDOWS];

    fn find(Evidence { cx, bound, .. }: &Evidence) -> Option<Cause> {
        let (nodes, pod) = (cx.cluster.nodes(), bound.filter(|pod| pod.spec.os.name != "windows")?);
        let (container, state) = pod.status.waiting()?;
        let runs = |node, os| nodes.label(node, OS) == Some(os);
        nodes.find(&pod.spec.node_name).filter(|node| runs(*node, "windows"))?;
        room::eligible_nodes(cx, pod).ok()?.iter().find(|node| runs(*node, "linux"))?;
        let reason = format!(
            "node {} runs windows, which the pod does not ask for, and container {container} is in {state} there.",
            pod.spec.node_name
        );
        let fix = format!("If its image is for Linux, add the nodeSelector {OS}=linux.");
        Some(Cause::new(&ON_WINDOWS, reason, fix))
    }
}
