//! ResourceQuota for all of a workload's pods and claims together.

use super::prelude::*;
use super::quota_words::{self, amounts, listed, raise};
use crate::cluster::Group;
use crate::kinds::persistent_volume_claim::Claim;
use crate::model::volume::ClaimTemplate;

const TOO_SMALL: Rule =
    Setting::Quota.rule("quota-too-small", "A workload needs more than a quota's `hard`");
const NO_ROOM: Rule =
    Setting::Quota.rule("quota-in-use", "A workload needs more of a quota than others have left");

pub struct WorkloadQuota;

impl Check for WorkloadQuota {
    const RULES: &[&Rule] = &[&TOO_SMALL, &NO_ROOM];
    const READS: Kinds = enum_set!(
        Kind::ResourceQuota
            | Kind::LimitRange
            | Kind::PriorityClass
            | Kind::PersistentVolumeClaim
            | Kind::StorageClass
    );

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some((candidate, update)) = subject.workload() else { return Ok(()) };
        let pod = candidate.pod;
        let needed = totals(scope, update, pod, update.replicas())?;
        // The fix has to satisfy every line, not only the one that it stands beside.
        let affordable =
            needed.iter().map(|t| t.charge.left().holds(t.per_replica)).min().unwrap_or(0);
        let beyond = |total: &Total, replicas| Beyond {
            lines: vec![total.charge.clone()],
            per_replica: total.per_replica,
            pod,
            update,
            replicas,
            affordable,
        };
        // What runs has to pass the quota again whenever it replaces a pod.
        let is_charged =
            |total: &Total| total.grows || (scope.is_running && total.per_pod.is_positive());
        for total in needed.iter().filter(|t| is_charged(t) && t.charge.asked > t.charge.hard) {
            let excess = (total.charge.asked - total.charge.hard).to_f64();
            let finding = Finding::never(&TOO_SMALL, beyond(total, update.replicas()))
                .about(total.charge.problem(), excess);
            let is_status_quo = total.charge.asked <= total.own;
            let is_of_predicted_claim = total.per_pod == total.per_pod_for_volumes;
            found.push(update.adjust(Finding { is_status_quo, is_of_predicted_claim, ..finding }));
        }
        if found.is_empty() {
            let on_each_node = candidate.route.eligible().filter(|_| candidate.is_daemon());
            let expected =
                on_each_node.map_or(0, |it| it.nodes.len() as u64).max(update.replicas());
            let wanted = if expected > update.replicas() {
                totals(scope, update, pod, expected)?
            } else {
                needed
            };
            let waiting =
                wanted.iter().filter(|total| is_charged(total) && total.charge.is_too_much());
            found.extend(waiting.map(|total| Finding::waits(&NO_ROOM, beyond(total, expected))));
            if found.is_empty() {
                found.extend(wanted.iter().find_map(|total| kept_claims(update, total)));
            }
        }
        Ok(())
    }
}

/// An ephemeral volume's claim lasts as long as its pod, and a Job keeps its finished pods.
fn kept_claims<'a>(update: &Update, total: &Total) -> Option<Finding<'a>> {
    let pods = (update.set.runs == Runs::InTurn).then(|| update.new.pods_kept())?;
    let asked = total.per_pod_for_volumes.times(pods);
    // What an existing one has left behind already counts as used.
    let used = if update.old.is_some() { Quantity::ZERO } else { total.charge.used };
    let charge = Charge { asked, used, ..total.charge.clone() };
    charge.is_too_much().then(|| Finding::waits(&NO_ROOM, KeptClaims { pods, charge }))
}

struct KeptClaims {
    pods: u64,
    charge: Charge,
}

impl Violation for KeptClaims {
    fn path(&self) -> Path {
        Path::new("/spec")
    }

