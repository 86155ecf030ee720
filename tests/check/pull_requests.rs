//! `-o sarif`, `-o github`, `--fail-on`, `--quiet` and the output of `helm template`.

use std::fs;

use serde_json::json;
use serde_sarif::sarif::{ResultLevel, Sarif};

use crate::command::{Run, check, list, podfit, run};
use crate::support::assert_mentions;
use crate::support::objects::*;

/// Each offending field has a comment that names its rule.
const YAML: &str = "\
# A comment before the first document.
---
apiVersion: v1
kind: ConfigMap
metadata: {name: notes}
data:
  text: |
    ---
    disk: tape

---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: first
    spec:
      # disk: ssd
      nodeSelector: &tape

        disk: tape # node-selector
      containers: &small
        - {name: app}
  - apiVersion: v1
    kind: Pod
    metadata: {name: aliased}
    spec:
      containers: *small
      nodeSelector: *tape # node-selector
  - apiVersion: v1
    kind: Pod
    metadata: {name: merged}
    spec:
      containers: *small
      nodeSelector:
        kubernetes.io/os: linux
        <<: *tape # node-selector
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: big}
spec:
  selector: {matchLabels: {app: big}}
  template:
    metadata: {labels: {app: big}}
    spec:
      containers:
      - name: small
        args: [one,
          two]
      - name: large
        resources:
          requests:
            memory: 1Gi
            cpu: # request-too-large
              99
";

/// Checks a file of this name, from the folder that holds it.
fn check_file(name: &str, text: &str, flags: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cluster.json"), list(&[node("n", json!({"disk": "ssd"}))]))
        .unwrap();
    fs::write(folder.path().join(name), text).unwrap();
    let mut command = podfit(&format!("check --snapshot cluster.json {flags}"));
    let path =
        if name == "-" { name.into() } else { folder.path().canonicalize().unwrap().join(name) };
    run(command.current_dir(&folder).arg(path), text)
}

/// The rule, file and line of each result, as another library reads them. Line 0 is none.
fn places(run: &Run) -> Vec<(String, String, usize)> {
    let log: Sarif =
        serde_json::from_str(&run.stdout).unwrap_or_else(|why| panic!("{why}: {run:?}"));
    assert_eq!(log.version, "2.1.0");
    let rules = log.runs[0].tool.driver.rules.as_ref().unwrap();
    let results = log.runs[0].results.as_ref().unwrap().iter();
    let place = |result: &serde_sarif::sarif::Result| {
        let rule = &rules[result.rule_index.unwrap() as usize];
        assert_eq!(result.rule_id.as_ref(), Some(&rule.id));
        assert!(
            rule.help.is_some()
                && rule.short_description.is_some()
                && rule.full_description.is_some()
        );
        assert_eq!(result.level, Some(ResultLevel::Error));
        let at = result.locations.as_ref().unwrap()[0].physical_location.clone().unwrap();
        let line = at.region.map_or(0, |it| it.start_line.unwrap());
        (rule.id.clone(), at.artifact_location.unwrap().uri.unwrap(), line as usize)
    };
    results.map(place).collect()
}

#[test]
fn sarif_points_at_the_field_in_yaml() {
    let marked = YAML.lines().zip(1..).filter_map(|(text, line)| {
        let rule = text.split_once("# ").filter(|(_, rule)| !rule.contains(' '))?.1;
        Some((rule.to_owned(), "my%20app.yaml".to_owned(), line))
    });
    let expected: Vec<_> = marked.collect();
    assert_eq!(expected.len(), 4);
    for text in [YAML.to_owned(), YAML.replace('\n', "\r\n"), format!("\u{feff}{YAML}")] {
        let run = check_file("my app.yaml", &text, "-o sarif");
        assert_eq!((places(&run), run.code), (expected.clone(), 1));
        assert_mentions(
            &run.stdout,
            &["Pod default/first: can never be scheduled", "Add a node with disk=tape."],
        );
    }
}

#[test]
fn sarif_points_at_the_field_in_json() {
    let on_tape = |name| pod("default", name, json!({"nodeSelector": {"disk": "tape"}}));
    let all = json!({"apiVersion": "v1", "kind": "List", "items": [pod("default", "fine", json!({})), on_tape("a")]});
    let pretty = format!("{all:#}\n{:#}\n", on_tape("b"));
    for text in [pretty.replace('\n', "\r\n"), pretty.replace("\": ", "\":\n"), pretty] {
        let lines = text.lines().zip(1..).filter(|(text, _)| text.contains("\"disk\""));
        let expected: Vec<_> =
            lines.map(|(_, line)| ("node-selector".into(), "app.json".into(), line)).collect();
        assert_eq!(
            (places(&check_file("app.json", &text, "-o sarif")), expected.len()),
            (expected, 2)
        );
    }
    let fine = pod("default", "fine", json!({})).to_string();
    assert_eq!(places(&check_file("app.json", &fine, "-o sarif")), []);
}

#[test]
fn a_manifests_text_stays_text() {
    let name = "a\n::error::[click](https://example.com) {0} 100%0A\u{1b}";
    let manifest = pod("default", name, json!({"nodeSelector": {"disk": "tape"}})).to_string();
    let github = check_file("a,b:c.json", &manifest, "-o github -q").stdout;
    let start = r"::error file=a%2Cb%3Ac.json,line=1,title=podfit%3A node-selector::Pod default/a\n::error::";
    assert!(github.starts_with(start) && github.lines().count() == 1, "{github}");
    assert_mentions(&github, &[r"100%250A\u{1b}", "Add a node with disk=tape."]);

    let sarif = check_file("a.json", &manifest, "-o sarif").json();
    let message = sarif["runs"][0]["results"][0]["message"]["text"].as_str().unwrap();
    assert_mentions(message, &[r"\[click\](https://example.com) {{0}}"]);
    assert!(!message.contains(char::is_control));
}

