//! Files as people save them, and their mistakes. The reader's own tests have the details.

use std::fs;

use crate::command::{Run, podfit, run};

const CHECK: &str = "check --snapshot examples/cluster.yaml";

fn check(manifest: &str) -> Run {
    run(&mut podfit(&format!("{CHECK} -f -")), manifest)
}

/// The container's resources are on line 7.
fn pod(resources: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec:\n  containers:\n  - name: app\n    \
         resources: {resources}\n"
    )
}

#[test]
fn files_from_powershell_give_the_same_result() {
    let result = |save: fn(&str) -> Vec<u8>| {
        let folder = tempfile::tempdir().unwrap();
        for (name, source) in [("c", "cluster"), ("s", "config"), ("m", "manifests/release")] {
            let text = fs::read_to_string(format!(
                "{}/examples/{source}.yaml",
                env!("CARGO_MANIFEST_DIR")
            ));
            fs::write(folder.path().join(name), save(&text.unwrap())).unwrap();
        }
        run(podfit("check --snapshot c --config s -f m").current_dir(&folder), "")
    };
    let clean = result(|text| text.into());
    assert_eq!(clean.code, 0, "{clean:?}");
    let utf16 = result(|text| {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    });
    assert_eq!(utf16, clean);
}

#[test]
fn a_folder_is_the_same_as_its_files() {
    let names = ["one-per-zone", "release", "spread", "typo", "web"];
    let files = names.map(|name| format!("examples/manifests/{name}.yaml")).join(" ");
    let folder = run(&mut podfit(&format!("{CHECK} -f examples/manifests")), "");
    assert_eq!(folder.code, 1, "{folder:?}");
    assert_eq!(run(&mut podfit(&format!("{CHECK} -f {files}")), ""), folder);
}

#[test]
fn every_mistake_is_named_before_anything_is_judged() {
    let documents =
        [pod("{limits: {cpu: 1 core}}"), pod("{limits: {memoty: 2Gi}}"), pod("{}\n   x: 1")];
    check(&documents.join("---\n")).refused(&[
        "stdin:7: spec.containers[0].resources.limits.cpu: ",
        "1 core",
        "stdin:15: spec.containers[0].resources.limits.memoty: unknown resource. Did you mean memory?",
        "stdin:24: invalid YAML",
    ]);
}

#[test]
fn millibytes_are_a_warning() {
    let run = check(&pod("{limits: {memory: 512m}}"));
    assert_eq!(run.code, 0);
    assert!(
        run.stderr.starts_with("warning: stdin:7: ") && run.stderr.contains("512Mi?"),
        "{run:?}"
    );
}

#[test]
fn no_input_does_not_pass() {
    check("---\n# helm failed\n").refused(&["no Kubernetes objects"]);
    check(&pod("{}").replace("name: p", "")).refused(&["stdin:3: the Pod has no metadata.name"]);
    run(&mut podfit(&format!("{CHECK} -f absent.yaml")), "")
        .refused(&["absent.yaml: cannot be read"]);
    run(&mut podfit(CHECK), "").refused(&["--filename", "--all"]);
}

#[test]
fn a_misspelt_kind_in_a_snapshot_is_not_left_out() {
    let node = serde_json::json!({"apiVersion": "v1", "kind": "node", "metadata": {"name": "a"}});
    crate::command::check(&[node], &[], "--all").refused(&[".json:1: kind: node is written Node"]);
}

#[test]
fn a_snapshot_of_only_comments_is_not_an_empty_cluster() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("s.yaml"), "\u{feff}# kubectl failed\n---\n").unwrap();
    for snapshot in ["s.yaml", "."] {
        run(podfit(&format!("check -A --snapshot {snapshot}")).current_dir(&folder), "")
            .refused(&["the snapshot is empty"]);
    }
}

#[test]
fn a_kustomization_is_told_apart() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kustomization.yaml"), "resources: [web.yaml]").unwrap();
    run(podfit(&format!("{CHECK} -R -f")).arg(folder.path()), "").refused(&["kubectl kustomize"]);
}
