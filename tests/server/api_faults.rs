//! Lists and watches that hang, fail or make no sense.

use std::time::Duration;

use serde_json::json;

use crate::fixture::{cluster, disk_node, log_lines, metric, needing};
use crate::scripted_api::{Fault, ScriptedApi, Verb};
use crate::support::eventually;
use crate::support::objects::merged;

const NODES: &str = r#"podfit_index_objects{kind="Node"}"#;

#[test]
fn a_list_that_hangs_is_given_up_and_tried_again() {
    let api = ScriptedApi::start(&cluster());
    let mut hang = Some(Fault::Hang);
    api.change(|state| state.misbehave(move |_| hang.take()));
    let podfit = api.podfit();
    eventually("podfit is alive", || podfit.status("/healthz") == Some(200));
    assert_eq!(podfit.status("/readyz"), Some(503));
    let answer = podfit.validate(&needing("tape"));
    assert!(answer.allowed && answer.verdict == "unknown", "{answer:?}");

    let podfit = podfit.ready();
    podfit.log_with("did not answer in time");
    eventually("denials begin", || !podfit.validate(&needing("tape")).allowed);
}

#[test]
fn failures_are_retried_ever_more_slowly_and_logged_once() {
    type Script = fn(Verb) -> Option<Fault>;
    const FAILURE: &str = "{\"type\":\"ERROR\",\"object\":{\"code\":500}}\n";
    let scripts: [(Verb, Script, usize); 3] = [
        (Verb::List, |_| Some(Fault::Reply(500, String::new())), 1),
        (Verb::Watch, |verb| (verb == Verb::Watch).then(|| Fault::Reply(200, FAILURE.into())), 1),
        (Verb::Watch, |verb| (verb == Verb::Watch).then(|| Fault::Reply(200, String::new())), 0),
    ];
    let running = scripts.map(|(verb, script, lines)| {
        let api = ScriptedApi::start(&cluster());
        api.change(|state| state.misbehave(script));
        (api.podfit(), api, verb, lines)
    });
    for (podfit, api, verb, lines) in &running {
        eventually("five attempts were made", || api.calls(*verb).len() >= 5);
        // A busy machine can only make a pause longer.
        for (at, pair) in api.calls(*verb).windows(2).take(4).enumerate() {
            assert!(pair[1] - pair[0] >= Duration::from_millis(100 << at), "{verb:?}: pause {at}");
        }
        assert_eq!(log_lines(podfit, "nodes\"").len(), *lines, "{}", podfit.log());
        api.change(|state| state.behave());
    }
    for (podfit, ..) in &running {
        eventually("denials begin", || !podfit.validate(&needing("tape")).allowed);
    }
}

#[test]
fn an_event_that_makes_no_sense_brings_a_new_list() {
    let api = ScriptedApi::start(&cluster());
    let podfit = api.podfit().ready();
    let events = [
        r#"{"type": "ADDED", "object": {"s3cr3t"#,
        r#""s3cr3t""#,
        r#"{"type": "DELETED", "object": {"metadata": 7}}"#,
        r#"{"type": "ERROR", "object": {"code": 500}}"#,
    ];
    for (count, event) in events.into_iter().enumerate() {
        let disk = format!("d{count}");
        api.change(|state| {
            state.put(&disk_node(&disk, &disk));
            state.forget_events();
            state.emit(event.into());
        });
        eventually("the node is listed", || metric(&podfit, NODES) == count as f64 + 2.0);
        assert!(podfit.validate(&needing(&disk)).allowed);
        assert_eq!(podfit.status("/readyz"), Some(200));
    }
    eventually("denials are back", || !podfit.validate(&needing("tape")).allowed);
    podfit.log_with("answer is not valid");
    assert!(!podfit.log().contains("s3cr3t"), "{}", podfit.log());
}

#[test]
fn a_page_that_is_too_large_is_asked_for_in_smaller_ones() {
    let bulk = json!({"status": {"images": "a".repeat(100 << 10)}});
    let nodes: Vec<_> =
        (0..170).map(|i| merged(disk_node(&format!("n{i}"), "ssd"), bulk.clone())).collect();
    let api = ScriptedApi::start(&nodes);
    let podfit = api.podfit().ready();
    assert_eq!(metric(&podfit, NODES), 170.0);
    assert!((3..=5).contains(&api.calls(Verb::List).len()), "one refused page, then a few");
}

#[test]
fn unreadable_objects_stop_denials_but_not_the_sync_and_few_are_logged() {
    let broken = json!({"spec": {"unschedulable": "s3cr3t"}});
    let nodes: Vec<_> =
        (0..50).map(|i| merged(disk_node(&format!("b{i}"), "tape"), broken.clone())).collect();
    let api = ScriptedApi::start(&[cluster(), nodes.clone()].concat());
    let podfit = api.podfit().ready();
    assert_eq!(metric(&podfit, r#"podfit_unreadable_objects{kind="Node"}"#), 50.0);
    assert_eq!(podfit.validate(&needing("tape")).verdict, "unknown");
    podfit.log_with(" ready ");
    assert_eq!(log_lines(&podfit, "cannot read an object").len(), 10);
    assert!(!podfit.log().contains("s3cr3t"));

    api.change(|state| nodes.iter().for_each(|node| state.delete(node)));
    eventually("denials begin", || !podfit.validate(&needing("tape")).allowed);
}
