//! A CronJob that starts no new run.

use super::prelude::*;
use super::quoting;

const WAITS: Rule = Setting::Status
    .rule("earlier-run-blocks", "A CronJob starts no new Job while a stuck one is still active");
const NO_JOBS: Rule =
    Setting::Status.rule("makes-no-jobs", "A CronJob's controller cannot make its Jobs");

pub struct CronJobs;

impl Family for CronJobs {
    const RULES: &[&Rule] = &[&WAITS, &NO_JOBS];

    fn find(Evidence { case, workload, events, .. }: &Evidence) -> Option<Cause> {
        let cron_job = workload.filter(|_| case.key.kind == Kind::CronJob)?;
        let last_run =
            cron_job.status.last_schedule_time.parse().ok().map(jiff::Timestamp::as_second);
        let Some((job, _)) = case.chain.iter().find(|(key, _)| key.kind == Kind::Job) else {
            let mut warnings = events.of(&case.key).iter().filter(|it| it.is_warning());
            let last = warnings.find(|it| it.time() > last_run && !case.has_cause())?;
            let reason =
                format!("its controller reports {}{}", last.reason, quoting(&last.message.0));
            return Some(Cause::new(
                &NO_JOBS,
                reason,
                "Mend that, and the next run starts on schedule.",
            ));
        };
        (cron_job.spec.concurrency_policy == "Forbid").then(|| {
            let Key { namespace, name, .. } = job;
            let reason = format!("with concurrencyPolicy: Forbid, no new run starts while Job {name} is active.");
            let fix = format!(
                "That Job keeps the template that it started with, so delete it: kubectl delete job {name} -n {namespace}"
            );
            let is_due = events.of(&case.key).iter().any(|it| {
                it.reason == "JobAlreadyActive" && it.time() > last_run
            });
            Cause { is_consequence: !is_due, ..Cause::new(&WAITS, reason, fix).partial() }
        })
    }
}
