//! As the chart starts it, podfit answers the API server without fail, and nobody else.

use std::fs;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::helm::CHART;
use crate::installation::{Installation, OWN_SECRET, Replica, VALUES};
use crate::support::objects::{pod, requesting};
use crate::support::{Review, assert_mentions, eventually, wait_for};

const KINDS: [&str; 2] = ["mutating", "validating"];
const UNCHECKED: &str = "webhooks are being registered";

/// Creates pods as dry runs, and notes each that did not pass through both webhooks.
struct Stream {
    stop: mpsc::Sender<()>,
    thread: JoinHandle<Vec<String>>,
}

impl Stream {
    fn start(installation: &Installation) -> Self {
        let (api, (stop, stopped)) = (installation.cluster.api.clone(), mpsc::channel());
        let fault = move || {
            let reply = api.dry_run(&pod("shop", "web", json!({})));
            let was_mutated =
                reply.body["metadata"]["annotations"]["podfit.io/injected"].is_string();
            (!was_mutated || !reply.warnings.is_empty())
                .then(|| format!("{} {} {:?}", reply.code, reply.message(), reply.warnings))
        };
        eventually("the API server calls podfit", || fault().is_none());
        let thread = thread::spawn(move || {
            let mut faults = Vec::new();
            while stopped.recv_timeout(Duration::from_millis(10)) == Err(RecvTimeoutError::Timeout)
            {
                faults.extend(fault());
            }
            faults
        });
        Self { stop, thread }
    }

    fn faults(self) -> Vec<String> {
        drop(self.stop);
        self.thread.join().unwrap()
    }

    #[track_caller]
    fn assert_lost_nothing(self) {
        assert_eq!(self.faults(), [""; 0]);
    }
}

fn huge_pod() -> Value {
    pod("shop", "huge", requesting(json!({"cpu": "99"})))
}

fn status(replica: &Replica, path: &str) -> u16 {
    replica.ask(path, &Review::create(&huge_pod())).0
}

fn path(installation: &Installation, kind: &str) -> String {
    let service = &installation.configuration(kind)["webhooks"][0]["clientConfig"]["service"];
    service["path"].as_str().unwrap_or("/").to_owned()
}

/// The `previous`, `current` or `next` path.
fn announced(installation: &Installation, kind: &str, which: &str) -> String {
    let annotation =
        &installation.configuration(kind)["metadata"]["annotations"]["podfit.io/paths"];
    let paths: Value = serde_json::from_str(annotation.as_str().unwrap()).unwrap();
    paths[which].as_str().unwrap().to_owned()
}

fn await_refusals(replicas: &[Replica], paths: &[&str]) {
    for (replica, path) in replicas.iter().flat_map(|it| paths.iter().map(move |path| (it, path))) {
        eventually(&format!("{path} is refused"), || status(replica, path) == 403);
    }
}

/// The chart as it was before it had secret paths.
fn chart_with_plain_paths() -> TempDir {
    let copy = TempDir::new().unwrap();
    let copied = Command::new("cp").arg("-R").arg(format!("{CHART}/.")).arg(copy.path()).status();
    assert!(copied.unwrap().success());
    let helpers = copy.path().join("templates/_helpers.tpl");
    let text = fs::read_to_string(&helpers).unwrap();
    fs::write(helpers, text.replace("if not .Values.tls.clientCA", "if false")).unwrap();
    copy
}

