//! Pods that a kubelet refuses or evicts. Their controller makes the next at once, so they pile up.

use super::prelude::*;
use super::quoting;

const REFUSED: Rule =
    Setting::Status.rule("kubelet-refuses", "A kubelet has refused or evicted the pod");

pub struct KubeletRefusals;

impl Family for KubeletRefusals {
    const RULES: &[&Rule] = &[&REFUSED];

    fn find(Evidence { pods, .. }: &Evidence) -> Option<Cause> {
        let is_by_kubelet = |pod: &&&Pod| {
            pod.status.phase == "Failed" && !matches!(&*pod.status.reason, "" | "DeadlineExceeded")
        };
        let Pod { metadata, spec, status } =
            pods.iter().filter(is_by_kubelet).max_by_key(|pod| pod.metadata.created())?;
        // Such a pod stays for good, so it may be from a reboot of long ago.
        let has_got_further = |pod: &&Pod| {
            !pod.status.is_finished()
                && pod.status.all_containers().next().is_some()
                && pod.metadata.created() > metadata.created()
        };
        if pods.iter().any(has_got_further) {
            return None;
        }
        let (node, why) = (&spec.node_name, status.reason.as_str());
        let fix = match why {
            "SysctlForbidden" => {
                "Remove that sysctl, or run it where the kubelet has it in allowedUnsafeSysctls."
            }
            "PodOSNotSupported" | "PodOSSelectorNodeLabelDoesNotMatch" => {
                "Give it a nodeSelector on kubernetes.io/os that agrees with os.name."
            }
            "NodeAffinity" => {
                "Make its selector agree with the labels that this kubelet knows, or remove nodeName."
            }
            "Evicted" => "Raise its request or limit of what ran short, or make it use less.",
            "Terminated" | "NodeShutdown" => "The node was shut down, so run it again.",
            _ if why.starts_with("OutOf") => {
                "Make room on that node. With a nodeName, remove it, so that the scheduler finds room."
            }
            _ => "Read that kubelet's log, or keep the pod off the node.",
        };
        let verb = if matches!(why, "Evicted" | "Terminated") { "ended" } else { "refused" };
        let reason =
            format!("the kubelet of {node} has {verb} it with {why}{}", quoting(&status.message.0));
        let count = pods.iter().filter(|pod| pod.status.reason == why).count();
        let note = (count > 1).then(|| {
            format!(
                "It has left {count} failed pods. Once it is mended, this deletes all in the namespace: \
                 kubectl delete pods -n {} --field-selector status.phase=Failed",
                metadata.namespace
            )
        });
        Some(Cause { note, ..Cause::new(&REFUSED, reason, fix) })
    }
}
