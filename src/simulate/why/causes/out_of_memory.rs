//! A container that the kernel has killed for its memory.

use super::prelude::*;

const KILLED: Rule =
    Setting::Status.rule("out-of-memory", "A container was killed for using too much memory");

pub struct OutOfMemory;

impl Family for OutOfMemory {
    const RULES: &[&Rule] = &[&KILLED];

    fn find(evidence: &Evidence) -> Option<Cause> {
        let (container, status, _) =
            evidence.failed_container().filter(|(.., end)| end.reason == "OOMKilled")?;
        let spec = &evidence.bound?.spec;
        // During a resize, the limit in force is the status's.
        let own = status.resources.iter().chain(&container.resources);
        let limit = own.chain(&spec.resources).find_map(|it| it.limits.get(MEMORY));
        let (name, restarts) = (&container.name, status.restarts_in_words());
        Some(match limit {
            Some(limit) => Cause::new(
                &KILLED,
                format!("container {name} was OOMKilled at its memory limit of {limit}{restarts}."),
                "Raise that limit, or make it use less.",
            ),
            None => Cause::new(
                &KILLED,
                format!(
                    "container {name} has no limit, and was OOMKilled as node {} ran out of memory{restarts}.",
                    spec.node_name
                ),
                "Request the memory that it uses, so that it gets a node with that much.",
            ),
        })
    }
}
