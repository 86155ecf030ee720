//! Events, for `podfit why`. They are not indexed, and the webhook never reads them.

use super::message::Message;
use super::prelude::*;

/// Events that are no warnings, and yet tell why a pod waits.
const TELLING: [&str; 5] =
    ["Preempted", "Nominated", "TriggeredScaleUp", "NotTriggerScaleUp", "JobAlreadyActive"];
pub const KUEUE: &str = "kueue";

/// The aliases are its fields in `events.k8s.io`.
#[apply(api_object)]
pub struct Event {
    pub metadata: ObjectMeta,
    #[serde(alias = "regarding")]
    pub involved_object: ObjectReference,
    pub related: ObjectReference,
    #[serde(rename = "type")]
    pub level: Text,
    pub reason: Text,
    #[serde(alias = "note")]
    pub message: Message,
    pub source: EventSource,
    #[serde(alias = "reportingController")]
    pub reporting_component: Text,
    #[serde(alias = "deprecatedLastTimestamp")]
    pub last_timestamp: Text,
    pub event_time: Text,
    pub series: EventSeries,
}

#[apply(api_object)]
pub struct ObjectReference {
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
}

#[apply(api_object)]
pub struct EventSource {
    pub component: Text,
}

#[apply(api_object)]
pub struct EventSeries {
    pub last_observed_time: Text,
}

/// What Kueue makes of each job that it queues. Unlike an Event, it does not expire.
#[apply(api_object)]
pub struct KueueWorkload {
    pub metadata: ObjectMeta,
    pub status: KueueStatus,
}

#[apply(api_object)]
pub struct KueueStatus {
    pub conditions: List<Condition>,
}

impl Event {
    pub fn component(&self) -> &str {
        let own = &self.reporting_component;
        if own.is_empty() { &self.source.component } else { own }
    }

    pub fn is_warning(&self) -> bool {
        self.level == "Warning"
    }

    /// podfit's own would only repeat what it finds again.
    pub fn is_telling(&self) -> bool {
        (self.is_warning() || TELLING.contains(&&*self.reason)) && self.component() != "podfit"
    }

    pub fn is_from_an_autoscaler(&self) -> bool {
        let names = ["karpenter", "cluster-autoscaler", "eks-auto-mode"];
        names.iter().any(|name| self.component().contains(name))
    }

    /// When it last happened, in Unix seconds.
    pub fn time(&self) -> Option<i64> {
        let all = [&self.series.last_observed_time, &self.event_time, &self.last_timestamp];
        all.iter().filter_map(|it| it.parse().ok().map(jiff::Timestamp::as_second)).max()
    }

    /// Those who place pods speak of nodes and amounts. Others may quote a pod's output or its env.
    pub fn drop_free_text(&mut self) {
        let is_of_placement = matches!(&*self.reason, "FailedScheduling" | "Preempted");
        if !is_of_placement && !self.is_from_an_autoscaler() && self.component() != KUEUE {
            self.message.drop_free_text();
        }
    }
}

impl KueueWorkload {
    /// Why it is not admitted, as a warning about its job.
    pub fn as_event(&self) -> Option<Event> {
        let ObjectMeta { name, namespace, .. } = self.metadata.clone();
        let job = self.metadata.owner_references.first()?;
        let unmet = ["QuotaReserved", "Admitted"].into_iter().find_map(|name| {
            self.status.conditions.iter().find(|it| it.name == name && it.status != "True")
        })?;
        Some(Event {
            involved_object: ObjectReference {
                kind: job.kind.clone(),
                namespace: namespace.clone(),
                name: job.name.clone(),
            },
            metadata: ObjectMeta { name, namespace, ..ObjectMeta::default() },
            level: "Warning".into(),
            reason: unmet.reason.clone(),
            message: unmet.message.clone(),
            reporting_component: KUEUE.into(),
            ..Event::default()
        })
    }
}
