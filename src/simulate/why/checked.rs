//! The engine's findings on a stuck object, each with a fix that was tried.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Case, room};
use crate::checks::prelude::*;
use crate::cluster::Cluster;
use crate::config::{Config, Mode};
use crate::engine::{Change, Decision, Engine, WAYS_TO_SKIP};
use crate::kinds::Body;
use crate::kinds::namespace::Namespace;
use crate::kinds::object::Object;
use crate::model::label_keys::{REVISION_HASH, TEMPLATE_HASH};
use crate::model::map::Labelled;
use crate::model::status::ContainerStatus;
use crate::simulate::{Simulation, patch, request};

/// The other rules are about the next pod, and say nothing of one that has its node.
const STOP_A_BOUND_POD: [&str; 5] = [
    "node-refuses",
    "node-not-available",
    "node-too-small",
    "volume-for-one-node",
    "rollout-shares-volume",
];

impl Simulation<'_> {
    pub(super) fn run_checks(&self, config: &Config, case: &mut Case) {
        let pod = case.pod.as_ref().and_then(|key| match &self.whole(key)?.body {
            Body::Pod(pod) => Some((key.clone(), &**pod)),
            _ => None,
        });
        // Once a kubelet has begun with the containers, whatever is wrong is not about the pod's place.
        let pod = pod.filter(|(_, pod)| {
            let is_set_up = pod.status.all_containers().any(ContainerStatus::is_held_up)
                || (pod.status.phase == "Running" && pod.status.waiting().is_none());
            !is_set_up || self.view.nodes().find(&pod.spec.node_name).is_none()
        });
        let are_all_bound = case.counts.missing + case.counts.pending == 0 && !case.is_idle;
        let causes = |mut decision: Decision| {
            decision
                .diagnostics
                .retain(|it| !are_all_bound || STOP_A_BOUND_POD.contains(&it.rule.name));
            decision.verdict = decision.diagnostics.iter().map(|it| it.verdict).max()?;
            Some(decision)
        };
        if !case.is_idle && (!case.is_stuck() || (pod.is_none() && case.counts.missing == 0)) {
            return;
        }
        let mut view = self.view_with_podfit_on(config, &case.key.namespace);

        let mut found = None;
        if let Some(Body::Workload(workload)) = self.whole(&case.source).map(|object| &object.body)
        {
            let old = self.running_revision(&case.source, workload);
            if let Some((_, pods)) = &old {
                case.notes.push(format!(
                    "A rollout is under way, with {} of an earlier template still there.",
                    counted(*pods, "pod")
                ));
            }
            let old = old.map(|(old, _)| old).unwrap_or_else(|| {
                let mut same = Workload::clone(workload);
                if self.is_rolling_unseen(&case.source, workload) {
                    same.metadata.annotations.get_or_insert_default().template_digest =
                        Text::default();
                }
                same
            });
            // The webhook may not be installed, and then nothing adds podfit's defaults.
            let plain =
                Config { defaults: Vec::new(), tolerations: Default::default(), ..config.clone() };
            let may_be_mutated =
                pod.as_ref().is_none_or(|(_, pod)| !pod.metadata.annotations().injected.is_empty());
            let mut configs = may_be_mutated.then_some(config).into_iter().chain([&plain]);
            found = configs
                .find_map(|config| causes(self.judge(&view, config, &case.source, Some(&old))?));
        }
        if let Some((key, pod)) = pod {
            // It must not stand in its own way.
            if !pod.spec.node_name.is_empty() || !pod.spec.required_affinity().is_empty() {
                view.delete(&key);
            }
            let own = self.judge(&view, config, &key, None).and_then(causes);
            match (&mut found, own) {
                // A workload's funnel leaves its own pods out, and they may be what is in the way.
                (Some(Decision { explanation: Some(figures), .. }), Some(own)) => {
                    figures.placement =
                        own.explanation.and_then(|it| it.placement).or(figures.placement.take());
                }
                (None, Some(own)) => (found, case.source) = (Some(own), key),
                _ => {}
            }
            if found.is_some() && pod.spec.node_name.is_empty() {
                case.nearest = room::nearest(&Context::new(&view, config, self.engine().now), pod)
                    .unwrap_or_default();
            }
        }
        if let Some(decision) = found {
            case.decision = decision;
            case.notes.extend(self.how_to_apply(case).map(str::to_owned));
        }
    }

    /// In a namespace where podfit is off it adds nothing, as in audit mode.
    fn view_with_podfit_on(&self, config: &Config, namespace: &Text) -> Cluster {
        let mut view = self.view.clone();
        if Engine::new(&view, config).mode(namespace) == Mode::Off {
            let mut metadata = view.namespace(namespace).into_owned();
            metadata.labels.insert(label_keys::MODE, "audit".into());
            let namespace = Namespace { metadata };
            view.apply(
                Object { kind: Kind::Namespace, body: Body::Namespace(namespace.into()) }.into(),
            );
        }
        view
    }

    /// The Deployment as it was before a rollout that has not ended, and how many such pods it has.
    fn running_revision(&self, key: &Key, workload: &Workload) -> Option<(Workload, u64)> {
        let groups = self.view.pods().of_workload(key);
        let earlier = self
            .view
            .revisions(&key.namespace, &key.name)
            .into_iter()
            .filter(|(_, it)| Some(*it) != workload.revision());
        let placed = |hash: &str| -> u64 {
            let own =
                groups.iter().filter(|group| group.shape.labels.label(TEMPLATE_HASH) == Some(hash));
            own.flat_map(|group| &group.placed).map(|on| u64::from(on.staying())).sum()
        };
        let (count, hash) =
            earlier.map(|(hash, _)| (placed(&hash), hash)).max().filter(|it| it.0 > 0)?;
        let set = self.whole(&Key::new(
            Kind::ReplicaSet,
            &key.namespace,
            &format!("{}-{hash}", key.name),
        ))?;
        let Body::Workload(set) = &set.body else { return None };
        let mut old = workload.clone();
        old.spec.template = set.spec.template.clone();
        old.spec.template.metadata.labels.retain(|key, _| key != TEMPLATE_HASH);
        old.metadata.annotations.get_or_insert_default().template_digest =
            set.metadata.annotations().template_digest.clone();
        Some((old, count))
    }

    /// Whether a rollout has begun of which the earlier template is not at hand.
    fn is_rolling_unseen(&self, key: &Key, workload: &Workload) -> bool {
        let groups = self.view.pods().of_workload(key);
        let are_mixed = !groups.iter().map(|it| it.shape.labels.label(REVISION_HASH)).all_equal();
        (key.kind == Kind::DaemonSet && are_mixed) || workload.lacks_replica_set().is_some()
    }

    /// `None` if nothing stands in its way.
    fn judge(
        &self,
        view: &Cluster,
        config: &Config,
        key: &Key,
        old: Option<&Workload>,
    ) -> Option<Decision> {
        let (object, engine) =
            (self.whole(key)?, Engine { cluster: view, config, is_running: true, ..self.engine() });
        let decide = |engine: Engine, body: Body| {
            let change = match (body, old) {
                (Body::Workload(new), Some(old)) => {
                    Change::Workload { kind: key.kind, new, old: Some(old.clone().into()) }
                }
                (Body::Pod(mut pod), _) => {
                    // Only its gate would show that Kueue still holds it.
                    pod.metadata.labels.retain(|key, _| key != label_keys::KUEUE_QUEUE);
                    pod.metadata
                        .annotations
                        .iter_mut()
                        .for_each(|it| it.kueue_parent = Text::default());
                    Change::Pod(Box::new(Pod { status: Default::default(), ..*pod }))
                }
                _ => return None,
            };
            Some(engine.decide(&request(key, change)))
        };
        let mut decision = decide(Engine { explain: true, ..engine }, object.body.clone())?;
        if decision.verdict == Verdict::Fits {
            return None;
        }

        let written = json!(object);
        patch::check_fixes(&mut decision, &written, |edited: &Value| {
            let mut body = Object::read(key.kind, edited.to_string().as_str()).ok()?.body;
            if let (Body::Workload(new), Body::Workload(before)) = (&mut body, &object.body)
                && new.template() != before.template()
            {
                new.record_digest(&edited.to_string());
            }
            // The stuck pod holds a StatefulSet's rollout up, and a note says to delete it.
            let mut after = decide(engine, body)?;
            after.diagnostics.retain(|finding| finding.rule.name != "waits-for-unready-pod");
            Some(after)
        });
        patch::clamp_paths(&mut decision, &written);
        // Nothing is being admitted or denied here.
        decision
            .diagnostics
            .retain(|finding| finding.verdict != Verdict::Fits && !finding.is_note());
        for finding in &mut decision.diagnostics {
            finding.remarks.retain(|remark| !WAYS_TO_SKIP.contains(remark));
            (finding.denies, finding.would_deny, finding.admitted_because) = (false, false, None);
        }
        Some(decision)
    }

    /// What it takes, beyond the edit, for a changed template or pod to have an effect.
    fn how_to_apply(&self, case: &Case) -> Option<&'static str> {
        let fixes = case.decision.diagnostics.iter().flat_map(|finding| &finding.fixes);
        let mut operations =
            fixes.filter_map(|fix| fix.patch.as_ref()).flat_map(|patch| patch.operations.iter());
        let is_owned = self.whole(&case.source)?.metadata().controller().is_some();
        match case.source.kind {
            Kind::Pod if operations.next().is_none() => None,
            Kind::Pod if is_owned => Some(
                "The change belongs in its controller's template. If that has it already, delete the pod.",
            ),
            Kind::Pod => Some("A pod cannot be edited so: delete it, and create it anew."),
            _ if !operations.any(|it| it.path().as_str().contains("/template/")) => None,
            Kind::Job => Some("A Job's template cannot be edited: delete it, and create it anew."),
            Kind::CronJob => Some("Then delete the stuck Job, which keeps its template."),
            Kind::StatefulSet | Kind::ReplicaSet | Kind::ReplicationController
                if case.counts.pending > 0 =>
            {
                Some("Then delete the Pending pods, which keep their template.")
            }
            _ => None,
        }
    }
}
