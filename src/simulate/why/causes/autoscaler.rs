//! What Karpenter or cluster-autoscaler has said of a pod. It knows more than podfit can guess.

use super::prelude::*;
use super::{Overrides, quoting};

const REFUSES: Rule = Setting::Status
    .rule("autoscaler-adds-no-node", "An autoscaler says that it adds no node for the pod");
const ADDS: Rule =
    Setting::Status.rule("node-is-coming", "An autoscaler is adding a node for the pod");

pub struct Autoscalers;

impl Family for Autoscalers {
    const RULES: &[&Rule] = &[&REFUSES, &ADDS];

    fn find(evidence: &Evidence) -> Option<Cause> {
        let event = evidence.events_of(evidence.pending?).find(|it| it.is_from_an_autoscaler())?;
        let (who, words) = (event.component(), quoting(&event.message.0));
        let cause = match event.reason.as_str() {
            "Nominated" | "TriggeredScaleUp" => Cause::new(
                &ADDS,
                format!("{who} is adding a node{words}"),
                format!("Wait. If none joins in some minutes, read the log of {who}."),
            ),
            _ => Cause::new(
                &REFUSES,
                format!("{who} adds no node for it{words}"),
                "Change the pod or the node pool in what that names.",
            ),
        };
        Some(cause.partial().overriding(Overrides::Cures))
    }
}
