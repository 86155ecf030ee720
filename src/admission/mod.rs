//! From an object to a decision. `serve` and `check` both come through here.

pub mod batch;
mod decision;
mod explain;
mod fleet;
mod long_strings;
mod objects;
pub mod response;
pub mod review;
#[cfg(test)]
mod tests;
mod update;
mod workload;

pub use self::decision::{Decision, Note};
pub use self::explain::Explanation;
use crate::checks::{Budgeted, Check, Context, Exhausted, Finding, PodInfo};
use crate::cluster::{Cluster, Key};
use crate::config::{Config, Mode};
use crate::kinds::limit_range::LimitRange;
use crate::kinds::persistent_volume_claim::PersistentVolumeClaim;
use crate::kinds::pod::Binding;
use crate::kinds::resource_quota::ResourceQuota;
use crate::kinds::service::Service;
use crate::kinds::workload::Workload;
use crate::kinds::{Kind, Kinds};
use crate::model::meta::ObjectMeta;
use crate::model::pod::{Pod, PodSpec};
use crate::model::{Text, label_keys};
use crate::mutate::{self, Mutation, Siblings, Surroundings};

/// Some rules compare a pod's entries pair by pair, so a pod with more than this is not judged.
const MOST_ENTRIES: usize = 4096;

/// Something that is about to happen in a namespace.
#[derive(Clone, Debug)]
pub struct Request {
    pub namespace: Text,
    pub change: Change,
    /// Why refusing its sender a workload would do harm, whatever is wrong with it.
    pub waiver: Option<&'static str>,
}

impl Request {
    pub fn new(namespace: Text, change: Change) -> Self {
        Self { namespace, change, waiver: None }
    }
}

#[derive(Clone, Debug)]
pub enum Change {
    /// A new pod, as a validating webhook sees it.
    Pod(Box<Pod>),
    /// A new pod as it is written, before the API server and podfit have added anything.
    PodManifest(Box<Pod>),
    Resize {
        new: Box<Pod>,
        old: Box<Pod>,
    },
    Binding(Box<Binding>),
    Claim {
        new: Box<PersistentVolumeClaim>,
        old: Option<Box<PersistentVolumeClaim>>,
    },
    Service {
        new: Box<Service>,
        old: Option<Box<Service>>,
    },
    /// Each workload needs its template's digest, which
    /// [`crate::model::object::Object::read`] records.
    Workload {
        kind: Kind,
        new: Box<Workload>,
        old: Option<Box<Workload>>,
    },
    Scale {
        kind: Kind,
        name: Text,
        from: i32,
        to: i32,
    },
}

/// The state that a decision is made in.
#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub cluster: &'a Cluster,
    pub config: &'a Config,
    /// In Unix seconds.
    pub now: i64,
    /// Kinds that a live read has just failed to confirm.
    pub doubted: Kinds,
    /// Whether to work out the figures behind the verdict, which looks at every node.
    pub explain: bool,
    /// Whether the object is one that already runs: its quota is paid, and no old
    /// problem is waived.
    pub audit: bool,
    /// Whether a pod that is mutated will really be created, and so takes room from the next.
    pub reserves: bool,
}

/// One request in its namespace.
struct Case<'a> {
    cx: &'a Context<'a>,
    around: Surroundings<'a>,
    mode: Mode,
    doubted: Kinds,
    explain: bool,
    audit: bool,
}

impl<'a> Judge<'a> {
    pub fn new(cluster: &'a Cluster, config: &'a Config) -> Self {
        let now = jiff::Timestamp::now().as_second();
        Self {
            cluster,
            config,
            now,
            doubted: Kinds::NONE,
            explain: false,
            audit: false,
            reserves: false,
        }
    }

    /// A label that names no mode is ignored.
    pub fn mode(&self, namespace: &Text) -> Mode {
        self.mode_of(&self.cluster.namespace(namespace))
    }

    fn mode_of(&self, namespace: &ObjectMeta) -> Mode {
        namespace
            .labels
            .get(label_keys::MODE)
            .and_then(|name| Mode::named(name))
            .unwrap_or(self.config.mode)
    }

    pub fn knows_namespace(&self, namespace: &str) -> bool {
        self.cluster.holds(&Key::new(Kind::Namespace, "", namespace))
    }

    fn in_namespace<T>(&self, name: &Text, work: impl FnOnce(&Case) -> T) -> T {
        let cx = Context::new(self.cluster, self.config, self.now);
        let namespace = self.cluster.namespace(name);
        let (ranges, quotas) = (
            self.cluster.all::<LimitRange>(name).collect::<Vec<_>>(),
            self.cluster.all::<ResourceQuota>(name).collect::<Vec<_>>(),
        );
        let mode = self.mode_of(&namespace);
        let around = Surroundings {
            namespace: &namespace,
            ranges: &ranges,
            quotas: &quotas,
            is_mutated: mode != Mode::Audit,
        };
        work(&Case {
            cx: &cx,
            around,
            mode,
            doubted: self.doubted,
            explain: self.explain,
            audit: self.audit,
        })
    }

    pub fn decide(&self, request: &Request) -> Decision {
        self.in_namespace(&request.namespace, |case| {
            if case.mode == Mode::Off {
                return Decision::exempt();
            }
            case.judge_in_mode(request).unwrap_or_else(|Exhausted| {
                let why =
                    || "not checked: the object needs more work than one decision may take.".into();
                case.conclude(vec![Finding::unknown(Check::Review, why)], Kinds::NONE)
            })
        })
    }

