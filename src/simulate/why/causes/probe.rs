//! A probe that restarts a container, or keeps it from being ready.

use super::prelude::*;
use super::quoting;

const FAILS: Rule =
    Setting::Status.rule("probe-fails", "A container's startup, liveness or readiness probe fails");

pub struct Probes;

impl Family for Probes {
    const RULES: &[&Rule] = &[&FAILS];

    fn find(evidence: &Evidence) -> Option<Cause> {
        let pod = evidence.bound?;
        let said = |probe: &str| {
            let unhealthy = evidence.events_of(pod).filter(|it| it.reason == "Unhealthy");
            unhealthy.map(|it| &it.message.0).find(|it| it.starts_with(probe))
        };
        let (status, what, said) = match evidence.failed_container() {
            // The kubelet ends it by a signal, to which a well-behaved program answers with 0.
            Some((_, status, Terminated { exit_code: 0 | 2 | 137 | 143, .. })) => {
                let said = said("Liveness").or_else(|| said("Startup"))?;
                (status, "is restarted by its probe", said.as_str())
            }
            Some(_) => return None,
            None => {
                let (_, status) = evidence.containers().find(|(container, status)| {
                    let has_probe =
                        container.readiness_probe.is_some() || container.startup_probe.is_some();
                    has_probe && status.is_running() && !status.ready
                })?;
                let said = said("Readiness").or_else(|| said("Startup"));
                (status, "runs, and has not passed its probe", said.map_or("", Text::as_str))
            }
        };
        Some(Cause::new(
            &FAILS,
            format!("container {} {what}{}", status.name, quoting(said)),
            format!(
                "Check the probe's port, path and delay against the log: {}",
                evidence.log_command(status)
            ),
        ))
    }
}
