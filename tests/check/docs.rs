//! Keeps the examples in the docs true. `UPDATE_DOCS=1 cargo test --test check docs` rewrites them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::command::run;

const PROMPTS: [&str; 5] =
    ["$ podfit check", "$ podfit why", "$ podfit drain", "$ podfit outage", "$ podfit capacity"];

#[test]
fn the_examples_show_real_output() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<PathBuf> =
        docs.filter(|path| path.extension().is_some_and(|e| e == "md")).collect();
    let (mut examples, mut stale) = (0, Vec::new());
    for page in pages.iter().chain([&root.join("README.md")]) {
        let written = fs::read_to_string(page).unwrap();
        let real = with_real_output(&written, &mut |command| {
            examples += 1;
            output_of(command, root)
        });
        if real != written && std::env::var_os("UPDATE_DOCS").is_some() {
            fs::write(page, real).unwrap();
        } else if let Some(first) = real.lines().zip(written.lines()).position(|(a, b)| a != b) {
            let real = real.lines().nth(first).unwrap();
            stale.push(format!("{}:{}: should be {real:?}", page.display(), first + 1));
        }
    }
    assert!(examples > 0, "found no example");
    assert!(stale.is_empty(), "run with UPDATE_DOCS=1 to rewrite:\n{}", stale.join("\n"));
}

/// The page, with what follows each such command in a console block replaced by its output.
fn with_real_output(page: &str, run: &mut dyn FnMut(&str) -> String) -> String {
    let (mut real, mut in_console) = (String::new(), false);
    let mut lines = page.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        real += line;
        if line.starts_with("```") {
            in_console = line.trim_end() == "```console";
        } else if in_console && PROMPTS.iter().any(|prompt| line.starts_with(prompt)) {
            let mut command = line["$ ".len()..].to_owned();
            while command.ends_with("\\\n")
                || (command.contains("<<EOF") && !command.ends_with("\nEOF\n"))
            {
                let more = lines.next().expect("the command ends");
                real += more;
                command += more;
            }
            while lines
                .next_if(|line| !line.starts_with("$ ") && !line.starts_with("```"))
                .is_some()
            {}
            real += &run(&command);
        }
    }
    real
}

/// Both streams, as a terminal would show them.
fn output_of(command: &str, root: &Path) -> String {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(format!("exec 2>&1; podfit() {{ \"$PODFIT\" \"$@\"; }}; {command}"));
    shell.env_clear().env("PODFIT", env!("CARGO_BIN_EXE_podfit")).env("KUBECONFIG", "/nonexistent");
    run(shell.current_dir(root), "").stdout
}
