//! An image that the kubelet cannot get.

use super::prelude::*;
use super::quoting;

const NOT_PULLED: Rule =
    Setting::Status.rule("image-not-pulled", "The kubelet cannot get a container's image");

const STATES: [&str; 7] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
];

/// The words of an error, and what they call for.
const FIXES: [(&[&str], &str); 7] = [
    (&["InvalidImageName"], "Correct the image's name."),
    (&["ErrImageNeverPull"], "Load the image onto the node, or change imagePullPolicy."),
    (
        &["no match for platform", "no matching manifest"],
        "Build it for that node's platform, or select nodes of its own.",
    ),
    (
        &["toomanyrequests", "Too Many Requests"],
        "Pull with an account or through a mirror, or wait for the registry's limit.",
    ),
    (
        &[
            "unauthorized",
            "Unauthorized",
            "access denied",
            "Forbidden",
            "no basic auth credentials",
        ],
        "Check its name, and that imagePullSecrets names a Secret that may pull it.",
    ),
    (&["not found", "manifest unknown"], "Correct its name or tag, or push it."),
    (
        &["no such host", "i/o timeout", "connection refused", "network is unreachable", "x509"],
        "Check the registry's name, and that the node can reach and trust it.",
    ),
];

pub struct Images;

impl Family for Images {
    const RULES: &[&Rule] = &[&NOT_PULLED];

    fn find(evidence: &Evidence) -> Option<Cause> {
        let (container, status) =
            evidence.containers().find(|(_, it)| STATES.contains(&&*it.state.waiting.reason))?;
        let (image, waiting) = (&container.image.0, &status.state.waiting);
        // While it backs off, an older kubelet has the error only in an event.
        let events = evidence.events_of(evidence.bound?).filter(|it| it.reason == "Failed");
        let messages = [&waiting.message].into_iter().chain(events.map(|it| &it.message));
        let is_error = |text: &&str| {
            let is_bare_back_off = text.starts_with("Back-off") && text.ends_with('"');
            !text.is_empty() && !text.starts_with("Error: ") && !is_bare_back_off
        };
        let error = messages.map(|it| it.0.as_str()).find(is_error).unwrap_or_default();
        let is_named = |word: &&str| error.contains(word) || waiting.reason == **word;
        let fix = FIXES.iter().find(|(words, _)| words.iter().any(is_named));
        let of_image =
            if image.is_empty() { String::new() } else { format!(" for the image {image}") };
        Some(Cause::new(
            &NOT_PULLED,
            format!(
                "container {} is in {}{of_image}{}",
                container.name,
                waiting.reason,
                quoting(error)
            ),
            fix.map_or("Check its name and tag, and the pod's imagePullSecrets.", |it| it.1),
        ))
    }
}
