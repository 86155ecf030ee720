//! Bodies that are not reviews, objects that cannot be read, and what newer versions may send.

use serde_json::{Value, json};

use crate::clients::{promising, sending, until_closed};
use crate::fixture::{cluster, needing, needing_in, serve};
use crate::support::objects::{HOSTNAME, container, deployment, merged, one_per, pod, requesting};
use crate::support::{Answer, Podfit, Review, assert_mentions};

#[track_caller]
pub fn assert_unknown(answer: &Answer, facts: &[&str]) {
    assert!(answer.allowed && answer.verdict == "unknown", "{answer:?}");
    assert_mentions(&answer.warnings.join("\n"), facts);
}

#[test]
fn what_is_not_a_review_gets_400_with_the_cause() {
    let podfit = serve();
    let changed = |patch| merged(needing("ssd").body, patch).to_string().into_bytes();
    let cases: [(Vec<u8>, &str); 13] = [
        (b"".into(), "EOF while parsing"),
        (b"kind: Pod".into(), "line 1 column 1"),
        (b"{\"request\": {\"uid\": \"\xff\"}}".into(), "invalid utf-8"),
        (br#"{"request": {"uid": "a""#.into(), "EOF while parsing"),
        (br#"[null, null, {"uid": "a"}]"#.into(), "not a JSON object"),
        (b"[".repeat(100_000), "invalid type: sequence"),
        (changed(json!({"apiVersion": "admission.k8s.io/v1beta1"})), "admission.k8s.io/v1:"),
        (changed(json!({"kind": "Pod"})), "apiVersion and kind"),
        (changed(json!({"request": null})), "no request"),
        (changed(json!({"request": {"uid": null}})), "no request.uid"),
        (changed(json!({"request": {"uid": "u".repeat(300)}})), "more than 256 bytes"),
        (changed(json!({"request": {"uid": "u".repeat(30_000)}})), "more than 256 bytes"),
        (changed(json!({"request": {"dryRun": "\x1b[2J\n".repeat(500)}})), "invalid type: string"),
    ];
    for (body, cause) in cases {
        for path in ["/mutate", "/validate"] {
            let (status, text) = podfit.post(path, &body).unwrap();
            assert_eq!(status, 400, "{cause}: {text}");
            assert_mentions(&text, &[cause]);
            assert!(text.len() < 400 && !text.trim_end().contains(char::is_control), "{text:?}");
        }
    }

    let cut_short = sending(&podfit, &[&*promising(100), b"{"].concat());
    cut_short.sock.shutdown(std::net::Shutdown::Write).unwrap();
    until_closed(cut_short);
    assert_mentions(&until_closed(sending(&podfit, b"\0\0 not HTTP\r\n\r\n")), &["400"]);
    assert_eq!(podfit.validate(&needing("ssd")).verdict, "fits");
}

#[test]
fn an_unreadable_object_keeps_its_uid_and_is_admitted_with_a_warning() {
    let podfit = serve();
    let of_spec = |spec| pod("default", "web", spec);
    let cases = [
        (Value::Null, "does not hold it"),
        (json!([]), "not a JSON object"),
        (of_spec(json!({"containers": 7})), "spec.containers: invalid type"),
        (of_spec(requesting(json!({"cpu": "lots"}))), "requests.cpu: \"lots\" is not a quantity"),
        (of_spec(json!({"tolerations": vec![json!({}); 50_001]})), "more than 50000 entries"),
        (
            of_spec(json!({"nodeName": "n".repeat(9000)})),
            "spec.nodeName: a string is longer than 8 KiB",
        ),
    ];
    for (object, cause) in cases {
        let mut review = needing("tape");
        review.body["request"]["object"] = object;
        assert_unknown(&podfit.validate(&review), &["cannot read the object", cause]);
        let mutated = podfit.mutate(&review);
        assert!(mutated.allowed && mutated.patch.is_empty(), "{mutated:?}");
        assert_mentions(&mutated.warnings[0], &[cause]);
    }
}

#[test]
fn a_pod_without_a_spec_gets_no_patch_that_cannot_apply() {
    let blank = merged(pod("default", "web", json!({})), json!({"spec": null}));
    assert_eq!(serve().mutate(&Review::create(&blank)).patched(&blank), blank);
}

#[test]
fn a_long_value_where_it_is_valid_is_read_to_its_end() {
    let with_env = |last: &str| {
        let env = json!({"env": [{"name": "SCRIPT", "value": "\"\\\n".repeat(9000) + last}]});
        let containers = json!({"containers": [merged(container(json!({})), env)]});
        deployment("default", "web", 1, merged(one_per(HOSTNAME, "web"), containers))
    };
    let old = merged(with_env("a"), json!({"status": {"replicas": 1, "availableReplicas": 1}}));
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-1", "controller": true});
    let running = merged(
        pod("default", "web", old["spec"]["template"]["spec"].clone()),
        json!({"metadata": {"labels": {"pod-template-hash": "1"}, "ownerReferences": [owner]},
            "spec": {"nodeName": "n1"},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}),
    );
    let podfit = Podfit::on_snapshot(&[cluster(), vec![running]].concat(), "{}");

    // Only the value's last byte says whether a rollout starts, and this one would hang.
    assert!(podfit.validate(&Review::update(&old, &with_env("a"))).allowed);
    podfit.validate(&Review::update(&old, &with_env("b"))).denied(&["would hang"]);
}

#[test]
fn fields_kinds_and_values_of_newer_versions_are_tolerated() {
    let podfit = serve();
    let new = json!({"newIn2030": {"a": [1, null, "b"]}});
    let everywhere = json!({"request": merged(new.clone(), json!({"userInfo": new,
        "object": {"metadata": new, "status": new, "spec": merged(new.clone(), json!({"affinity": new}))}}))});
    let body = merged(merged(needing("tape").body, everywhere), new);
    podfit.validate(&Review { body }).denied(&["disk=tape"]);

    let term =
        json!({"matchExpressions": [{"key": "disk", "operator": "Resembles", "values": ["x"]}]});
    let required =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
    let spread = json!({"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "AskLater"});
    for spec in [
        json!({"affinity": {"nodeAffinity": required}}),
        json!({"topologySpreadConstraints": [spread]}),
    ] {
        let answer = podfit.validate(&Review::create(&pod("default", "web", spec)));
        assert_unknown(&answer, &["that podfit does not know"]);
    }
    let toleration = json!({"key": "a", "operator": "Roughly", "effect": "NoNothing"});
    let tolerant = pod("default", "web", json!({"tolerations": [toleration]}));
    assert_eq!(podfit.validate(&Review::create(&tolerant)).verdict, "fits");
    let patched = podfit.mutate(&Review::create(&tolerant)).patched(&tolerant);
    assert_eq!(patched["spec"]["tolerations"][0], toleration);

    for request in [
        json!({"operation": "TELEPORT"}),
        json!({"subResource": "hologram"}),
        json!({"kind": {"group": "example.com"}, "resource": {"group": "example.com"}}),
    ] {
        let review = Review { body: merged(needing("tape").body, json!({"request": request})) };
        let answer = podfit.validate(&review);
        assert!(answer.allowed && answer.warnings.is_empty(), "{request}: {answer:?}");
        assert!(podfit.mutate(&review).patch.is_empty(), "{request}");
    }
}

#[test]
fn a_decision_that_needs_too_much_work_is_unknown() {
    let podfit = serve();
    let too_much = ["more work than one decision may take"];
    let spec =
        json!({"nodeSelector": {"disk": "tape"}, "tolerations": vec![json!({"key": "a"}); 5000]});
    let review = Review::create(&pod("default", "web", spec));
    assert_unknown(&podfit.validate(&review), &too_much);
    assert_mentions(&podfit.mutate(&review).warnings[0], &too_much);

    // Few enough entries to be looked at, but each is compared with every other, in every pool.
    let pools: Vec<_> =
        (0..20).map(|i| json!({"name": format!("p{i}"), "allocatable": {"cpu": "4"}})).collect();
    let podfit = Podfit::on_snapshot(&cluster(), &json!({"nodePools": pools}).to_string());
    let selecting = |count| {
        let labels: serde_json::Map<_, _> =
            (0..count).map(|i| (format!("k{i}"), json!("v"))).collect();
        podfit.validate(&Review::create(&pod("default", "web", json!({"nodeSelector": labels}))))
    };
    selecting(3).denied(&["k0=v"]);
    assert_unknown(&selecting(3000), &too_much);
}

#[test]
fn an_answer_that_kubectl_prints_gives_no_command_to_a_ci_runner() {
    let podfit = serve();
    for namespace in ["enforce", "warn"] {
        let answer = format!("{:?}", podfit.validate(&needing_in(namespace, "###[error]")));
        assert!(answer.contains("[error]") && !answer.contains("##"), "{answer}");
    }
}