#[test]
fn a_manifests_text_is_no_markup_in_sarif() {
    let manifest = pod("default", "<img src=x> **a** `b` _c_d &lt;", json!({"nodeName": "gone"}));
    let sarif = check_file("a.json", &manifest.to_string(), "-o sarif").json();
    let message = sarif["runs"][0]["results"][0]["message"]["text"].as_str().unwrap();
    assert_mentions(message, &[r"\<img src=x> \*\*a\*\* \`b\` \_c_d \&lt;"]);
}

#[test]
fn helms_output_is_reported_under_its_templates() {
    let pod = |name| {
        format!(
            "apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\nspec:\n  containers: [{{name: a}}]\n  nodeSelector: {{disk: tape}}\n"
        )
    };
    let text = format!(
        "---\n# Source: shop/templates/a.yaml\n{}---\n# Source: shop/charts/db/templates/b.yaml\n# More.\n{}---\n# Source: https://example.com/templates/c.yaml\n{}",
        pod("a"),
        pod("b"),
        pod("c")
    );
    let at = |flags: &str| -> Vec<_> {
        let found = places(&check_file("-", &text, &format!("-o sarif {flags}")));
        found.into_iter().map(|(_, file, line)| format!("{file}:{line}")).collect()
    };
    assert_eq!(
        at(""),
        ["shop/templates/a.yaml:0", "shop/charts/db/templates/b.yaml:0", "stdin:25"]
    );
    assert_eq!(at("--chart ./deploy/chart/")[0], "deploy/chart/templates/a.yaml:0");
    assert_mentions(
        &check_file("-", &text, "").stdout,
        &["Pod default/a  shop/templates/a.yaml (stdin:3)\n"],
    );
    assert_mentions(
        &check_file("all.yaml", &text, "").stdout,
        &["shop/templates/a.yaml", "/all.yaml:3)"],
    );
    check_file("-", &text.replace("containers", "containrs"), "")
        .refused(&["shop/templates/a.yaml (stdin:7)"]);
    assert_mentions(
        &check_file("-", &text, "-o github").stdout,
        &["file=shop/templates/a.yaml,title="],
    );
}

#[test]
fn each_level_of_fail_on_is_stricter_than_the_last() {
    let cordoned = merged(node("n", json!({})), json!({"spec": {"unschedulable": true}}));
    let in_mode = |mode: &str| {
        merged(namespace("default"), json!({"metadata": {"labels": {"podfit.io/mode": mode}}}))
    };
    let huge = requesting(json!({"cpu": "99"}));
    for (cluster, spec, codes) in [
        (vec![node("n", json!({}))], json!({}), [0, 0, 0, 0]),
        (vec![in_mode("off")], huge.clone(), [0, 0, 0, 0]),
        (vec![], json!({}), [0, 0, 0, 1]),
        (vec![cordoned], json!({}), [0, 0, 1, 1]),
        (vec![node("n", json!({})), in_mode("warn")], huge.clone(), [0, 1, 1, 1]),
        (vec![node("n", json!({}))], huge, [1, 1, 1, 1]),
    ] {
        let release = [pod("default", "web", spec)];
        let flags = ["", "--fail-on never", "--fail-on waits", "--fail-on unknown"];
        assert_eq!(flags.map(|flags| check(&cluster, &release, flags).code), codes, "{cluster:?}");
    }
}

#[test]
fn quiet_prints_only_findings() {
    let fine = pod("default", "fine", json!({}));
    assert_eq!(check_file("a.json", &fine.to_string(), "--quiet").stdout, "");
    let both = [fine, pod("default", "stuck", json!({"nodeSelector": {"disk": "tape"}}))];
    let text = check_file("a.json", &list(&both), "-q").stdout;
    assert!(
        text.contains("disk=tape") && !["fine", "judged", "QoS"].iter().any(|it| text.contains(it)),
        "{text}"
    );
    check_file("a.json", &list(&both), "-q -o json").gives(1, &["stuck never"]);
}

#[test]
fn the_pre_commit_hook_takes_its_arguments_and_then_the_files() {
    let hooks: serde_json::Value =
        serde_saphyr::from_str(include_str!("../../.pre-commit-hooks.yaml")).unwrap();
    let entry = hooks[0]["entry"].as_str().unwrap().strip_prefix("podfit ").unwrap();
    let hook =
        |files| run(&mut podfit(&format!("{entry} --snapshot examples/cluster.yaml {files}")), "");
    let passing = hook("examples/manifests/spread.yaml");
    assert_eq!((passing.code, passing.stdout.as_str()), (0, ""));
    assert_eq!(hook("examples/manifests/spread.yaml examples/manifests/typo.yaml").code, 1);
}

#[test]
fn the_age_of_a_snapshot_is_shown() {
    let folder = tempfile::tempdir().unwrap();
    let taken = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(75);
    let head = json!({"takenAt": taken, "server": "prod.example.com:443"});
    fs::write(
        folder.path().join("s.json"),
        format!(r#"{{"apiVersion":"v1","kind":"List","metadata":{head},"items":[]}}"#),
    )
    .unwrap();
    let check = |flags| {
        run(podfit(&format!("check --all --snapshot s.json {flags}")).current_dir(&folder), "")
    };
    assert_mentions(&check("").stdout, &["prod.example.com:443", "3 days old"]);
    assert_eq!(check("-o json").json()["snapshot"]["server"], "prod.example.com:443");
    check("--installed").refused(&["--installed: the snapshot records no installed podfit"]);
}
