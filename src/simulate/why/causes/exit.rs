//! A container that ends by itself.

use super::prelude::*;

const EXITS: Rule =
    Setting::Status.rule("container-exits", "A container exits, or is in a crash loop");

pub struct Exits;

impl Family for Exits {
    const RULES: &[&Rule] = &[&EXITS];

    fn find(evidence: &Evidence) -> Option<Cause> {
        let is_looping =
            |status: &ContainerStatus| status.state.waiting.reason == "CrashLoopBackOff";
        let (status, end) = match evidence.failed_container() {
            Some((_, status, end)) => (status, Some(end)),
            None => (evidence.containers().find(|(_, it)| is_looping(it))?.1, None),
        };
        let meaning = end.map_or("", |end| match end.exit_code {
            _ if end.reason == "StartError" => " (it could not be started: check its command)",
            0 => " (it has done its work, and is expected to keep running)",
            126 => " (its command is not executable)",
            127 => " (its command was not found)",
            137 => " (killed)",
            139 => " (a segmentation fault)",
            143 => " (terminated)",
            _ => "",
        });
        let how =
            end.map(|end| format!(" with code {}{meaning}", end.exit_code)).unwrap_or_default();
        let state =
            if is_looping(status) { " is in CrashLoopBackOff: it exits" } else { " has exited" };
        Some(Cause::new(
            &EXITS,
            format!("container {}{state}{how}{}.", status.name, status.restarts_in_words()),
            format!("Read its last log: {}", evidence.log_command(status)),
        ))
    }
}
