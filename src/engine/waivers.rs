//! When a proven problem must not deny, because the refusal would do more harm than the problem.

use foldhash::HashMap;

use super::part::Part;
use super::{Change, Sender};
use crate::checks;
use crate::checks::prelude::*;

pub struct Waiver {
    pub name: &'static str,
    /// Follows "Admitted because".
    pub because: &'static str,
    applies: fn(&Facts, &Finding) -> bool,
}

/// The waiver that holds only once the index is shown to be fresh.
pub const NAME_TAKEN: &str = "name-taken";

/// The first that applies gives the reason.
pub const WAIVERS: &[Waiver] = &[
    // A refusal would also hold back the larger quota that comes in the same commit.
    Waiver {
        name: "sync-dry-run",
        because: "this is a sync's dry run, and the apply that follows is judged",
        applies: |facts, _| facts.update(|_| facts.sender == Sender::SyncDryRun),
    },
    // Refusing ten replicas would also lose the five that fit.
    Waiver {
        name: "autoscaler",
        because: "an autoscaler asked for it",
        applies: |facts, _| facts.update(|_| facts.sender == Sender::Autoscaler),
    },
    Waiver {
        name: "paused",
        because: "the Deployment is paused",
        applies: |facts, _| facts.update(|update| update.new.is_paused()),
    },
    Waiver {
        name: "suspended",
        because: "it is suspended, and may be changed before it has pods",
        applies: |facts, _| facts.update(|update| update.new.is_suspended()),
    },
    Waiver {
        name: "staged",
        because: "the partition keeps every pod on the old template",
        applies: |facts, _| facts.update(|update| update.is_staged()),
    },
    Waiver {
        name: "pods-present",
        because: "its pods are already there",
        applies: |facts, _| facts.update(|update| has_its_pods(facts.scope.cx, update)),
    },
    Waiver {
        name: "rollback",
        because: "this is a rollback",
        applies: |facts, _| facts.update(is_rollback),
    },
    Waiver {
        name: "unfinished-rollout",
        because: "the last rollout has not ended, and this may undo it",
        applies: |facts, _| {
            facts.update(|u| {
                u.starts_rollout && !u.grows() && u.old.is_some_and(Workload::is_between_revisions)
            })
        },
    },
    // Such as Argo Rollouts, which gives a ReplicaSet an autoscaler's replicas.
    Waiver {
        name: "scaled-by-controller",
        because: "its controller scales it",
        applies: |facts, _| {
            facts
                .update(|u| !u.starts_rollout && u.grows() && u.new.metadata.controller().is_some())
        },
    },
    Waiver {
        name: "no-worse",
        because: "this update does not make it worse",
        applies: |facts, finding| {
            facts.update(|u| !u.starts_rollout && !u.grows()) || facts.is_old_problem(finding)
        },
    },
    Waiver {
        name: "custom-kind",
        because: "its controller may change the template",
        applies: |facts, _| {
            let custom = facts.subject.update().and_then(|it| it.new.custom.as_ref());
            custom.is_some_and(|it| !it.uses_template_as_written)
        },
    },
    // Its earlier revisions are not watched, and `check` cannot tell that it exists.
    Waiver {
        name: "custom-update",
        because: "it already exists, and this may be a rollback",
        applies: |facts, _| {
            facts.subject.update().is_some_and(|it| {
                it.kind == Kind::Custom && (it.old.is_some() || !it.own.is_empty())
            })
        },
    },
    Waiver {
        name: "daemon-without-node",
        because: "the DaemonSet suits no node",
        applies: |facts, _| {
            facts.subject.candidate().is_some_and(|it| {
                it.update.is_some() && it.is_daemon() && suits_no_node(facts.scope.cx, it)
            })
        },
    },
    Waiver {
        name: "already-used",
        because: "it already uses that much",
        applies: |_, finding| finding.is_status_quo,
    },
    // Its controller would back off, and still be asleep when the lost nodes came back.
    Waiver {
        name: "replica-waits",
        because: "its workload exists, and a Pending pod starts once a node suits it",
        applies: |facts, finding| {
            finding.is_never() && finding.assumes_known_nodes && is_replica(facts)
        },
    },
    // Operators create blindly, and count on being told AlreadyExists.
    Waiver {
        name: NAME_TAKEN,
        because: "its name is taken anyway",
        applies: |facts, finding| finding.is_refusal(facts.scope.cx) && is_name_taken(facts),
    },
];

