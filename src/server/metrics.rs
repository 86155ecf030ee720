//! Prometheus metrics. Every label value is a constant, so no request can add a series of its own.

use std::hash::Hash;
use std::sync::OnceLock;

use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tracing_appender::non_blocking::ErrorCounter;

use super::prelude::*;
use crate::model::resources::EPHEMERAL_STORAGE;
use crate::mutate::LeftOut;
use crate::schedule::growth::hidden_growth;

/// Set when the log is installed, which happens once in a process.
pub static DROPPED_LOG_LINES: OnceLock<ErrorCounter> = OnceLock::new();

type Labels<const N: usize> = [(&'static str, &'static str); N];

#[derive(educe::Educe)]
#[educe(Default)]
pub struct Metrics {
    reviews: Family<Labels<4>, Counter>,
    findings: Family<Labels<2>, Counter>,
    rules: Family<Labels<2>, Counter>,
    #[educe(Default = Family::new_with_constructor(latencies))]
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    #[educe(Default = from_zero("code", &[400, 403, 408, 413, 503]))]
    bad_requests: Family<[(&'static str, u16); 1], Counter>,
    #[educe(Default = from_zero("result", &["confirmed", "overturned", "failed"]))]
    confirmations: Family<Labels<1>, Counter>,
    left_out: Family<Labels<3>, Counter>,
    #[educe(Default = from_zero("action", &["deny", "mutate"]))]
    withheld: Family<Labels<1>, Counter>,
}

fn latencies() -> Histogram {
    Histogram::new(exponential_buckets(25e-6, 2.0, 18))
}

/// A rate misses the first increase of a series that does not start at zero.
fn from_zero<V: Copy + Eq + Hash>(
    label: &'static str,
    values: &[V],
) -> Family<[(&'static str, V); 1], Counter> {
    let family = Family::default();
    values.iter().for_each(|value| drop(family.get_or_create_owned(&[(label, *value)])));
    family
}

fn webhook_label(webhook: Webhook) -> (&'static str, &'static str) {
    ("webhook", if webhook == Webhook::Mutate { "mutate" } else { "validate" })
}

impl Metrics {
    pub fn count_review(
        &self,
        webhook: Webhook,
        kind: Option<Kind>,
        decision: &Decision,
        result: &'static str,
    ) {
        let (kind, verdict) = (kind.map_or("other", Kind::name), decision.verdict.name());
        self.reviews
            .get_or_create(&[
                webhook_label(webhook),
                ("kind", kind),
                ("verdict", verdict),
                ("result", result),
            ])
            .inc();
        for Diagnostic { rule, verdict, .. } in &decision.diagnostics {
            let verdict = ("verdict", verdict.name());
            self.findings.get_or_create(&[("check", rule.setting.name()), verdict]).inc();
            self.rules.get_or_create(&[("rule", rule.name), verdict]).inc();
        }
    }

    pub fn count_left_out(&self, left_out: &[LeftOut]) {
        for LeftOut { side, resource, reason } in left_out {
            let resource = [CPU, MEMORY]
                .into_iter()
                .find(|name| name == resource)
                .unwrap_or(EPHEMERAL_STORAGE);
            self.left_out
                .get_or_create(&[
                    ("field", side.field()),
                    ("resource", resource),
                    ("reason", reason.name()),
                ])
                .inc();
        }
    }

    pub fn count_withheld(&self, action: &'static str) {
        self.withheld.get_or_create(&[("action", action)]).inc();
    }

    pub fn observe_duration(&self, webhook: Webhook, duration: Duration) {
        self.durations.get_or_create(&[webhook_label(webhook)]).observe(duration.as_secs_f64());
    }

    pub fn count_bad_request(&self, status: http::StatusCode) {
        self.bad_requests.get_or_create(&[("code", status.as_u16())]).inc();
    }

    /// `overturned` means that fresh state showed that the denial would have been false.
    pub fn count_confirmation(&self, result: &'static str) {
        self.confirmations.get_or_create(&[("result", result)]).inc();
    }
}

impl Server {
    /// The counters, and gauges read at this moment.
    pub(super) fn scrape(&self) -> String {
        let mut registry = Registry::with_prefix("podfit");
        macro_rules! register {
            ($($field:ident as $name:literal: $help:literal,)*) => {
                $(registry.register($name, $help, self.metrics.$field.clone());)*
            };
        }
        register! {
            reviews as "reviews": "Reviews answered",
            left_out as "defaults_left_out": "Defaults that a pod did not get",
            withheld as "withheld": "Denials and patches that only the mode held back",
            rules as "rule_findings": "Findings reported, by rule",
            findings as "findings": "Findings reported",
            durations as "review_duration_seconds": "Time to answer a review",
            bad_requests as "bad_requests": "Requests that were not answered as reviews",
            confirmations as "confirmations": "Denials checked against the API server",
        }
        let dropped = DROPPED_LOG_LINES.get().map_or(0, ErrorCounter::dropped_lines);
        registry.register(
            "log_lines_dropped",
            "Log lines dropped because the log was not read in time",
            ConstCounter::new(dropped as u64),
        );

        let mut gauges = |name, help, label, values: Vec<(&'static str, i64)>| {
            let family = Family::<Labels<1>, Gauge>::default();
            for (of, value) in values {
                family.get_or_create(&[(label, of)]).set(value);
            }
            registry.register(name, help, family);
        };
        let watches: Vec<_> = self.live.iter().flat_map(|live| live.progress()).collect();
        let healthy =
            watches.iter().map(|(kind, progress)| (kind.name(), progress.is_healthy.into()));
        gauges(
            "watch_healthy",
            "Whether the watch is following changes",
            "kind",
            healthy.collect(),
        );
        let contact = watches.iter().map(|(kind, progress)| (kind.name(), progress.last_contact));
        gauges(
            "watch_last_contact_timestamp_seconds",
            "When the watch last heard from the API server",
            "kind",
            contact.collect(),
        );
        let by_kind = |count: &dyn Fn(Kind) -> usize| {
            Kind::ALL.iter().map(|kind| (kind.name(), count(*kind) as i64)).collect()
        };
        gauges(
            "index_objects",
            "Objects in the index",
            "kind",
            by_kind(&|kind| self.cluster.read().count(kind)),
        );
        let unreadable = by_kind(&|kind| self.cluster.read().unreadable(kind).count());
        gauges("unreadable_objects", "Objects that could not be read", "kind", unreadable);
        gauges(
            "certificate_expiry_timestamp_seconds",
            "When the certificate expires",
            "certificate",
            self.tls.slot.expiries(),
        );

        let mut gauge =
            |name, help, value: i64| registry.register(name, help, ConstGauge::new(value));
        let outdated = self.outdated_pools().len() as i64;
        gauge("outdated_node_pools", "Configured node pools that their nodes contradict", outdated);
        let may_grow = self.with_context(hidden_growth).is_some().into();
        gauge(
            "other_nodes_may_appear",
            "Whether unseen nodes turn denials into warnings",
            may_grow,
        );
        let is_valid = self.settings.is_valid().into();
        gauge("config_valid", "Whether the configuration file is the one in force", is_valid);

        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }
}
