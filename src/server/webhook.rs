//! Answering one review: decide, confirm what a denial rests on, log and count.

use std::panic::{AssertUnwindSafe, catch_unwind};

use itertools::Itertools;
use parking_lot::RwLockReadGuard;
use tokio::task::block_in_place;
use tokio::time::timeout_at;
use tracing::Instrument;

use super::deadline::Deadline;
use super::events::Regarding;
use super::prelude::*;
use super::review::{NotAReview, Review, Unreadable};
use crate::cluster::{Cluster, Key};
use crate::config::Mode;
use crate::engine::Engine;
use crate::kinds::Kinds;
use crate::mutate::Mutation;
use crate::report::admission::Response;
use crate::schedule::{Allowance, Exhausted};

/// Parsing more than this takes long enough to hold up the other reviews on a thread.
const HEAVY: usize = 64 << 10;
const FAILED: &str = "podfit failed. Please report this.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Webhook {
    Mutate,
    Validate,
}

impl Webhook {
    pub const ALL: [Self; 2] = [Self::Mutate, Self::Validate];

    pub fn plain_path(self) -> &'static str {
        match self {
            Self::Mutate => "/mutate",
            Self::Validate => "/validate",
        }
    }
}

/// One review on its way through the server.
struct Call<'a> {
    server: &'a Server,
    review: &'a Review<'a>,
    namespace: Text,
    bytes: usize,
    deadline: Deadline,
}

fn parse<T>(bytes: usize, parse: impl FnOnce() -> T) -> T {
    if bytes > HEAVY { block_in_place(parse) } else { parse() }
}

fn shown(text: &str) -> String {
    one_line(text, 253)
}

impl Server {
    pub(super) async fn answer(
        &self,
        webhook: Webhook,
        body: &[u8],
        deadline: Deadline,
    ) -> Result<Vec<u8>, NotAReview> {
        let review = &parse(body.len(), || Review::read(body))?;
        let call = Call {
            server: self,
            review,
            namespace: parse(body.len(), || review.namespace()),
            bytes: body.len(),
            deadline,
        };
        let span = tracing::debug_span!(
            "review",
            ?webhook,
            uid = shown(&review.uid),
            namespace = shown(&call.namespace)
        );
        Ok(call.answer(webhook).instrument(span).await)
    }
}

