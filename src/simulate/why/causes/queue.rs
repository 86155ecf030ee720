//! Pods and Jobs that something else has to let go: Kueue, a gate's owner, or another scheduler.

use super::prelude::*;
use super::quoting;
use crate::model::event::{Event, KUEUE};

const QUEUED: Rule = Setting::Status.rule("held-by-queue", "Kueue has not admitted the Job");
const GATED: Rule = Setting::Status.rule("scheduling-gate", "A scheduling gate holds the pod back");
const ELSEWHERE: Rule = Setting::Status
    .rule("other-scheduler", "The pod waits for a scheduler that podfit does not know");

pub struct Queues;

impl Family for Queues {
    const RULES: &[&Rule] = &[&QUEUED, &GATED, &ELSEWHERE];

    fn find(evidence: &Evidence) -> Option<Cause> {
        if let Some(job) = evidence.workload.filter(|it| it.is_held_by_kueue()) {
            let queue = job.metadata.kueue_queue().map_or("", Text::as_str);
            let why = said_by_kueue(evidence.events.of(&evidence.case.key).iter());
            let fix = match why {
                Some(_) => {
                    "Change the Job or its ClusterQueue so that Kueue admits it, or wait.".into()
                }
                None => format!("Check that Kueue runs, and that the LocalQueue {queue} exists."),
            };
            let why = quoting(why.unwrap_or_default());
            let reason =
                format!("it is suspended until Kueue admits it from the queue {queue}{why}");
            return Some(Cause::new(&QUEUED, reason, fix));
        }
        let pod @ Pod { spec, .. } = evidence.pending?;
        if !spec.scheduling_gates.is_empty() {
            let gates = Few::of(spec.scheduling_gates.iter().map(|gate| &gate.name));
            let why = quoting(said_by_kueue(evidence.events_of(pod)).unwrap_or_default());
            let reason =
                format!("the scheduler leaves it alone until the gate {gates} is removed{why}");
            let fix =
                "Check the controller that owns the gate, or take the gate out of the template.";
            return Some(Cause::new(&GATED, reason, fix).partial());
        }
        let (scheduler, known) = (spec.scheduler(), &evidence.cx.config.scheduler_names);
        (!known.iter().any(|name| name == scheduler)).then(|| {
            let (why, fix) = match pod.status.condition("PodScheduled") {
                Some(tried) => (
                    format!("has turned it down{}", quoting(&tried.message.0)),
                    "Read that scheduler's events.",
                ),
                None => {
                    ("has not looked at it.".into(), "Check that it runs, or remove schedulerName.")
                }
            };
            Cause::new(&ELSEWHERE, format!("the scheduler {scheduler} {why}"), fix).partial()
        })
    }
}

fn said_by_kueue<'a>(mut events: impl Iterator<Item = &'a Event>) -> Option<&'a str> {
    events.find(|it| it.component().starts_with(KUEUE)).map(|it| it.message.0.as_str())
}
