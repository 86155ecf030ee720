//! Counts that are not `replicas`: an autoscaler's maximum, and all the ranks of an Indexed Job.

use super::forecast::{Forecaster, Warning};
use super::plan::Plan;
use super::prelude::*;
use super::replicas::reason;
use super::scheduling::reasons;
use super::workload_quota;
use crate::schedule::filters::UnschedulableReason::Volume;
use crate::schedule::forecast::Stall;
use crate::schedule::proof::Bound;

const MAXIMUM: Rule = Setting::Replicas
    .rule("autoscaler-maximum", "The nodes or a quota cannot hold an autoscaler's maximum");
const INDEXED: Rule =
    Setting::Replicas.rule("indexed-job-partial", "An Indexed Job's pods cannot all run at once");

pub const RULES: &[&Rule] = &[&MAXIMUM, &INDEXED];

pub struct Peak;

impl Forecaster for Peak {
    const RULES: &[&Rule] = RULES;
    const READS: Kinds = enum_set!(
        NODE_KINDS | Kind::ResourceQuota | Kind::HorizontalPodAutoscaler | Kind::ScaledObject
    );

    fn forecast<'a>(scope: &'a Scope, subject: &'a Subject) -> Budgeted<Vec<Warning<'a>>> {
        let Some((candidate, update, applied)) = subject.scaled() else { return Ok(Vec::new()) };
        let (autoscaler, wanted) = match applied.or(update.autoscaler) {
            Some(autoscaler) => (Some(autoscaler), autoscaler.max),
            None if update.new.is_indexed() && !update.new.is_suspended() => {
                (None, update.set.count)
            }
            None => return Ok(Vec::new()),
        };
        if wanted <= if applied.is_some() { 0 } else { update.replicas() } {
            return Ok(Vec::new());
        }
        let Some((most, ceiling)) =
            ceiling(scope, candidate, update, wanted, autoscaler.is_none())?
        else {
            return Ok(Vec::new());
        };
        let assumes_known_nodes = matches!(ceiling, Ceiling::Nodes(..));
        let (pod, is_applied) = (candidate.pod, applied.is_some());
        let is_what_if = scope.is_what_if;
        let beyond =
            Beyond { pod, update, autoscaler, is_applied, is_what_if, wanted, most, ceiling };
        let warning = if autoscaler.is_some() {
            Warning::advice(&MAXIMUM, beyond)
        } else {
            Warning::waits(&INDEXED, beyond)
        };
        Ok(vec![if assumes_known_nodes { warning.on_known_nodes() } else { warning }])
    }
}

enum Ceiling<'a> {
    Nodes(&'a Eligible<'a>, Bound<'a>),
    Quota(Charge),
    /// The nodes could hold them, and other pods or a lack of volumes are in the way.
    Today(Rejections<'a>),
}

/// What keeps `wanted` pods from running together, and how many it allows.
fn ceiling<'a>(
    scope @ Scope { cx, .. }: &'a Scope,
    candidate @ Candidate { pod, route, .. }: &'a Candidate,
    update: &Update,
    wanted: u64,
    counts_others: bool,
) -> Budgeted<Option<(u64, Ceiling<'a>)>> {
    let mut ceilings = Vec::new();
    for total in workload_quota::totals(scope, update, pod, wanted)? {
        let room = if counts_others { total.charge.left() } else { total.charge.hard };
        if total.charge.asked > room {
            ceilings.push((room.holds(total.per_replica), Ceiling::Quota(total.charge)));
        }
    }
    if let Some(eligible) = route.eligible() {
        let bound = update.max_replicas(cx, pod, eligible)?;
        // Other pods come and go before an autoscaler gets there, but volumes stay as they are.
        let has_volumes =
            !pod.spec().volumes.is_empty() || !update.new.spec.volume_claim_templates.is_empty();
        let is_played = if counts_others { update.old.is_none() } else { has_volumes };
        if bound.pods < wanted {
            ceilings.push((bound.pods, Ceiling::Nodes(eligible, bound)));
        } else if is_played
            && !eligible.may_grow(cx)
            && !candidate.is_sure_to_run(cx, wanted)?
            && let Some(outcome) =
                Plan::new(cx, candidate, wanted)?.map(|mut it| it.run()).transpose()?
            && let Some(Stall::Unschedulable(_, rejections)) = outcome.stall
            && (counts_others || rejections.reasons().all(|it| matches!(it, Volume(_))))
        {
            ceilings.push((outcome.scheduled, Ceiling::Today(rejections)));
        }
    }
    Ok(ceilings.into_iter().min_by_key(|(most, _)| *most))
}

struct Beyond<'a> {
    pod: &'a PodInfo,
    update: &'a Update<'a>,
    autoscaler: Option<&'a Autoscaler>,
    /// Whether the autoscaler is the object that is judged.
    is_applied: bool,
    is_what_if: bool,
    wanted: u64,
    most: u64,
    ceiling: Ceiling<'a>,
}

impl Violation for Beyond<'_> {
    fn path(&self) -> Path {
        match self.autoscaler.filter(|_| self.is_applied) {
            Some(autoscaler) => Path::new("/spec").join(autoscaler.max_field),
            None => self.update.count_path(),
        }
    }

    fn reason(&self, cx: &Context) -> String {
        let Self { wanted, most, .. } = self;
        let why = match &self.ceiling {
            Ceiling::Nodes(eligible, bound) => reason::why(cx, self.pod, eligible, bound),
            Ceiling::Quota(line) => {
                format!("quota {} has {} for {most}", line.quota, line.resource)
            }
            Ceiling::Today(rejections) => format!(
                "{most} get a node at the moment, and for the next, {}",
                reasons::describe(rejections)
            ),
        };
        match self.autoscaler {
            Some(Autoscaler { kind, name, max_field, .. }) => {
                format!("{kind} {name} cannot reach {max_field}: {wanted}: {why}.")
            }
            None => format!(
                "the {wanted} pods of this Indexed Job cannot all run at once: {why}. If they wait for each other, it will hang."
            ),
        }
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let cure = match &self.ceiling {
            Ceiling::Quota(line) => {
                format!("{}.", super::quota_words::raise(std::slice::from_ref(line)))
            }
            Ceiling::Nodes(..) | Ceiling::Today(_) => "Add nodes.".into(),
        };
        let instead = match self.autoscaler {
            _ if self.is_what_if => Vec::new(),
            Some(Autoscaler { min, max_field, .. }) if self.most >= *min.max(&1) => Fix::one(
                format!("Or set {max_field}: {}.", self.most),
                self.is_applied.then(|| self.path().set(self.most)),
            ),
            None if (1..self.wanted).contains(&self.most) => Fix::one(
                format!("If they can take turns, set parallelism: {}.", self.most),
                [self.path().set(self.most)],
            ),
            _ => Vec::new(),
        };
        Fix::cluster_first(cure, instead)
    }
}
