//! Where a stuck pod has got the values that its template lacks.

use super::causes::Evidence;
use crate::checks::prelude::*;
use crate::kinds::runtime_class::RuntimeClass;

/// One sentence for each source.
pub fn notes(evidence: &Evidence) -> Vec<String> {
    let Some(pod @ Pod { metadata, spec, .. }) = evidence.pending.or(evidence.bound) else {
        return Vec::new();
    };
    let (annotations, mut notes) = (metadata.annotations(), Vec::new());
    let class = evidence.cx.cluster.get::<RuntimeClass>("", &spec.runtime_class_name);
    let of_class = class.map(|class| &class.scheduling.node_selector);
    let selected = of_class.into_iter().flat_map(|it| it.iter());
    let added = selected.map(|(key, value)| format!("nodeSelector {key}={value}"));
    let added =
        Few::of(added.chain(spec.overhead.iter().map(|it| format!("overhead {}={}", it.0, it.1))));
    if !added.is_empty() {
        notes.push(format!("RuntimeClass {} has added {added}.", spec.runtime_class_name));
    }
    if let Some((_, what)) = annotations.limit_ranger.split_once("set: ") {
        notes.push(format!("A LimitRange has set the {what}."));
    }
    let by_podfit = annotations
        .injected
        .split(", ")
        .filter(|it| it.contains("s.") && !it.starts_with("toleration"));
    notes.extend(
        Some(Few::of(by_podfit))
            .filter(|it| !it.is_empty())
            .map(|it| format!("podfit has added {it}.")),
    );

    let Some(template) = template_of(evidence, pod) else { return notes };
    let (mut resized, mut others) = (Vec::new(), Vec::new());
    for container in spec.all_containers() {
        let Some(written) = template.all_containers().find(|it| it.name == container.name) else {
            others.push(format!("container {}", container.name));
            continue;
        };
        for side in Side::BOTH {
            let changed = written.amounts(side).iter().filter_map(|(name, was)| {
                let is = container
                    .amounts(side)
                    .get(name)
                    .filter(|is| **is != was.rounded_to_millis())?;
                Some(format!("{} {}.{name} from {was} to {is}", container.name, side.field()))
            });
            resized.extend(changed);
        }
    }
    let is_foreign = |key: &Text| {
        !template.node_selector.contains(key) && of_class.is_none_or(|it| !it.contains(key))
    };
    let selected = spec.node_selector.iter().filter(|(key, _)| is_foreign(key));
    others.extend(selected.map(|(key, value)| format!("nodeSelector {key}={value}")));
    if !others.is_empty() {
        notes.push(format!(
            "Its template lacks {}, which a webhook or policy has added.",
            Few::of(others)
        ));
    }
    if !resized.is_empty() {
        let who = match annotations.vpa_updates.is_empty() {
            true => "A webhook or a resize",
            false => "A VerticalPodAutoscaler",
        };
        notes.push(format!("{who} has changed {}.", Few::of(resized)));
    }
    notes
}

/// Only a template that the pod was surely made from.
fn template_of<'a>(evidence: &Evidence<'a>, pod: &Pod) -> Option<&'a PodSpec> {
    let ObjectMeta { namespace, labels, .. } = &pod.metadata;
    let controller = pod.metadata.controller()?;
    let key = Key::new(Kind::of_owner(controller)?, namespace, &controller.name);
    let maker = evidence.workload_of(&key)?;
    let is_its_own = match key.kind {
        Kind::ReplicaSet | Kind::Job => true,
        Kind::StatefulSet => {
            labels.get(label_keys::REVISION_HASH) == Some(&maker.status.update_revision)
        }
        _ => false,
    };
    is_its_own.then(|| &maker.template().spec)
}