#[test]
#[ignore = "needs K8S_BIN"]
fn an_outsider_gets_one_refusal_everywhere_and_leaves_no_trace() {
    for flags in ["", OWN_SECRET] {
        let installation = Installation::new(CHART, flags);
        let replicas = installation.start_replicas();
        await_refusals(&replicas, &["/"]);
        let guess = format!("/validate/{:032x}", 0);
        let crossed = path(&installation, "mutating").replace("/mutate", "/validate");
        for replica in &replicas {
            for path in ["/mutate", "/validate", "/validate/", &guess, &crossed] {
                let answer = replica.ask(path, &Review::create(&huge_pod()));
                assert_eq!(answer, (403, "only the API server may ask\n".to_owned()), "{path}");
            }
            assert!(!replica.metrics().contains("podfit_reviews_total{"));
            assert!(!replica.process.log().contains("shop"));
        }

        let api = &installation.cluster.api;
        eventually("the API server gets a verdict", || api.dry_run(&huge_pod()).denial().is_some());
        let test_pod = installation.helm("get hooks podfit");
        installation.cluster.kubectl().run_with_input("create -f -", &test_pod).ok();
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn the_paths_change_with_no_call_lost_and_show_nowhere() {
    let installation = Installation::new(CHART, "--set webhook.pathLifetime=10s");
    let replicas = installation.start_replicas();
    let stream = Stream::start(&installation);
    let first = KINDS.map(|kind| path(&installation, kind));

    // So a replica whose watch lags already answers at the new path.
    let next = announced(&installation, "validating", "next");
    assert_eq!(replicas.each_ref().map(|replica| status(replica, &next)), [200, 200]);
    eventually("the announced path is used", || path(&installation, "validating") == next);

    await_refusals(&replicas, &[&first[0], &first[1]]);
    stream.assert_lost_nothing();

    let api = &installation.cluster.api;
    eventually("a denial", || api.create(&huge_pod()).denial().is_some());
    let events = wait_for("its Event", || {
        Some(api.list("/api/v1/namespaces/shop/events")).filter(|events| !events.is_empty())
    });
    let mut snapshot = installation.command(env!("CARGO_BIN_EXE_podfit"), "snapshot --installed");
    let snapshot = String::from_utf8(snapshot.output().unwrap().stdout).unwrap();
    assert_mentions(&snapshot, &["n1", "namespaceSelector"]);
    let api_server_metrics = api.get("/metrics").message().to_owned();
    assert_mentions(&api_server_metrics, &["validate.podfit.io"]);
    let mut texts = vec![snapshot, json!(events).to_string(), api_server_metrics];
    texts.extend(replicas.iter().flat_map(|replica| [replica.process.log(), replica.metrics()]));
    for text in texts {
        assert!(!text.contains("/mutate/") && !text.contains("/validate/"), "{text}");
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn applying_the_chart_again_finds_no_drift_and_keeps_the_paths() {
    let installation = Installation::new(CHART, "");
    let replicas = installation.start_replicas();
    let stream = Stream::start(&installation);
    let paths = || KINDS.map(|kind| path(&installation, kind));
    let (before, manifest) = (paths(), installation.helm("get manifest podfit"));

    for server_side in [true, false] {
        installation.helm(&format!("upgrade podfit {CHART} --server-side={server_side}"));
        assert_eq!(installation.helm("get manifest podfit"), manifest);
        assert_eq!(paths(), before);
    }
    // The two ways in which GitOps tools compare and apply.
    let kubectl = installation.cluster.kubectl();
    for flags in ["--server-side --field-manager=gitops", ""] {
        kubectl.run_with_input(&format!("apply {flags} -f -"), &manifest).ok();
        assert_eq!(paths(), before);
    }
    stream.assert_lost_nothing();

    // A tool that replaces objects wipes the paths. They come back, and nothing plain opens.
    let configurations =
        manifest.split("\n---\n").filter(|it| it.contains("WebhookConfiguration\n"));
    let configurations = configurations.collect::<Vec<_>>().join("\n---\n");
    kubectl.run_with_input("replace -f -", &configurations).ok();
    eventually("the paths are back", || paths() == before);
    for replica in &replicas {
        assert_eq!(status(replica, "/validate"), 403);
        let (_, answer) = replica.ask("/", &Review::create(&huge_pod()));
        assert!(!answer.contains("cpu"), "{answer}");
    }
    Stream::start(&installation).assert_lost_nothing();
}

/// Upgrades from plain paths and rolls back to them, with Helm applying as `apply` says.
fn upgrade_and_roll_back(tls: &str, apply: &str) -> Vec<String> {
    let plain_chart = chart_with_plain_paths();
    let plain_chart = plain_chart.path().to_str().unwrap();
    let installation = Installation::new(plain_chart, &format!("{tls} {apply}"));
    let [first_old, last_old] = installation.start_replicas();
    let stream = Stream::start(&installation);

    installation.helm(&format!("upgrade podfit {CHART} {apply}"));
    let new = installation.start_replicas();
    installation.stop(first_old);
    assert_eq!(KINDS.map(|kind| path(&installation, kind)), ["/mutate", "/validate"]);
    installation.stop(last_old);
    await_refusals(&new, &["/mutate", "/validate"]);
    stream.assert_lost_nothing();

    let stream = Stream::start(&installation);
    installation.helm(&format!("upgrade podfit {CHART} {apply}"));
    assert!(!installation.helm("get manifest podfit").contains("path: /validate"));
    await_refusals(&new, &["/", "/mutate", "/validate"]);
    let faults_of_the_next_upgrade = stream.faults();

    let stream = Stream::start(&installation);
    installation.helm(&format!("rollback podfit 1 {apply}"));
    let _old = installation.start_replicas();
    new.into_iter().for_each(|replica| installation.stop(replica));
    assert_eq!(KINDS.map(|kind| path(&installation, kind)), ["/mutate", "/validate"]);
    stream.assert_lost_nothing();
    faults_of_the_next_upgrade
}

#[test]
#[ignore = "needs K8S_BIN"]
fn an_upgrade_from_plain_paths_and_its_rollback_lose_no_call() {
    assert_eq!(upgrade_and_roll_back("", "--server-side=true"), [""; 0]);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn nor_does_an_upgrade_by_a_tool_that_only_renders() {
    let plain_chart = chart_with_plain_paths();
    let installation = Installation::new(plain_chart.path().to_str().unwrap(), "");
    let old = installation.start_replicas();
    let apply = |flags| {
        let line = format!("template podfit {CHART} --no-hooks --set {VALUES} {flags}");
        let apply = "apply --server-side --force-conflicts --field-manager=helm -f -";
        installation.cluster.kubectl().run_with_input(apply, &installation.helm(&line)).ok();
    };
    let stream = Stream::start(&installation);
    apply("--set webhook.upgradeFromPlainPaths=true");
    let new = installation.start_replicas();
    old.into_iter().for_each(|replica| installation.stop(replica));
    await_refusals(&new, &["/mutate", "/validate"]);
    apply("");
    await_refusals(&new, &["/", "/mutate", "/validate"]);
    stream.assert_lost_nothing();
}

/// Helm 3 applies like this. Its next upgrade deletes the path that the one before had rendered.
#[test]
#[ignore = "needs K8S_BIN"]
fn nor_does_a_call_fail_when_helm_applies_on_the_client() {
    for fault in upgrade_and_roll_back(OWN_SECRET, "--server-side=false") {
        assert!(fault.starts_with("201") && fault.contains(UNCHECKED), "{fault}");
    }
}
