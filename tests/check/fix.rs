//! `check --fix` and `--diff`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::command::{Run, podfit, run};

const TYPO: &str = r#"# The shop's front end.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
    replicas: 1
    selector: {matchLabels: {app: web}}
    template:
        metadata: {labels: {app: web}}
        spec:
            nodeSelector:
                disk: 'sdd'   ## fast
            containers:
            - {name: app, image: "web:1"}
---
apiVersion: v1
kind: ConfigMap
metadata:   {name: untouched}
"#;

fn check(flags: &str, path: &Path, input: &str) -> Run {
    run(podfit(&format!("check --snapshot examples/cluster.yaml {flags} -f")).arg(path), input)
}

/// The run, and the file after it.
fn fixed(flags: &str, bytes: impl AsRef<[u8]>) -> (Run, Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("web.yaml");
    fs::write(&path, bytes).unwrap();
    let run = check(flags, &path, "");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1, "a draft was left");
    (run, fs::read(path).unwrap())
}

#[test]
fn a_slip_is_corrected_and_no_other_byte_changes() {
    for text in [TYPO.to_owned(), format!("\u{feff}{}", TYPO.replace('\n', "\r\n"))] {
        let (run, after) = fixed("--fix", &text);
        assert_eq!(String::from_utf8(after).unwrap(), text.replace("sdd", "ssd"));
        run.mentions(&["fixed     Deployment default/web", "1 judged: 1 fits"]);
        assert_eq!(run.code, 0);
    }
}

#[test]
fn a_diff_writes_nothing() {
    let (run, after) = fixed("--diff", TYPO);
    run.mentions(&[
        "-                disk: 'sdd'   ## fast\n+                disk: 'ssd'   ## fast\n",
    ]);
    assert_eq!((run.code, &*after), (1, TYPO.as_bytes()));
    let (clean, _) = fixed("--diff", TYPO.replace("sdd", "ssd"));
    assert_eq!((clean.code, &*clean.stdout), (0, ""));
}

#[test]
fn fewer_replicas_need_unsafe_fixes_and_each_round_sees_the_last() {
    let text = fs::read_to_string("examples/manifests/one-per-zone.yaml").unwrap();
    let (run, after) = fixed("--fix", &text);
    assert_eq!((run.code, &*after), (1, text.as_bytes()));
    assert!(run.stderr.contains("--unsafe-fixes has a fix for 1 more object"), "{}", run.stderr);

    let (run, after) = fixed("--fix --unsafe-fixes -o json", &text);
    assert_eq!((run.code, &run.json()["fixes"][0]["applied"]), (0, &true.into()));
    assert_eq!(fixed("--fix --unsafe-fixes", &after).1, after);
    fixed("--unsafe-fixes", &text).0.refused(&["needs --fix or --diff"]);
}

#[test]
fn what_cannot_be_edited_faithfully_is_left_with_the_reason_and_the_patch() {
    let utf_16 = format!("\u{feff}{TYPO}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, why) in [
        (TYPO.replace("nodeSelector:", "nodeSelector: &where").into_bytes(), "anchor"),
        (format!("---\n# Source: shop/templates/web.yaml\n{TYPO}").into_bytes(), "Helm"),
        (utf_16, "not UTF-8"),
    ] {
        let (run, after) = fixed("--fix", &bytes);
        run.mentions(&["by hand", why, "+   disk: ssd", "1 would be denied"]);
        assert_eq!((run.code, after), (1, bytes));
    }
    let piped = check("--fix -o json", Path::new("-"), TYPO).json();
    assert_eq!(piped["fixes"][0]["reason"], "it comes from standard input or a pipe");
    assert_eq!(piped["fixes"][0]["patch"][0]["value"], "ssd");
}

#[test]
fn a_link_stays_a_link_and_a_file_keeps_its_mode() {
    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["web.yaml", "link.yaml"].map(|name| folder.path().join(name));
    fs::write(&file, TYPO).unwrap();
    symlink(&file, &link).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o440)).unwrap();
    check("--fix", &link, "").mentions(&["read-only"]);

    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    assert_eq!(check("--fix", &link, "").code, 0);
    assert!(link.is_symlink() && fs::read_to_string(&file).unwrap().contains("'ssd'"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
