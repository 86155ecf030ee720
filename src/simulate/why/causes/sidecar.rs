//! A Job's pod ends only when all its containers have, and a proxy never does.

use super::prelude::*;

const OUTLIVES: Rule =
    Setting::Status.rule("sidecar-outlives-job", "A container keeps a finished Job's pod running");

pub struct Sidecars;

impl Family for Sidecars {
    const RULES: &[&Rule] = &[&OUTLIVES];

    fn find(evidence: &Evidence) -> Option<Cause> {
        let is_of_job = |pod: &&Pod| pod.metadata.controller().is_some_and(|it| it.kind == "Job");
        let statuses = &evidence.bound.filter(is_of_job)?.status.container_statuses;
        let is_done = |it: &&ContainerStatus| {
            it.state.terminated.as_ref().is_some_and(|end| end.exit_code == 0)
        };
        let done = &statuses.iter().find(is_done)?.name;
        let running = &statuses.iter().find(|it| it.is_running())?.name;
        Some(Cause::new(
            &OUTLIVES,
            format!(
                "container {done} has finished, and the Job cannot while container {running} runs."
            ),
            format!(
                "If {running} is a sidecar, make it an init container with restartPolicy: Always, or do not inject it."
            ),
        ))
    }
}
