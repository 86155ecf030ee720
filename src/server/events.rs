//! Findings as Events, for when the answer goes to a controller or a GitOps tool.
//!
//! A review only queues them. One task drops the repeats, keeps to a rate and writes.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use foldhash::HashMap;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Event;
use tokio::sync::mpsc;

use super::prelude::*;
use crate::diagnostic::Setting;
use crate::engine::AUDIT;
use crate::model::prose::capitalised;

const QUEUE: usize = 512;
const MAX_PER_REVIEW: usize = 4;
/// The API server keeps an Event for an hour.
const SAME_AGAIN: Duration = Duration::from_secs(30 * 60);
/// For other words under the same rule, as when the numbers in them change.
const RULE_AGAIN: Duration = Duration::from_secs(30);
/// After a burst of [`BURST`], one is written each [`INTERVAL`].
const BURST: u32 = 25;
const INTERVAL: Duration = Duration::from_millis(500);
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

/// The object that an Event is about.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Regarding {
    pub api_version: Text,
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
    /// `kubectl describe` shows only the Events that have it. Empty where it has to be looked up.
    pub uid: Text,
}

#[derive(Clone)]
struct Notice {
    regarding: Regarding,
    rule: &'static str,
    is_denial: bool,
    message: String,
}

pub struct Events(mpsc::Sender<Notice>);

impl Events {
    pub fn start(client: kube::Client, runtime: &tokio::runtime::Handle) -> Self {
        let (sender, receiver) = mpsc::channel(QUEUE);
        runtime.spawn(write_all(client, receiver));
        Self(sender)
    }

    /// It never waits: what the queue has no room for is dropped.
    pub fn record(&self, decision: &Decision, regarding: impl FnOnce() -> Option<Regarding>) {
        // The others of a review are about podfit's own state, and come in floods when the API server is unwell.
        let findings = decision.diagnostics.iter().filter(|it| {
            *it.rule == AUDIT || (it.rule.setting != Setting::Review && !it.is_note())
        });
        let mut findings = findings.take(MAX_PER_REVIEW).peekable();
        let Some(regarding) = findings.peek().and_then(|_| regarding()) else { return };
        for finding in findings {
            let fate = match (finding.denies, finding.would_deny) {
                (true, _) => "denied: ",
                (_, true) => "would be denied: ",
                _ => "",
            };
            let message = one_line(&format!("{fate}{}", finding.message()), 1024);
            let (rule, is_denial) = (finding.rule.name, finding.denies);
            let _ =
                self.0.try_send(Notice { regarding: regarding.clone(), rule, is_denial, message });
        }
    }
}

async fn write_all(client: kube::Client, mut queue: mpsc::Receiver<Notice>) {
    let (mut limiter, mut was_failing) = (Limiter::default(), false);
    while let Some(notice) = queue.recv().await {
        if !limiter.admits(&notice, Instant::now()) {
            continue;
        }
        let written = tokio::time::timeout(WRITE_TIMEOUT, write(&client, &notice)).await;
        let failure =
            written.unwrap_or_else(|_| Err("the API server did not answer in time".into())).err();
        if let Some(error) = &failure {
            limiter.written.remove(&notice.topic());
            if !was_failing {
                tracing::warn!(error = one_line(&error.to_string(), 512), "cannot record Events");
            }
        }
        was_failing = failure.is_some();
    }
}

