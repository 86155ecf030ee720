//! What decides between a denial and a warning, and changing it while the server runs.

use serde_json::json;

use crate::fixture::{cluster, log_lines, metric, needing, needing_in, serve};
use crate::support::objects::{pod, requesting};
use crate::support::{Podfit, Review, assert_mentions, eventually};

/// What becomes of a pod that no node suits, and its verdict.
fn fate(podfit: &Podfit, namespace: &str) -> (&'static str, String) {
    let answer = podfit.validate(&needing_in(namespace, "tape"));
    let is_warned = answer.warnings.iter().any(|warning| warning.contains("disk=tape"));
    let fate = match (answer.allowed, is_warned) {
        (false, _) => "denied",
        (true, true) => "warned",
        (true, false) => "admitted",
    };
    (fate, answer.verdict)
}

#[test]
fn a_namespace_label_overrides_the_mode_and_the_verdict_stays_true() {
    for (mode, unlabelled) in [("enforce", "denied"), ("warn", "warned")] {
        let podfit = Podfit::on_snapshot(&cluster(), &format!("mode: {mode}"));
        assert_eq!(fate(&podfit, "default"), (unlabelled, "never".into()));
        assert_eq!(fate(&podfit, "enforce"), ("denied", "never".into()));
        assert_eq!(fate(&podfit, "warn"), ("warned", "never".into()));
        assert_eq!(fate(&podfit, "off"), ("admitted", "unknown".into()));
        assert_eq!(podfit.validate(&needing("ssd")).verdict, "fits");
        assert!(!podfit.mutate(&needing_in("warn", "ssd")).patch.is_empty());
        assert!(podfit.mutate(&needing_in("off", "ssd")).patch.is_empty());
    }
}

#[test]
fn each_check_has_its_own_setting() {
    let over_quota = Review::create(&pod("small", "web", requesting(json!({"cpu": "2"}))));
    let podfit = Podfit::on_snapshot(&cluster(), "checks: {placement: warn}");
    assert_eq!(fate(&podfit, "enforce"), ("warned", "never".into()));
    podfit.validate(&over_quota).denied(&["compute", "requests.cpu"]);

    let podfit = Podfit::on_snapshot(&cluster(), "checks: {placement: off, quota: warn}");
    assert_eq!(fate(&podfit, "default").0, "admitted");
    let answer = podfit.validate(&over_quota);
    assert!(answer.allowed && answer.verdict == "never", "{answer:?}");
    assert_mentions(&answer.warnings[0], &["podfit: ", "compute"]);
}

#[test]
fn an_edit_is_loaded_and_a_bad_one_keeps_the_last_good_configuration() {
    let podfit = serve();
    podfit.reconfigure("mode: warn");
    eventually("the mode is warn", || fate(&podfit, "default").0 == "warned");

    let bad_edits = [
        ("mode: enforce\nchekcs: {}", "config.yaml:2: chekcs: unknown field. Did you mean checks?"),
        ("mode: [", "config.yaml:"),
        ("", "config.yaml: the file is empty"),
    ];
    for (count, (edit, cause)) in bad_edits.into_iter().enumerate() {
        podfit.reconfigure(edit);
        let refusals = || log_lines(&podfit, "keeping the last good configuration");
        eventually("the edit is refused", || refusals().len() > count);
        assert_eq!(refusals().len(), count + 1);
        assert_mentions(&refusals()[count], &[cause]);
        assert_eq!(fate(&podfit, "default").0, "warned");
        assert_eq!(metric(&podfit, "podfit_config_valid"), 0.0);
        assert_eq!(podfit.status("/readyz"), Some(200));
    }

    podfit.reconfigure("{}");
    eventually("the mode is enforce", || fate(&podfit, "default").0 == "denied");
    assert_eq!(metric(&podfit, "podfit_config_valid"), 1.0);
}

#[test]
fn an_exception_warns_until_its_date_and_is_then_logged() {
    let excepting = |rest: &str| {
        format!("exceptions:\n- namespace: default\n  name: web\n  reason: tape is due\n  {rest}")
    };
    let podfit = Podfit::on_snapshot(&cluster(), &excepting("until: 2999-01-31"));
    assert_mentions(&podfit.validate(&needing("tape")).warnings[0], &["2999-01-31", "tape is due"]);
    assert_eq!(fate(&podfit, "enforce").0, "denied");

    podfit.reconfigure(&excepting("until: 2020-01-31"));
    assert_mentions(&podfit.log_with("an exception has expired"), &["2020-01-31", "tape is due"]);
    podfit.validate(&needing("tape")).denied(&["Its exception has expired"]);

    podfit.reconfigure(&excepting("until: 2999-01-31\n  rule: node-selctor"));
    podfit.log_with("config.yaml:6: exceptions[0].rule: there is no rule");
    podfit.reconfigure(&excepting("until: 2999-01-31\n  rule: quota-exceeded"));
    podfit.log_with("Kubernetes itself refuses that");
    podfit.reconfigure(&excepting("until: 2999-01-31\n  kind: Deployments"));
    podfit.log_with("Did you mean Deployment?");
}
