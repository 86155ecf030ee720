//! Answering one review: decide, confirm what a denial rests on, log and count.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio::time::Instant;

use super::Server;
use super::metrics::{Confirmation, Outcome};
use crate::admission::response::Response;
use crate::admission::review::{NotAReview, Review, Unreadable};
use crate::admission::{Decision, Judge, Request};
use crate::checks::Budgeted;
use crate::config::Mode;
use crate::kinds::{Kind, Kinds};
use crate::model::Text;
use crate::model::pod::Pod;
use crate::model::prose::one_line;
use crate::mutate::Mutation;

/// Parsing more than this takes long enough to hold up the other reviews on a thread.
const HEAVY: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Webhook {
    Mutate,
    Validate,
}

fn parse<T>(body: &[u8], parse: impl FnOnce() -> T) -> T {
    if body.len() > HEAVY { tokio::task::block_in_place(parse) } else { parse() }
}

impl Server {
    pub(super) async fn answer(
        &self,
        webhook: Webhook,
        body: &[u8],
        deadline: Instant,
    ) -> Result<Vec<u8>, NotAReview> {
        let review = parse(body, || Review::read(body))?;
        let namespace = parse(body, || review.namespace());
        let (mode, knows_namespace) = self
            .with_judge(Kinds::NONE, |j| (j.mode(&namespace), j.knows_namespace(&namespace)))
            .unwrap_or((Mode::Off, true));
        // A namespace made a moment ago may set its own mode, and bring policies with it.
        let is_unseen =
            !knows_namespace && self.live.as_ref().is_some_and(|live| live.has_synced());
        if let Some(live) = self.live.as_ref().filter(|_| is_unseen) {
            live.confirm(
                Kinds::of(&[Kind::Namespace, Kind::LimitRange, Kind::ResourceQuota]),
                &namespace,
                deadline,
            )
            .await;
        }

        let mut mutation = Mutation::default();
        let decision = match webhook {
            _ if mode == Mode::Off && !is_unseen => Ok(Decision::exempt()),
            Webhook::Mutate => {
                self.mutate(&review, body, &namespace, deadline).await.map(|made| match made {
                    Ok(made) => {
                        mutation = made;
                        Decision::default()
                    }
                    Err(why) => Decision::unknown(&format!("no defaults were added: {why}")),
                })
            }
            Webhook::Validate => match parse(body, || review.request()) {
                Ok(Some(request)) => Ok(self.decide_freshly(&request, deadline).await),
                other => other.map(|_| Decision::default()),
            },
        };
        let mut decision = decision.unwrap_or_else(|unreadable| {
            let (uid, namespace) = (one_line(&review.uid, 253), one_line(&namespace, 253));
            tracing::warn!(uid, namespace, "admitted an object that cannot be read");
            Decision::unknown(&unreadable.to_string())
        });

        self.metrics.count_left_out(&mutation.left_out);
        let mode = self.with_judge(Kinds::NONE, |judge| judge.mode(&namespace)).unwrap_or(mode);
        if mode == Mode::Audit && review.operation == "CREATE" && !mutation.patch.is_empty() {
            mutation.patch.0.clear();
            let (added, left_out) = (
                mutation.added.iter().map(ToString::to_string),
                mutation.left_out.iter().map(ToString::to_string),
            );
            let changes = one_line(&added.chain(left_out).collect::<Vec<_>>().join(", "), 1024);
            self.metrics.count_withheld("mutate");
            let (uid, namespace) = (one_line(&review.uid, 253), one_line(&namespace, 253));
            tracing::info!(
                uid,
                namespace,
                name = one_line(&review.name, 253),
                changes,
                "would mutate"
            );
            decision = Decision::advice(&format!("in audit mode, so not adding: {changes}."));
        } else if !mutation.patch.is_empty() {
            mutation.fit_annotation(parse(body, || review.annotation_bytes()));
        }
        if decision.notes.iter().any(|note| note.would_deny) && !decision.is_denied() {
            self.metrics.count_withheld("deny");
        }
        let patch = mutation.patch;
        let outcome = match webhook {
            Webhook::Mutate if !patch.is_empty() => Outcome::Patched,
            _ if decision.is_denied() => Outcome::Denied,
            _ => Outcome::Allowed,
        };
        self.metrics.count_review(webhook, review.kind(), &decision, outcome);
        log(&review, &namespace, &decision);
        Ok(match webhook {
            Webhook::Mutate => Response::mutated(&review.uid, &patch, &decision).to_json(),
            Webhook::Validate => Response::validated(&review.uid, &decision).to_json(),
        })
    }

