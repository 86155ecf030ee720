//! A watch that has fallen behind must never cause a denial.

use std::thread;
use std::time::Instant;

use serde_json::json;

use crate::bad_input::assert_unknown;
use crate::fixture::{cluster, disk_node, metric, needing};
use crate::scripted_api::{Fault, ScriptedApi, Verb};
use crate::support::{Podfit, eventually};

const STALE: &[&str] = &["view of nodes", "may be out of date"];
/// A few nodes are listed at once. Among many, the cluster's version is read first.
const FEW: usize = 3;
const MANY: usize = 1100;

fn denying(nodes: usize) -> (ScriptedApi, Podfit) {
    let nodes = (0..nodes).map(|i| disk_node(&format!("m{i}"), "hdd"));
    let api = ScriptedApi::start(&cluster().into_iter().chain(nodes).collect::<Vec<_>>());
    let podfit = api.podfit().ready();
    await_denial(&podfit, "tape");
    (api, podfit)
}

fn await_denial(podfit: &Podfit, disk: &str) {
    eventually("the pod is denied", || !podfit.validate(&needing(disk)).allowed);
}

/// Gives the node `m1` another disk, of which the watch does not tell.
fn relabel_unseen(api: &ScriptedApi, disk: &str) {
    api.change(|state| {
        state.is_lagging = true;
        state.put(&disk_node("m1", disk));
    });
}

#[test]
fn a_denial_waits_for_the_watch_and_is_then_overturned() {
    for (nodes, read) in [(FEW, Verb::Confirm), (MANY, Verb::Version)] {
        let (api, podfit) = denying(nodes);
        let mut round = 0;
        // On a busy machine, a round may end as unknown instead.
        eventually("a denial is overturned", || {
            round += 1;
            let (disk, reads) = (format!("d{round}"), api.calls(read).len());
            relabel_unseen(&api, &disk);
            thread::scope(|scope| {
                let review = scope.spawn(|| podfit.validate(&needing(&disk)));
                eventually("podfit asks", || api.calls(read).len() > reads || review.is_finished());
                api.change(|state| state.is_lagging = false);
                let answer = review.join().unwrap();
                assert!(answer.allowed, "{answer:?}");
                answer.verdict == "fits"
            })
        });
        assert!(metric(&podfit, r#"podfit_confirmations_total{result="overturned"}"#) >= 1.0);
    }
}

#[test]
fn a_change_or_deletion_that_never_arrives_makes_it_unknown() {
    for nodes in [FEW, MANY] {
        let (api, podfit) = denying(nodes);
        relabel_unseen(&api, "tape");
        assert_unknown(&podfit.validate(&needing("tape")), STALE);
        api.change(|state| state.is_lagging = false);
        await_denial(&podfit, "paper");
        api.change(|state| {
            state.is_lagging = true;
            state.delete(&disk_node("m2", "hdd"));
        });
        assert_unknown(&podfit.validate(&needing("paper")), STALE);
    }
}

#[test]
fn a_read_that_fails_ends_or_freezes_confirms_nothing() {
    let (api, podfit) = denying(MANY);
    let faults: [fn() -> Fault; 3] =
        [|| Fault::Reply(500, String::new()), || Fault::Reply(200, String::new()), || Fault::Hang];
    for (read, fault) in [Verb::Version, Verb::Confirm]
        .into_iter()
        .flat_map(|read| faults.map(|fault| (read, fault)))
    {
        api.change(|state| {
            state.version += 1;
            state.misbehave(move |verb| (verb == read).then(fault));
        });
        assert_unknown(&podfit.validate(&needing("tape")), STALE);
    }
}

#[test]
fn many_nodes_are_listed_only_when_the_cluster_has_moved_past_their_watch() {
    let (api, podfit) = denying(MANY);
    assert_eq!(api.calls(Verb::Confirm).len(), 0);
    // Some other kind has changed.
    api.change(|state| state.version += 1);
    await_denial(&podfit, "tape");
    let pages = api.calls(Verb::Confirm).len();
    assert!(pages >= 2);
    await_denial(&podfit, "paper");
    assert_eq!(api.calls(Verb::Confirm).len(), pages);
}

#[test]
fn a_repeated_denial_is_still_denied_and_its_reads_are_rate_limited() {
    let (api, podfit) = denying(FEW);
    let (before, began) = (api.calls(Verb::Confirm).len(), Instant::now());
    for _ in 0..400 {
        podfit.validate(&needing("tape")).denied(&["disk=tape"]);
    }
    // A busy machine can only lower the rate.
    let allowed = 201.0 + 40.0 * began.elapsed().as_secs_f64();
    let reads = api.calls(Verb::Confirm).len() - before;
    assert!(reads as f64 <= allowed, "{reads} reads");
}

#[test]
fn a_new_node_whose_event_is_lost_makes_it_unknown() {
    let (api, podfit) = denying(MANY);
    api.change(|state| {
        state.put(&disk_node("new", "tape"));
        state.forget_events();
    });
    assert_unknown(&podfit.validate(&needing("tape")), STALE);
}

#[test]
fn a_list_without_a_usable_version_confirms_nothing() {
    let (api, podfit) = denying(FEW);
    let list = json!({"metadata": {"resourceVersion": "opaque"}, "items": []}).to_string();
    api.change(|state| {
        state.misbehave(move |verb| {
            (verb == Verb::Confirm).then(|| Fault::Reply(200, list.clone()))
        });
    });
    assert_unknown(&podfit.validate(&needing("tape")), STALE);
}

#[test]
fn a_cluster_restored_from_a_backup_is_listed_again() {
    let (api, podfit) = denying(FEW);
    api.change(|state| {
        state.version = 1;
        state.put(&disk_node("m1", "tape"));
        state.forget_events();
    });
    eventually("the pod fits", || {
        let answer = podfit.validate(&needing("tape"));
        assert!(answer.allowed, "{answer:?}");
        answer.verdict == "fits"
    });
    await_denial(&podfit, "paper");
}

#[test]
fn a_storm_of_denials_is_one_read_at_a_time() {
    let (api, podfit) = denying(FEW);
    let before = api.calls(Verb::Confirm).len();
    api.change(|state| state.misbehave(|_| Some(Fault::Hang)));
    thread::scope(|scope| {
        for _ in 0..40 {
            scope.spawn(|| assert_unknown(&podfit.validate(&needing("tape")), STALE));
        }
    });
    let reads = api.calls(Verb::Confirm).len() - before;
    assert!(reads < 20, "{reads} reads for 40 reviews");
}
