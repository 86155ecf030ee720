//! One line for each denial, with nothing private in it.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::fixture::{cluster, log_lines, metric, needing, needing_in, serve_with};
use crate::support::objects::{merged, pod};
use crate::support::{Podfit, Review, assert_mentions, wait_for};

#[test]
fn a_denial_is_one_line_of_text_and_an_admission_is_none() {
    let podfit = serve_with(&[]);
    let (admitted, denied) = (needing("ssd"), needing("tape").by("dana"));
    podfit.mutate(&denied);
    for review in [&admitted, &denied, &needing_in("warn", "tape")] {
        podfit.validate(review);
    }
    podfit.log_with("would deny");
    let lines = log_lines(&podfit, "uid=");
    assert_eq!(lines.len(), 2, "{lines:?}");
    let uid = denied.body["request"]["uid"].as_str().unwrap();
    assert_mentions(&lines[0], &["denied", uid, r#"name="web""#, r#"user="dana""#, "disk=tape"]);
    assert_mentions(&lines[1], &["would deny", r#"namespace="warn""#]);
}

#[test]
fn in_json_every_line_is_an_object() {
    let podfit = serve_with(&["--log-format", "json"]);
    let answer = podfit.validate(&needing("tape"));
    let lines: Vec<Value> =
        podfit.log_with("denied").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let denial = lines.iter().find(|line| line["message"] == "denied").unwrap();
    let expected = json!({"level": "INFO", "kind": "Pod", "namespace": "default", "name": "web",
        "operation": "CREATE", "user": "admin", "dry_run": false, "check": "placement", "reason": answer.message});
    assert_eq!(&merged(denial.clone(), expected), denial);
}

#[test]
fn even_at_debug_nothing_else_of_a_body_is_logged() {
    const SECRET: &str = "s3cr3t";
    let podfit = serve_with(&["--log-level", "debug"]);
    let container = json!({"name": "app", "image": SECRET, "args": [SECRET], "env": [{"name": SECRET, "value": SECRET}]});
    let denied = merged(
        pod("default", "web", json!({"nodeSelector": {"disk": "tape"}, "containers": [container]})),
        json!({"metadata": {"annotations": {"token": SECRET}}}),
    );
    let unreadable = merged(denied.clone(), json!({"spec": {"hostNetwork": SECRET}}));
    for object in [denied, unreadable] {
        podfit.mutate(&Review::create(&object));
        podfit.validate(&Review::create(&object));
    }
    assert_eq!(
        podfit.post("/validate", json!({"request": SECRET}).to_string().as_bytes()).unwrap().0,
        400
    );
    podfit.validate(&needing("last"));
    assert_mentions(&podfit.log_with("disk=last"), &["disk=tape", "cannot be read"]);
    assert!(!podfit.log().contains(SECRET), "{}", podfit.log());
}

#[test]
fn hostile_text_stays_on_one_printable_line() {
    let hostile = "x\nFORGED ##[error]\r\x1b[2J\u{9b}\u{2028}\u{202e}\"".repeat(100);
    for format in ["text", "json"] {
        let podfit = serve_with(&["--log-format", format]);
        let object = pod(&hostile, &hostile, json!({"nodeSelector": {"disk": hostile}}));
        let mut review = Review::create(&object).by(&hostile);
        review.body["request"]["uid"] = json!("\nFORGED\x1b");
        let message = podfit.validate(&review).message;
        review.body["request"]["object"] = json!({"spec": hostile});
        let warning = podfit.validate(&review).warnings.remove(0);

        podfit.log_with("cannot be read");
        let lines = log_lines(&podfit, "FORGED");
        assert_eq!(lines.len(), 2, "{lines:?}");
        assert!(!podfit.log().contains("##["), "{lines:?}");
        for text in lines.iter().chain([&message, &warning]) {
            assert!(text.contains("FORGED") && text.len() < 4096, "{text}");
            assert!(text.chars().all(|c| (' '..='~').contains(&c)), "{text:?}");
        }
    }
}

#[test]
fn a_log_that_nobody_reads_blocks_neither_reviews_nor_shutdown() {
    const DENIALS: usize = 2000;
    let (reader, writer) = std::io::pipe().unwrap();
    let mut podfit = Podfit::on_snapshot(&cluster(), "{}").restarted(|command| {
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
    });
    for _ in 0..DENIALS {
        podfit.validate(&needing("tape")).denied(&["disk=tape"]);
    }
    let dropped = metric(&podfit, "podfit_log_lines_dropped_total") as usize;
    assert!(dropped > 0);

    // Every line that was not counted as dropped is still delivered.
    let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
    let kept = lines.by_ref().filter(|line| line.contains("disk=tape")).take(DENIALS - dropped);
    assert_eq!(kept.count(), DENIALS - dropped);
    podfit.validate(&needing("next"));
    assert_mentions(&lines.next().unwrap(), &["disk=next"]);

    for _ in 0..DENIALS {
        podfit.validate(&needing("tape"));
    }
    podfit.process.signal("TERM");
    assert!(wait_for("podfit exits", || podfit.process.exit_status()).success());
}