    /// `None` if `work` panics. That is a bug, and must not become a cluster's outage.
    fn with_judge<T>(&self, doubted: Kinds, work: impl FnOnce(Judge) -> T) -> Option<T> {
        let (config, cluster) = (self.settings.current(), self.cluster.read());
        catch_unwind(AssertUnwindSafe(|| work(Judge { doubted, ..Judge::new(&cluster, &config) })))
            .ok()
    }

    /// The inner error says why a pod that could be read gets nothing.
    async fn mutate(
        &self,
        review: &Review<'_>,
        body: &[u8],
        namespace: &Text,
        deadline: Instant,
    ) -> Result<Result<Mutation, &'static str>, Unreadable> {
        let made = if let Some(pod) = parse(body, || review.new_pod())? {
            self.mutate_freshly(namespace, &pod, review.dry_run, deadline).await
        } else if let Some([new, old]) = parse(body, || review.updated_pod())? {
            self.with_judge(Kinds::NONE, |judge| {
                judge.restore(namespace, &new, &old, review.is_resize())
            })
        } else {
            Some(Ok(Mutation::default()))
        };
        let made = made.ok_or("podfit failed. Please report this.");
        Ok(made
            .and_then(|made| made.or(Err("the pod needs more work than one decision may take."))))
    }

    async fn mutate_freshly(
        &self,
        namespace: &Text,
        pod: &Pod,
        is_dry_run: bool,
        deadline: Instant,
    ) -> Option<Budgeted<Mutation>> {
        let mut doubted = Kinds::NONE;
        if let Some(live) = &self.live
            && self.with_judge(doubted, |judge| judge.limit_range_would_default(namespace, pod))
                == Some(true)
        {
            let ranges = Kinds::from(Kind::LimitRange);
            doubted = ranges - live.confirm(ranges, namespace, deadline).await;
        }
        let reserves = self.live.is_some() && !is_dry_run;
        self.with_judge(doubted, |judge| Judge { reserves, ..judge }.mutate(namespace, pod))
    }

    /// Decides again after each confirmation, until the decision needs nothing that was not asked.
    async fn decide_freshly(&self, request: &Request, deadline: Instant) -> Decision {
        let decide = |doubted| {
            let decided = self.with_judge(doubted, |judge| judge.decide(request));
            decided.unwrap_or_else(|| {
                Decision::unknown("not checked: podfit failed. Please report this.")
            })
        };
        let mut decision = decide(Kinds::NONE);
        let Some(live) = &self.live else { return decision };
        let was_denied = decision.is_denied();
        let (mut asked, mut doubted) = (Kinds::NONE, Kinds::NONE);
        while !(decision.needs_fresh - asked).is_empty() {
            let needed = decision.needs_fresh - asked;
            doubted = doubted | (needed - live.confirm(needed, &request.namespace, deadline).await);
            asked = asked | needed;
            decision = decide(doubted);
        }
        if was_denied {
            self.metrics.count_confirmation(match decision.is_denied() {
                true => Confirmation::Confirmed,
                false if doubted.is_empty() => Confirmation::Overturned,
                false => Confirmation::Failed,
            });
        }
        decision
    }
}

/// One line for a denial, or for what would be one under `enforce`.
/// It holds nothing else of the object.
fn log(review: &Review, namespace: &Text, decision: &Decision) {
    let mut refusals =
        decision.notes.iter().filter(|note| note.denies || note.would_deny).peekable();
    let Some(check) = refusals.peek().map(|note| note.check.name()) else { return };
    let text = |text: &str| one_line(text, 253);
    tracing::info!(
        uid = text(&review.uid),
        kind = review.kind().map(Kind::name),
        namespace = text(namespace),
        name = text(&review.name),
        operation = text(&review.operation),
        user = text(&review.user_info.username),
        dry_run = review.dry_run,
        check,
        reason = refusals.map(|note| note.message.as_str()).collect::<Vec<_>>().join(" "),
        "{}",
        if decision.is_denied() { "denied" } else { "would deny" }
    );
}