impl Call<'_> {
    async fn answer(&self, webhook: Webhook) -> Vec<u8> {
        let (Self { review, server: Server { metrics, .. }, .. }, mut mutation) =
            (self, Mutation::default());
        let decision = match (self.mode().await, webhook) {
            (Mode::Off, _) => Ok(Decision::exempt()),
            (mode, Webhook::Mutate) => self.mutate(mode, &mut mutation).await,
            (_, Webhook::Validate) => self.validate().await,
        };
        let decision = decision.unwrap_or_else(|unreadable| {
            tracing::warn!(
                uid = shown(&review.uid),
                namespace = shown(&self.namespace),
                "admitted an object that cannot be read"
            );
            Decision::unknown(&unreadable.to_string())
        });
        let outcome = if !mutation.patch.is_empty() {
            "patched"
        } else if decision.is_denied() {
            "denied"
        } else {
            "allowed"
        };
        metrics.count_review(webhook, review.kind(), &decision, outcome);
        self.log(&decision);
        if let Some(events) = &self.server.events
            && !decision.diagnostics.is_empty()
            && !review.dry_run
            && self.server.settings.current().events
        {
            events.record(&decision, || self.regarding());
        }
        match webhook {
            Webhook::Mutate => Response::mutated(&review.uid, &mutation.patch, &decision).to_json(),
            Webhook::Validate => Response::validated(&review.uid, &decision).to_json(),
        }
    }

    /// The object, or the workload that it is a pod of. A CronJob speaks for all its Jobs.
    fn regarding(&self) -> Option<Regarding> {
        let regarding = parse(self.bytes, || self.review.regarding())?;
        let job = Some(&regarding).filter(|it| it.kind == "Job");
        let cron_job =
            job.and_then(|it| self.cluster().cron_job_of(&it.namespace, &it.name).map(Text::from));
        Some(match cron_job {
            Some(name) => {
                Regarding { kind: "CronJob".into(), name, uid: Text::default(), ..regarding }
            }
            None => regarding,
        })
    }

    /// For the log, since a controller's pod has no name until it is stored.
    fn workload(&self) -> Option<String> {
        let regarding =
            self.regarding().filter(|it| it.kind != "Pod" || it.name != self.review.name)?;
        (self.review.kind() == Some(Kind::Pod))
            .then(|| shown(&format!("{}/{}", regarding.kind, regarding.name)))
    }

    /// It does not wait for a writer that is itself waiting for a costly decision to end.
    fn cluster(&self) -> RwLockReadGuard<'_, Cluster> {
        self.server.cluster.read_recursive()
    }

    /// For work that is sure to be cheap. `None` if it panics: that is a bug, and must not become
    /// a cluster's outage.
    fn with_engine<T>(&self, doubted: Kinds, work: impl FnOnce(Engine) -> T) -> Option<T> {
        self.on(&self.cluster(), doubted, work)
    }

    fn on<T>(
        &self,
        cluster: &Cluster,
        doubted: Kinds,
        work: impl FnOnce(Engine) -> T,
    ) -> Option<T> {
        let config = self.server.settings.current();
        catch_unwind(AssertUnwindSafe(|| work(Engine { doubted, ..Engine::new(cluster, &config) })))
            .ok()
    }

    /// Work that proves costly starts again when its turn comes, on a thread that others do not
    /// wait for. If its turn does not come in time, `when_busy` is the answer.
    async fn in_turn<T>(
        &self,
        doubted: Kinds,
        work: impl Fn(Engine) -> T,
        when_busy: impl FnOnce() -> T,
    ) -> Option<T> {
        let is_large = self.bytes > HEAVY;
        let quick = (!is_large).then(|| {
            let allowance = Allowance::default();
            let done =
                self.with_engine(doubted, |it| work(Engine { allowance: Some(&allowance), ..it }));
            (!allowance.is_spent()).then_some(done)
        });
        if let Some(done) = quick.flatten() {
            return done;
        }
        match timeout_at(self.deadline.latest, self.server.costly_turns.acquire()).await {
            Ok(_turn) => block_in_place(|| self.on(&self.server.cluster.read(), doubted, work)),
            Err(_) => Some(when_busy()),
        }
    }

    /// Those of `kinds` that could not be shown to be fresh. A snapshot is always fresh.
    async fn unconfirmed(&self, kinds: Kinds) -> Kinds {
        let Some(live) = &self.server.live else { return Kinds::empty() };
        kinds - live.confirm(kinds, &self.namespace, self.deadline.for_confirmation()).await
    }

    async fn mode(&self) -> Mode {
        // A namespace made a moment ago may set its own mode, and bring policies with it.
        let is_seen = self.cluster().holds(&Key::new(Kind::Namespace, "", &self.namespace));
        if !is_seen && self.server.live.as_ref().is_some_and(|live| live.has_synced()) {
            self.unconfirmed(Kind::Namespace | Kind::LimitRange | Kind::ResourceQuota).await;
        }
        self.with_engine(Kinds::empty(), |engine| engine.mode(&self.namespace)).unwrap_or(Mode::Off)
    }

    /// Sets `mutation`, and returns any warning.
    async fn mutate(&self, mode: Mode, mutation: &mut Mutation) -> Result<Decision, Unreadable> {
        let Self { review, namespace, server, .. } = self;
        let made = if let Some(pod) = parse(self.bytes, || review.new_pod())? {
            let is_in_doubt = self.with_engine(Kinds::empty(), |engine| {
                engine.limit_range_would_default(namespace, &pod)
            });
            let doubted = if is_in_doubt == Some(true) {
                self.unconfirmed(Kind::LimitRange.into()).await
            } else {
                Kinds::empty()
            };
            let is_created = server.live.is_some() && !review.dry_run && mode != Mode::Audit;
            let assumed = is_created.then_some(&server.assumed);
            let mutate = |engine: Engine| Engine { assumed, ..engine }.mutate(namespace, &pod);
            self.in_turn(doubted, mutate, || Err(Exhausted)).await
        } else if let Some([new, old]) = parse(self.bytes, || review.updated_pod())? {
            self.with_engine(Kinds::empty(), |engine| {
                engine.restore(namespace, &new, &old, review.is_resize())
            })
        } else {
            return Ok(Decision::default());
        };
        let too_much = "the pod needs more work than one decision may take.";
        let made = match made.ok_or(FAILED).and_then(|made| made.or(Err(too_much))) {
            Ok(made) => made,
            Err(why) => return Ok(Decision::unknown(&format!("no defaults were added: {why}"))),
        };
        server.metrics.count_left_out(&made.left_out);
        if mode == Mode::Audit && review.operation == "CREATE" && !made.patch.is_empty() {
            let left_out = made.left_out.iter().map(ToString::to_string);
            let changes = made.added.iter().map(ToString::to_string).chain(left_out).join(", ");
            let changes = one_line(&changes, 1024);
            server.metrics.count_withheld("mutate");
            tracing::info!(
                uid = shown(&review.uid),
                namespace = shown(namespace),
                name = shown(&review.name),
                workload = self.workload(),
                changes,
                "would mutate"
            );
            return Ok(Decision::audited(&format!("in audit mode, so not adding: {changes}.")));
        }
        *mutation = made;
        mutation.fit_annotation(parse(self.bytes, || review.annotation_bytes()));
        Ok(Decision::default())
    }

    /// Decides again after each confirmation, until the decision needs nothing that was not asked.
    async fn validate(&self) -> Result<Decision, Unreadable> {
        let Some(request) =
            parse(self.bytes, || self.review.request(&self.server.settings.current()))?
        else {
            return Ok(Decision::default());
        };
        let busy = || Decision::unknown("not checked: podfit is busy with other costly reviews.");
        let decide = async |doubted| {
            let decided = self.in_turn(doubted, |engine| engine.decide(&request), busy).await;
            decided.unwrap_or_else(|| Decision::unknown(&format!("not checked: {FAILED}")))
        };
        let mut decision = decide(Kinds::empty()).await;
        if self.server.live.is_none() {
            return Ok(decision);
        }
        let (was_denied, mut asked, mut doubted) =
            (decision.is_denied(), Kinds::empty(), Kinds::empty());
        while let needed = decision.needs_fresh - asked
            && !needed.is_empty()
        {
            (asked, doubted) = (asked | needed, doubted | self.unconfirmed(needed).await);
            decision = decide(doubted).await;
        }
        if was_denied {
            self.server.metrics.count_confirmation(match decision.is_denied() {
                true => "confirmed",
                false if doubted.is_empty() => "overturned",
                false => "failed",
            });
        }
        Ok(decision)
    }

    /// One line for a denial, or for what would be one under `enforce`. It holds nothing else of the object.
    fn log(&self, decision: &Decision) {
        let mut refusals =
            decision.diagnostics.iter().filter(|it| it.denies || it.would_deny).peekable();
        let (Some(rule), review) = (refusals.peek().map(|first| first.rule), self.review) else {
            return;
        };
        if !decision.is_denied() {
            self.server.metrics.count_withheld("deny");
        }
        tracing::info!(
            uid = shown(&review.uid),
            kind = review.kind().map(Kind::name),
            namespace = shown(&self.namespace),
            name = shown(&review.name),
            workload = self.workload(),
            operation = shown(&review.operation),
            user = shown(&review.user_info.username),
            dry_run = review.dry_run,
            check = rule.setting.name(),
            rule = rule.name,
            reason = refusals.map(Diagnostic::message).collect::<Vec<_>>().join(" "),
            "{}",
            if decision.is_denied() { "denied" } else { "would deny" }
        );
    }
}