    /// What to add to a pod that is being created.
    pub fn mutate(&self, namespace: &Text, pod: &Pod) -> Budgeted<Mutation> {
        self.in_namespace(namespace, |Case { cx, around, mode, .. }| {
            if *mode == Mode::Off {
                return Ok(Mutation::default());
            }
            within_reason(&pod.spec)?;
            // A deleted LimitRange's default can make a pod invalid.
            // A present one's, LimitRanger adds anyway.
            let is_stale = (self.cluster.stale() | self.doubted).contains(Kind::LimitRange);
            let ranges = if is_stale && self.limit_range_would_default(namespace, pod) {
                &[]
            } else {
                around.ranges
            };
            let admitted = Some(self.cluster.admitted()).filter(|_| self.reserves);
            let _turn = admitted
                .filter(|_| mutate::may_add_requests(cx, around, pod))
                .map(|a| a.take_turn());
            if let Some(admitted) =
                admitted.filter(|_| !pod.metadata.annotations().injected.is_empty())
            {
                admitted.withdraw(namespace, &pod.metadata);
            }
            let siblings = Siblings::of(cx, namespace, pod);
            let mutation =
                mutate::on_create(cx, &Surroundings { ranges, ..*around }, pod, &siblings)?;
            if let Some(admitted) = admitted.filter(|_| pod.spec.scheduling_gates.is_empty()) {
                admitted.add(namespace, pod, mutation.demand.clone(), self.now);
            }
            Ok(mutation)
        })
    }

    /// What to put back into an update of a pod, so that it stays as valid as without podfit.
    pub fn restore(
        &self,
        namespace: &Text,
        new: &Pod,
        old: &Pod,
        is_resize: bool,
    ) -> Budgeted<Mutation> {
        within_reason(&new.spec).and(within_reason(&old.spec))?;
        Ok(self
            .in_namespace(namespace, |case| mutate::on_update(&case.around, new, old, is_resize)))
    }

    /// Behind LimitRanger this is rare, and may mean that a LimitRange has just been deleted.
    pub fn limit_range_would_default(&self, namespace: &str, pod: &Pod) -> bool {
        self.cluster.all::<LimitRange>(namespace).any(|range| range.has_defaults_for(&pod.spec))
    }
}

fn within_reason(pod: &PodSpec) -> Budgeted<()> {
    if pod.entries() > MOST_ENTRIES { Err(Exhausted) } else { Ok(()) }
}

impl Case<'_> {
    /// In audit mode pods get no defaults, and `enforce` would not deny what those would cure.
    fn judge_in_mode(&self, request: &Request) -> Budgeted<Decision> {
        let mut decision = self.judge(request)?;
        if self.mode == Mode::Audit && decision.notes.iter().any(|note| note.would_deny) {
            let enforced = Case {
                around: Surroundings { is_mutated: true, ..self.around },
                explain: false,
                ..*self
            };
            let change = match &request.change {
                Change::Pod(pod) => Change::PodManifest(pod.clone()),
                other => other.clone(),
            };
            let enforced = enforced.judge(&Request { change, ..request.clone() })?;
            if !enforced.notes.iter().any(|note| note.would_deny) {
                decision.notes.iter_mut().for_each(|note| note.would_deny = false);
            }
        }
        Ok(decision)
    }

    fn judge(&self, Request { change, waiver, .. }: &Request) -> Budgeted<Decision> {
        match change {
            Change::Pod(pod) | Change::PodManifest(pod) if pod.is_mirror() => {
                Ok(Decision::default())
            }
            Change::Pod(pod) => self.pod(pod),
            Change::PodManifest(pod) => self.pod_manifest(pod),
            Change::Resize { new, old } => self.resize(new, old),
            Change::Binding(binding) => self.binding(binding),
            Change::Claim { new, old } => Ok(self.claim(new, old.as_deref())),
            Change::Service { new, old } => Ok(self.service(new, old.as_deref())),
            Change::Workload { kind, new, old } => {
                self.workload(*kind, new, old.as_deref(), *waiver)
            }
            Change::Scale { kind, name, from, to } => self.scale(*kind, name, *from, *to, *waiver),
        }
    }

    /// Judges each pod that an object may give, and denies only if all fail.
    /// Returns the one chosen.
    fn best_of<'p>(
        &self,
        outcomes: &'p [PodInfo],
        mut judge: impl FnMut(&'p PodInfo) -> Budgeted<Vec<Finding<'p>>>,
    ) -> Budgeted<(Option<&'p PodInfo>, Vec<Finding<'p>>)> {
        let (mut passed, mut failed) = (None, None);
        for pod in outcomes {
            let found = judge(pod)?;
            let slot =
                if found.iter().any(|f| self.refuses(f)) { &mut failed } else { &mut passed };
            slot.get_or_insert((Some(pod), found));
        }
        Ok(match (passed, failed) {
            (Some((pod, mut found)), Some((_, failures))) => {
                let failure = failures.into_iter().find(|finding| self.refuses(finding));
                found.extend(failure.map(|failure| {
                    let doubt =
                        |why| format!("depending on the defaults that the API server adds: {why}");
                    failure.with_verdict(crate::checks::Verdict::Unknown).reworded(doubt)
                }));
                (pod, found)
            }
            (passed, failed) => passed.or(failed).unwrap_or_default(),
        })
    }
}
