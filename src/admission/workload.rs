//! Workloads and their `/scale`: predict the pod, judge it, and keep the way out open.

use super::objects::{NO_WORSE, READ_FOR_PODS, waive_old_problems};
use super::update::Update;
use super::{Case, Decision, within_reason};
use crate::checks::placement::SHORTFALL;
use crate::checks::placement::neighbours::Neighbours;
use crate::checks::{Budgeted, Check, Finding, PodInfo, Verdict, workload_quota};
use crate::cluster::Key;
use crate::kinds::Kind;
use crate::kinds::workload::Workload;
use crate::model::Text;
use crate::model::pod::Pod;
use crate::mutate::{self, Aim, Siblings, predict};

impl Case<'_> {
    pub(super) fn scale(
        &self,
        kind: Kind,
        name: &Text,
        from: i32,
        to: i32,
        waiver: Option<&'static str>,
    ) -> Budgeted<Decision> {
        let namespace = &self.around.namespace.name;
        let Some(mut old) = self.cx.cluster.workload(kind, namespace, name) else {
            if to <= from || self.cx.cluster.holds(&Key::new(kind, namespace, name)) {
                return Ok(Decision::default());
            }
            let unseen =
                Decision::unknown(&format!("not checked: podfit has not seen the {kind} {name}."));
            return Ok(Decision { needs_fresh: kind.into(), ..unseen });
        };
        let mut new = old.clone();
        (old.spec.replicas, new.spec.replicas) = (Some(from), Some(to));
        self.workload(kind, &new, Some(&old), waiver)
    }

    pub(super) fn workload(
        &self,
        kind: Kind,
        new: &Workload,
        old: Option<&Workload>,
        waiver: Option<&'static str>,
    ) -> Budgeted<Decision> {
        if new.metadata.is_being_deleted()
            || new.is_judged_through_owner(kind)
            || new.runs_elsewhere()
        {
            return Ok(Decision::default());
        }
        [Some(new), old]
            .into_iter()
            .flatten()
            .try_for_each(|w| within_reason(&w.template().spec))?;
        // With no replicas nothing has to run, and what would stop the first one is advice.
        let is_parked = new.replicas(kind) == 0;
        let mut new = new.clone();
        new.metadata.namespace = self.around.namespace.name.clone();
        if is_parked {
            new.spec.replicas = Some(1);
        }
        let update = Update::of(self.cx, kind, &new, old);

        let sent = predict::from_template(self.cx, kind, &new, &update.own, &update.kept, old);
        let outcomes =
            predict::outcomes(self.cx, &self.around, &sent, &update.siblings(), Aim::Most)?;
        let (pod, mut found) = self.best_of(&outcomes, |pod| self.fleet_findings(&update, pod))?;
        if let Some(waiver) = waiver.or(update.waiver(self.cx)).filter(|_| !self.audit) {
            found.iter_mut().for_each(|finding| finding.waiver = Some(waiver));
        } else if let Some(pod) = pod.filter(|_| found.iter().any(Finding::is_never)) {
            self.waive_what_was_wrong_before(&update, &mut found)?;
            found = self.allow_for_smaller_pods(&update, &sent, pod, found)?;
        }
        if is_parked {
            found.retain(Finding::is_never);
            let advice = |f| {
                Finding::reworded(f, |why| format!("once it is scaled up: {why}"))
                    .with_verdict(Verdict::Fits)
            };
            found = found.into_iter().map(advice).collect();
        }
        if old.is_none() || (kind == Kind::Deployment && update.starts_anew && !update.is_rollback)
        {
            workload_quota::check_counts(kind, old.is_none(), self.around.quotas, &mut found);
        }

        // Operators create blindly, and count on being told AlreadyExists.
        let key = Key::new(kind, &new.metadata.namespace, &new.metadata.name);
        let is_repeat = old.is_none()
            && found.iter().any(|finding| self.refuses(finding))
            && self.cx.cluster.holds(&key);
        if is_repeat {
            found.iter_mut().for_each(|finding| finding.waiver = Some("its name is taken anyway"));
        }

        let found = found.into_iter().map(|finding| finding.resting_on(update.rests_on()));
        let mut decision = self.conclude(found.collect(), READ_FOR_PODS);
        if is_repeat {
            decision.needs_fresh = kind.into();
        }
        if let Some(pod) = pod.filter(|_| self.explain) {
            let siblings = Siblings { replicas: update.replicas(), ..update.siblings() };
            let mut figures = self.explain_pod(
                &sent,
                &siblings,
                pod,
                Neighbours::AllBut(&update.own),
                Vec::new(),
            );
            let replicas = match &figures.placement {
                Some(placement) if kind == Kind::DaemonSet => placement.suitable_nodes() as u64,
                _ if is_parked => 0,
                _ => update.replicas(),
            };
            let totals =
                workload_quota::totals(self.cx, update.fleet(pod), self.around.quotas, replicas);
            figures.quota =
                totals.unwrap_or_default().into_iter().map(|total| total.charge).collect();
            decision.explanation = Some(figures);
        }
        Ok(decision)
    }

    fn waive_what_was_wrong_before(&self, update: &Update, found: &mut [Finding]) -> Budgeted<()> {
        if let Some(mut old) = update.baseline().cloned() {
            old.metadata.namespace = update.new.metadata.namespace.clone();
            let before = update.as_created(&old);
            let sent =
                predict::from_template(self.cx, update.kind, &old, &before.own, &before.kept, None);
            for pod in
                &predict::outcomes(self.cx, &self.around, &sent, &before.siblings(), Aim::Most)?
            {
                waive_old_problems(found, &self.fleet_findings(&before, pod)?);
            }
            // Without its class, the old template could place no replica at all.
            let classless = self.missing_class(&sent.spec).map(|finding| {
                finding.with_verdict(Verdict::Never).about(SHORTFALL, before.replicas() as f64)
            });
            waive_old_problems(found, classless.as_slice());
        }
        // A rollout cannot end where its replicas cannot fit, and that is the same old problem.
        if found.iter().any(|f| f.waiver.is_some() && f.check != Check::LimitRange) {
            found
                .iter_mut()
                .filter(|f| f.check == Check::Rollout)
                .for_each(|f| f.waiver = Some(NO_WORSE));
        }
        Ok(())
    }

    /// A refusal on size is no proof if the real pods may be smaller than the predicted one.
    fn allow_for_smaller_pods<'p>(
        &self,
        update: &Update,
        sent: &Pod,
        pod: &PodInfo,
        found: Vec<Finding<'p>>,
    ) -> Budgeted<Vec<Finding<'p>>> {
        if !found.iter().any(|finding| self.refuses(finding)) {
            return Ok(found);
        }
        let passes =
            |pod: &PodInfo| Ok(!self.fleet_findings(update, pod)?.iter().any(|f| self.refuses(f)));
        let amend = |found: Vec<Finding<'p>>, change: &dyn Fn(Finding<'p>) -> Finding<'p>| {
            found.into_iter().map(|f| if self.refuses(&f) { change(f) } else { f }).collect()
        };
        let with = |note: &'static str| {
            move |finding: Finding<'p>| finding.reworded(move |why| format!("{why} {note}"))
        };

        let resized = update
            .old
            .and_then(|old| predict::as_resized(self.cx, pod, update.new, old, &update.own));
        if resized.as_ref().map(passes).transpose()? == Some(true) {
            let note = with(
                "But its running pods ask for less than their template, and new ones may too.",
            );
            return Ok(amend(found, &|finding| note(finding).with_verdict(Verdict::Unknown)));
        }
        let tolerated = predict::tolerations_of_neighbours(self.cx, pod)?;
        if !tolerated.is_empty()
            && passes(&pod.edited(self.cx, |spec| spec.tolerations.extend(tolerated)))?
        {
            let note = with(
                "But other pods in the namespace carry a toleration that their template lacks, and these may get it too.",
            );
            return Ok(amend(found, &|finding| note(finding).with_verdict(Verdict::Unknown)));
        }

        let leanest =
            predict::outcomes(self.cx, &self.around, sent, &update.siblings(), Aim::Least)?;
        let Some(lean) = leanest.first().filter(|lean| lean.footprint != pod.footprint) else {
            return Ok(found);
        };
        if !passes(lean)? {
            return Ok(found);
        }
        // As the nodes or a quota fill up podfit leaves its defaults out, so later pods slip in.
        let keeps = mutate::keeps_defaults(self.cx, &self.around);
        let is_for_quota =
            |f: &Finding| self.refuses(f) && (!keeps || f.rests_on.contains(Kind::ResourceQuota));
        let found = found.into_iter().filter(|finding| !is_for_quota(finding)).collect();
        Ok(amend(
            found,
            &with(
                "The requests here are podfit's defaults, which the template's own would replace.",
            ),
        ))
    }
}