    fn reason(&self, _: &Context) -> String {
        let Charge { quota, resource, asked, .. } = &self.charge;
        format!(
            "would run out of quota {quota}: finished pods keep their ephemeral volumes, so {} need {resource}={asked}, and {} is left.",
            counted(self.pods, "pod"),
            self.charge.left()
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        Fix::one(format!("Raise the quota to {}, or use emptyDir.", self.charge.enough()), [])
    }
}

/// One quota line, against the whole workload.
#[derive(Clone)]
pub struct Total {
    /// Here `used` is what others use, and `asked` all that the workload will.
    pub charge: Charge,
    pub per_replica: Quantity,
    /// The same without the claims that outlive their pods.
    pub per_pod: Quantity,
    /// The part of that which is for the pod's ephemeral volumes.
    per_pod_for_volumes: Quantity,
    /// What the cheapest of today's pods takes, if there is one.
    pub per_old_pod: Option<Quantity>,
    /// What the workload uses now.
    own: Quantity,
    /// Whether the workload has to create anything that this line counts.
    grows: bool,
}

/// What `consumer` takes of one quota line. That is nothing outside the quota's scopes.
fn cost(quota: &ResourceQuota, resource: &str, consumer: Consumer) -> Quantity {
    if quota.covers(consumer) { consumer.charge(resource) } else { Quantity::ZERO }
}

/// What `pods` use of one quota line, those without a node included.
fn usage(cx: &Context, pods: &OwnPods, quota: &ResourceQuota, resource: &str) -> Quantity {
    let each = |group: &Group| cost(quota, resource, Consumer::Pod(&group.shape.traits.footprint));
    pods.whole_groups(cx).map(|group| each(group).times(group.staying())).sum()
}

/// A claim template, with the claims that it has already made.
struct Claims<'a> {
    template: PersistentVolumeClaim,
    made: Vec<&'a Claim>,
}

fn claims<'a>(
    Scope { cx, namespace, .. }: &Scope<'a>,
    update: &Update,
    replicas: u64,
) -> Budgeted<Vec<Claims<'a>>> {
    let (metadata, spec) = (&update.new.metadata, &update.new.spec);
    let first = update.new.first_ordinal();
    let is_wanted =
        |ordinal: &str| ordinal.parse().is_ok_and(|n| (first..first + replicas).contains(&n));
    let mut all = Vec::new();
    for template in &spec.volume_claim_templates {
        let prefix = format!("{}-{}-", template.metadata.name, metadata.name);
        let named = cx.cluster.with_prefix::<PersistentVolumeClaim>(&namespace.name, &prefix);
        let made: Vec<&Claim> =
            named.filter(|(n, _)| is_wanted(n)).map(|(_, claim)| claim).collect();
        cx.spend(1 + made.len())?;
        all.push(Claims { template: with_class(cx, template.clone()), made });
    }
    Ok(all)
}

/// The claims that will be made for a pod or workload, each with the place of its spec.
pub fn unmade_claims(
    scope: &Scope,
    Candidate { pod, update, .. }: &Candidate,
) -> Budgeted<Vec<(Path, PersistentVolumeClaim)>> {
    let written = update.map_or(pod.spec(), |update| &update.set.template.spec);
    let has_its_claim = |volume: &Text| {
        let name = format!("{}-{volume}", pod.pod.metadata.name);
        scope.cx.cluster.holds(&Key::new(Kind::PersistentVolumeClaim, pod.namespace(), &name))
    };
    let ephemeral = ephemeral_claims(scope.cx, written);
    let ephemeral =
        ephemeral.filter(|(_, it)| update.is_some() || !has_its_claim(&it.metadata.name));
    let mut all = Vec::from_iter(ephemeral.map(|(at, claim)| {
        (Path::in_spec(pod, &format!("/volumes/{at}/ephemeral/volumeClaimTemplate/spec")), claim)
    }));
    let Some(update) = update else { return Ok(all) };
    for (at, Claims { template, made }) in
        claims(scope, update, update.replicas())?.into_iter().enumerate()
    {
        let path = Path::new("/spec/volumeClaimTemplates").join(at).join("spec");
        all.extend(((made.len() as u64) < update.replicas()).then_some((path, template)));
    }
    Ok(all)
}

/// Each with the place and the name of its volume.
fn ephemeral_claims(
    cx: &Context,
    pod: &PodSpec,
) -> impl Iterator<Item = (usize, PersistentVolumeClaim)> {
    pod.volumes.iter().enumerate().filter_map(|(at, volume)| {
        let ClaimTemplate { mut metadata, spec } = volume.claim_template()?.clone();
        metadata.name = volume.name.clone();
        Some((at, with_class(cx, PersistentVolumeClaim { metadata, spec, ..Default::default() })))
    })
}

fn with_class(cx: &Context, mut claim: PersistentVolumeClaim) -> PersistentVolumeClaim {
    if claim.class().is_none() {
        claim.spec.storage_class_name = cx.cluster.default_storage_class().cloned();
    }
    claim
}

