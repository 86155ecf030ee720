//! What a workload's controller reports, where nothing nearer to the root is known.

use super::prelude::*;
use super::quoting;

const REFUSED: Rule = Setting::Status
    .rule("create-refused", "The API server refuses the pods, for a reason outside podfit's rules");
const FAILED: Rule = Setting::Status.rule("job-failed", "The Job has run out of tries or of time");

pub struct Controllers;

impl Family for Controllers {
    const RULES: &[&Rule] = &[&REFUSED, &FAILED];

    fn find(Evidence { case, workload, .. }: &Evidence) -> Option<Cause> {
        if let Some(failure) = workload.and_then(|it| it.condition("Failed")) {
            let reason =
                format!("it has failed with {}{}", failure.reason, quoting(&failure.message.0));
            let fix = match failure.reason.as_str() {
                "DeadlineExceeded" => "Raise activeDeadlineSeconds, and create it anew.",
                _ => {
                    "Its pods are gone. Create it anew with restartPolicy: Never, which keeps their logs."
                }
            };
            return Some(Cause::new(&FAILED, reason, fix));
        }
        let is_refused = case.quotes.iter().any(|quote| quote.reason == "FailedCreate");
        (is_refused && case.counts.missing > 0 && !case.has_cause()).then(|| {
            Cause::new(
                &REFUSED,
                "the API server refuses its pods.",
                "Change the template, or the policy that refuses it.",
            )
        })
    }
}