struct Facts<'a> {
    scope: &'a Scope<'a>,
    sender: Sender,
    change: &'a Change,
    subject: &'a Subject<'a>,
    /// How bad each problem of the replaced object was.
    old_problems: HashMap<Text, f64>,
    /// Whether the replicas did not fit before, and still do not.
    has_old_shortfall: bool,
}

pub fn apply(
    scope: &Scope,
    sender: Sender,
    change: &Change,
    part: &Part,
    subject: &Subject,
    found: &mut Findings,
) -> Budgeted<()> {
    let mut old_problems = HashMap::default();
    if found.iter().any(Finding::is_never)
        && let Some(baseline) = part.baseline(scope)?
    {
        for subject in &baseline.subjects(scope)? {
            let before = checks::run(checks::ALL, scope, subject)?.into_iter();
            old_problems.extend(
                before
                    .filter(|old| old.is_never() || old.problem == SHORTFALL)
                    .map(|old| (old.problem, old.excess)),
            );
        }
    }
    let mut facts =
        Facts { scope, sender, change, subject, old_problems, has_old_shortfall: false };
    facts.has_old_shortfall = found.iter().any(|f| {
        f.is_status_quo || (f.setting() != Setting::LimitRange && facts.is_old_problem(f))
    });
    for finding in found {
        let waiver = WAIVERS.iter().find(|waiver| (waiver.applies)(&facts, finding));
        finding.waiver = waiver.map(|waiver| (waiver.name, waiver.because));
    }
    Ok(())
}

impl Facts<'_> {
    /// Whether this is a change to a workload for which `holds` does.
    fn update(&self, holds: impl Fn(&Update) -> bool) -> bool {
        !self.scope.is_running && self.subject.update().is_some_and(holds)
    }

    fn is_old_problem(&self, finding: &Finding) -> bool {
        // A rollout cannot end where its replicas cannot fit, and that is the same old problem.
        (self.has_old_shortfall && finding.setting() == Setting::Rollout)
            || self
                .old_problems
                .get(&finding.problem)
                .is_some_and(|excess| finding.excess <= *excess)
    }
}

/// A new workload takes its orphans over as they are, Pending ones too.
fn has_its_pods(cx: &Context, update: &Update) -> bool {
    let present = match update.old {
        Some(_) => update.kept.placed(),
        None => update.kept.whole_groups(cx).map(|group| group.staying()).sum(),
    };
    present >= update.replicas() && update.set.runs != Runs::OnEachNode
}

/// The end of a pause finds its template remembered too, and is no rollback if it adds replicas.
fn is_rollback(update: &Update) -> bool {
    update.is_rollback
        && update.old.is_some_and(|old| !update.grows() || old.revision() != update.new.revision())
}

fn suits_no_node(cx: &Context, Candidate { route, .. }: &Candidate) -> bool {
    matches!(route, Route::Contradiction(_) | Route::Scheduled(_))
        && route.eligible().is_none()
        && !cx.cluster.nodes().all().is_empty()
}

/// Whether the subject is a pod of a long-running workload that the cluster has.
fn is_replica(Facts { scope, subject, .. }: &Facts) -> bool {
    let owner = subject
        .pod()
        .filter(|_| !scope.is_running && subject.update().is_none())
        .and_then(|pod| Owner::of(&pod.pod.metadata));
    owner.is_some_and(|Owner { kind, name }| {
        kind.is_workload()
            && !matches!(kind, Kind::Job | Kind::CronJob)
            && scope.cx.cluster.holds(&Key::new(kind, &scope.namespace.name, &name))
    })
}

fn is_name_taken(Facts { scope, change, .. }: &Facts) -> bool {
    matches!(change, Change::Workload { kind, new, old: None } if scope.cx.cluster.holds(&Key::new(*kind, &scope.namespace.name, &new.metadata.name)))
}