pub fn totals(
    scope @ Scope { cx, quotas, .. }: &Scope,
    update: &Update,
    pod: &PodInfo,
    replicas: u64,
) -> Budgeted<Vec<Total>> {
    let mut totals = Vec::new();
    let claims = if quotas.is_empty() { Vec::new() } else { claims(scope, update, replicas)? };
    let existing =
        update.own.groups().count() + claims.iter().map(|c| 1 + c.made.len()).sum::<usize>();
    let [ephemeral, old_ephemeral] =
        [pod.spec(), &update.old.unwrap_or(update.new).template().spec].map(|spec| {
            Vec::from_iter(ephemeral_claims(cx, spec).take_while(|_| !quotas.is_empty()))
        });
    let pods = |own: &OwnPods| own.whole_groups(cx).map(Group::staying).sum::<u64>();
    for quota in *quotas {
        for (resource, hard) in quota.settled_limits() {
            cx.spend(4 * (1 + existing + ephemeral.len()))?;
            let cost = |consumer| cost(quota, resource, consumer);
            let [of_volumes, of_old_volumes] = [&ephemeral, &old_ephemeral].map(|claims| {
                claims
                    .iter()
                    .map(|(_, claim)| cost(Consumer::Claim(claim.charged())))
                    .sum::<Quantity>()
            });
            let per_pod = cost(Consumer::Pod(&pod.footprint)) + of_volumes;
            let mut per_replica = per_pod;
            let mut own =
                usage(cx, &update.own, quota, resource) + of_old_volumes.times(pods(&update.own));
            // Pods that stay keep the size that they were given, whatever new ones would get.
            let staying = pods(&update.kept);
            let kept = usage(cx, &update.kept, quota, resource) + of_old_volumes.times(staying);
            let missing = replicas.saturating_sub(staying);
            let mut asked = per_replica.times(replicas).min(kept + per_replica.times(missing));
            let mut grows = missing > 0 && per_replica.is_positive();
            for Claims { template, made } in &claims {
                let each = cost(Consumer::Claim(template.charged()));
                let held: Quantity =
                    made.iter().map(|claim| cost(Consumer::Claim(claim.charged()))).sum();
                let missing = replicas.saturating_sub(made.len() as u64);
                per_replica += each;
                own += held;
                asked += held + each.times(missing);
                grows |= missing > 0 && each.is_positive();
            }
            if asked.is_positive() || own.is_positive() {
                let used = (quota.status.used.amount(resource) - own).max(Quantity::ZERO);
                let charge = Charge { used, ..quota.charge(resource, asked, hard) };
                let old = update.own.whole_groups(cx).filter(|group| group.staying() > 0);
                let old = old.map(|group| cost(Consumer::Pod(&group.shape.traits.footprint)));
                let per_old_pod = old.min().map(|pod| pod + of_old_volumes);
                totals.push(Total {
                    charge,
                    per_replica,
                    per_pod,
                    per_pod_for_volumes: of_volumes,
                    per_old_pod,
                    own,
                    grows,
                });
            }
        }
    }
    Ok(totals)
}

struct Beyond<'a> {
    lines: Vec<Charge>,
    /// Of the first line.
    per_replica: Quantity,
    pod: &'a PodInfo,
    update: &'a Update<'a>,
    replicas: u64,
    affordable: u64,
}

impl Beyond<'_> {
    fn is_for_good(&self) -> bool {
        self.replicas == self.update.replicas() && self.lines.iter().any(|it| it.asked > it.hard)
    }
}

impl Violation for Beyond<'_> {
    fn path(&self) -> Path {
        self.update.count_path()
    }

    fn reason(&self, _: &Context) -> String {
        let Self { lines, per_replica, .. } = self;
        let (quota, asked) = (quota_words::name(lines), listed(lines, |line| line.asked));
        let need = match (self.replicas, lines.len()) {
            (1, _) => format!("one pod needs {asked}"),
            (replicas, 1) => format!("{replicas} replicas need {asked} ({per_replica} each)"),
            (replicas, _) => format!("{replicas} replicas need {asked}"),
        };
        let (left, hard) = (amounts(lines, Charge::left), amounts(lines, |line| line.hard));
        match (self.is_for_good(), lines.len()) {
            (true, _) => format!(
                "exceeded quota: can never fit quota {quota}: {need}, and the quota allows {hard}."
            ),
            (_, 1) => format!(
                "waits for room in quota {quota}: {need}, and others leave {left} of {hard}."
            ),
            _ => format!("waits for room in quota {quota}: {need}, and others leave {left}."),
        }
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let instead = match self.replicas {
            1 => quota_words::trim(&self.lines, self.pod).unwrap_or_default(),
            _ => self.update.or_fewer(self.affordable),
        };
        Fix::cluster_first(format!("{}.", raise(&self.lines)), instead)
    }

    fn quota_lines(&mut self) -> Option<&mut Vec<Charge>> {
        Some(&mut self.lines)
    }
}