async fn write(
    client: &kube::Client,
    notice: &Notice,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let mut regarding = notice.regarding.clone();
    if regarding.uid.is_empty() && regarding.kind == "Deployment" {
        let deployments = Api::<Deployment>::namespaced(client.clone(), &regarding.namespace);
        let found = deployments.get_metadata(&regarding.name).await.ok();
        regarding.uid = found.and_then(|it| it.metadata.uid).unwrap_or_default().into();
    }
    // Replicas of podfit arrive at the same name, so the API server keeps one of their Events.
    let now = jiff::Timestamp::now();
    let period = now.as_second().unsigned_abs() / SAME_AGAIN.as_secs();
    let digest = digest((
        notice.topic(),
        &notice.message,
        (!notice.is_denial).then_some(&regarding.uid),
        period,
    ));
    let stem: String = regarding.name.chars().take(200).collect();
    let event = json!({
        "metadata": {"name": format!("{}.{digest:016x}", stem.trim_end_matches(['-', '.']))},
        "involvedObject": regarding,
        "type": if notice.rule == AUDIT.name { "Normal" } else { "Warning" },
        "reason": notice.rule.split('-').map(capitalised).collect::<String>(),
        "action": if notice.is_denial { "Deny" } else { "Admit" },
        "message": notice.message,
        "source": {"component": "podfit"},
        "reportingComponent": "podfit",
        "firstTimestamp": now, "lastTimestamp": now, "count": 1,
    });
    let events = Api::<Event>::namespaced(client.clone(), &regarding.namespace);
    match events.create(&PostParams::default(), &serde_json::from_value(event)?).await {
        Err(kube::Error::Api(status)) if status.code == 409 => Ok(()),
        Err(kube::Error::Api(status)) => Err(status.message.into()),
        result => Ok(result.map(drop)?),
    }
}

fn digest(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl Notice {
    /// Without the uid, which is a new one each time that a denied object is sent again.
    fn topic(&self) -> u64 {
        let Regarding { kind, namespace, name, .. } = &self.regarding;
        digest((kind, namespace, name, self.rule, self.is_denial))
    }
}

/// The rate bounds its memory: an entry is made for each Event, and lasts for [`SAME_AGAIN`].
#[derive(Default)]
struct Limiter {
    /// The last Event on each topic.
    written: HashMap<u64, (Instant, Notice)>,
    /// When the Events so far will have been paid for.
    paid_at: Option<Instant>,
}

impl Limiter {
    fn admits(&mut self, notice: &Notice, now: Instant) -> bool {
        let topic = notice.topic();
        let is_repeat = self.written.get(&topic).is_some_and(|(at, last)| {
            let uids = [&last.regarding.uid, &notice.regarding.uid];
            let is_made_anew =
                !notice.is_denial && uids[0] != uids[1] && uids.iter().all(|uid| !uid.is_empty());
            !is_made_anew
                && now - *at < if last.message == notice.message { SAME_AGAIN } else { RULE_AGAIN }
        });
        let paid_at = self.paid_at.map_or(now, |at| at.max(now)) + INTERVAL;
        if is_repeat || paid_at > now + INTERVAL * BURST {
            return false;
        }
        self.paid_at = Some(paid_at);
        self.written.retain(|_, (at, _)| now - *at < SAME_AGAIN);
        self.written.insert(topic, (now, notice.clone()));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notice(name: impl ToString, message: &str) -> Notice {
        let regarding = Regarding { name: name.to_string().into(), ..Regarding::default() };
        Notice { regarding, rule: "node-selector", is_denial: false, message: message.into() }
    }

    #[test]
    fn a_repeat_waits_and_new_words_wait_less() {
        let (mut limiter, start) = (Limiter::default(), Instant::now());
        let mut admits = |message, after| limiter.admits(&notice("web", message), start + after);
        assert!(admits("a", Duration::ZERO));
        assert!(!admits("b", RULE_AGAIN / 2) && !admits("a", RULE_AGAIN));
        assert!(admits("b", RULE_AGAIN));
        assert!(!admits("b", SAME_AGAIN) && admits("b", RULE_AGAIN + SAME_AGAIN));
    }

    #[test]
    fn a_flood_is_cut_to_the_rate_and_forgotten() {
        let (mut limiter, start) = (Limiter::default(), Instant::now());
        let mut flood = |after| {
            (0..1000).filter(|name| limiter.admits(&notice(name, ""), start + after)).count()
        };
        assert_eq!([flood(Duration::ZERO), flood(INTERVAL * 4)], [BURST as usize, 4]);
        limiter.admits(&notice("later", ""), start + SAME_AGAIN * 2);
        assert_eq!(limiter.written.len(), 1);
    }
}
