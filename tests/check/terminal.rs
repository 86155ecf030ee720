//! Colour, escapes, and the ways to call the binary.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::command::{list, podfit, run};
use crate::support::assert_mentions;
use crate::support::objects::{container, merged, node, pod};

const TYPO: &str = "check --snapshot examples/cluster.yaml -f examples/manifests/typo.yaml";

#[test]
fn a_pipe_gets_colour_only_when_it_is_forced() {
    let has_colour = |variables: &[&str]| {
        let variables = variables.iter().map(|name| (name, "1"));
        run(podfit(TYPO).envs(variables), "").stdout.contains('\x1b')
    };
    assert!(!has_colour(&[]));
    assert!(has_colour(&["CLICOLOR_FORCE"]));
    assert!(!has_colour(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn text_from_a_manifest_cannot_steer_the_terminal() {
    const HOSTILE: &str = "x\x1b]0;title\x07\r\u{9b}2J\u{202e}";
    let app = merged(container(json!({})), json!({"name": HOSTILE}));
    let judged =
        pod(HOSTILE, HOSTILE, json!({"nodeSelector": {HOSTILE: HOSTILE}, "containers": [app]}));
    let misnamed = json!({"apiVersion": "x.io/v1", "kind": HOSTILE});
    let mistaken = pod("default", "p", json!({HOSTILE: 1}));

    for input in [judged, misnamed, mistaken].map(|object| object.to_string()) {
        for format in ["text", "json"] {
            let mut command = podfit("check --snapshot examples/cluster.yaml -f - -o");
            // Without colour, escapes are stripped on the way out, which would hide a leak.
            let run = run(command.arg(format).env("CLICOLOR_FORCE", "1"), &input);
            let shown = run.stdout + &run.stderr;
            assert!(shown.contains("]0;title"), "{shown}");
            for raw in ["\x1b]", "\x07", "\r", "\u{9b}", "\u{202e}"] {
                assert!(!shown.contains(raw), "{raw:?} in {shown:?}");
            }
        }
    }
}

#[test]
fn no_input_gives_a_command_to_a_ci_runner() {
    // It is long, so that a line is wrapped just before one of the words.
    let text = "::error::a ##[error]b ##vso[task.complete]c ".repeat(4) + &"::error::d ".repeat(12);
    let stuck = pod("default", "stuck", json!({"nodeName": "n"}));
    let stuck = merged(stuck, json!({"status": {"phase": "Pending"}}));
    let event = json!({"apiVersion": "v1", "kind": "Event", "type": "Warning", "message": text,
        "metadata": {"name": "e"},
        "involvedObject": {"kind": "Pod", "namespace": "default", "name": "stuck"}});
    let cluster = list(&[node("n", json!({"disk": text})), node(&text, json!({})), stuck, event]);
    let judged = pod("default", &text, json!({"nodeSelector": {"disk": "tape"}}));
    let mistaken = pod("default", "p", json!({format!("a\n{text}"): 1}));

    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("app")).unwrap();
    for (name, content) in [
        ("cluster.json", cluster),
        ("app/a\n::error::b ##[error].json", judged.to_string()),
        ("mistaken.json", mistaken.to_string()),
    ] {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    let unknown_flag = format!("--a\n{text}");
    for words in [
        &["check", "-f", "app"][..],
        &["check", "-f", "app", "-o", "json"],
        &["check", "-f", "app", "-o", "sarif"],
        &["check", "-f", "app", "-o", "github"],
        &["check", "-f", "mistaken.json"],
        &["check", &unknown_flag],
        &["why"],
        &["why", "-o", "json"],
    ] {
        let mut command = podfit("");
        let run = run(command.args(words).arg("--snapshot=cluster.json").current_dir(&folder), "");
        let shown = run.stdout + &run.stderr;
        assert_mentions(&shown, &["task.complete"]);
        let is_own = |line: &str| {
            words.contains(&"github")
                && (line.starts_with("::error file=")
                    || line.starts_with("::notice title=podfit::"))
        };
        for line in shown.lines() {
            let is_command = line.trim_start().starts_with("::") && !is_own(line);
            assert!(!is_command && !line.contains("##"), "{words:?}: {line}");
        }
    }
}

#[test]
fn a_reader_that_leaves_does_not_change_the_exit_status() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = podfit(TYPO).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(1), &b""[..]));
}

#[test]
fn it_knows_its_name_as_a_kubectl_plugin() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("kubectl-podfit");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_podfit"), &link).unwrap();
    let help = run(Command::new(link).args(["check", "--help"]), "").stdout;
    assert_mentions(&help, &["Usage: kubectl podfit check", "Examples:"]);
}

#[test]
fn it_has_a_version_and_completions() {
    let version = run(&mut podfit("--version"), "").stdout;
    assert_eq!(version, concat!("podfit ", env!("CARGO_PKG_VERSION"), "\n"));
    for shell in ["bash", "zsh", "fish"] {
        let script = run(podfit("completions").arg(shell), "").stdout;
        assert_mentions(&script, &["without-nodes"]);
    }
}

#[test]
fn lines_fit_the_width_and_what_every_pod_gets_is_said_once() {
    for line in [
        "check --snapshot examples/cluster.yaml --config examples/config.yaml -f examples/manifests",
        "check --snapshot examples/running.yaml --all --changes",
        "capacity --snapshot examples/busy.yaml",
        "outage --snapshot examples/busy.yaml",
    ] {
        let output = run(podfit(line).env("COLUMNS", "80"), "").stdout;
        assert!(
            output.lines().count() > 5 && output.lines().all(|it| it.chars().count() <= 80),
            "{output}"
        );
        assert!(output.matches("podfit.io/qos=burstable").count() <= 1, "{output}");
    }
}
