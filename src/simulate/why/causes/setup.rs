//! What the kubelet has to set up before a container starts: volumes, the network and its env.

use super::prelude::*;
use super::quoting;

const MISSING: Rule = Setting::Status
    .rule("configuration-missing", "A Secret, a ConfigMap or a key that the pod needs is absent");
const FAILS: Rule = Setting::Status
    .rule("setup-fails", "The kubelet cannot set up the pod's volumes, network or container");

const CONTAINER_STATES: [&str; 4] = [
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
    "PostStartHookError",
];

/// The reason of an event, and what it calls for.
const EVENTS: [(&str, &str); 6] = [
    (
        "FailedAttachVolume",
        "See whether another node still has the volume: kubectl get volumeattachments",
    ),
    ("FailedMount", "Check the volume's source, and its driver on that node."),
    ("FailedMapVolume", "Check the volume's source, and its driver on that node."),
    ("FailedPrepareDynamicResources", "Check the device driver on that node."),
    (
        "FailedCreatePodSandBox",
        "Check that node's network plugin, its free addresses and its runtime.",
    ),
    ("NetworkNotReady", "Check that node's network plugin."),
];

pub struct Setup;

impl Family for Setup {
    const RULES: &[&Rule] = &[&MISSING, &FAILS];

    fn find(evidence: &Evidence) -> Option<Cause> {
        let pod = evidence.bound?;
        let of_container = || {
            let mut all = pod.status.all_containers().map(|it| (&it.name, &it.state.waiting));
            let (name, waiting) = all.find(|(_, it)| CONTAINER_STATES.contains(&&*it.reason))?;
            let fix = "Check its command, its env and its mounts.";
            Some((format!("container {name} is in {}", waiting.reason), &waiting.message.0, fix))
        };
        let of_pod = || {
            let has_begun =
                pod.status.all_containers().any(|it| it.state.waiting.reason.is_empty());
            EVENTS.iter().filter(|_| !has_begun).find_map(|(reason, fix)| {
                let event = evidence.events_of(pod).find(|it| it.reason == *reason)?;
                Some((
                    format!("the kubelet of {} reports {reason}", pod.spec.node_name),
                    &event.message.0,
                    *fix,
                ))
            })
        };
        let (what, message, fix) = of_container().or_else(of_pod)?;
        let (reason, namespace) = (format!("{what}{}", quoting(message)), &pod.metadata.namespace);
        let is_absent =
            |kind| message.contains(&format!("{kind} \"")) && message.contains("\" not found");
        Some(if is_absent("secret") || is_absent("configmap") {
            let fix = format!(
                "Create it in the namespace {namespace}, or correct its name. The pod then starts by itself."
            );
            Cause::new(&MISSING, reason, fix)
        } else if message.contains("couldn't find key")
            || message.contains("references non-existent")
        {
            Cause::new(&MISSING, reason, "Add that key, or correct its name.")
        } else if message.contains("runAsNonRoot") || message.contains("non-root") {
            Cause::new(
                &FAILS,
                reason,
                "Set runAsUser to a number other than 0, or drop runAsNonRoot.",
            )
        } else {
            Cause::new(&FAILS, reason, fix)
        })
    }
}
