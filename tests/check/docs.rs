//! Keeps the examples and the links in the docs true. `UPDATE_DOCS=1 cargo test --test check docs` rewrites them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::command::run;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<PathBuf> {
    let folders = ["", "docs", "docs/contributing"].map(|it| Path::new(ROOT).join(it));
    let files = folders.iter().flat_map(|it| fs::read_dir(it).unwrap());
    let paths = files.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && it != '-', "")
    };
    for page in pages() {
        for rest in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let text = fs::read_to_string(target).unwrap_or_default();
            let mut headings = text.lines().filter(|line| line.starts_with('#')).map(anchor);
            let is_found =
                !text.is_empty() && (heading.is_empty() || headings.any(|it| it == heading));
            assert!(is_found, "{}: {link} leads nowhere", page.display());
        }
    }
}

#[test]
fn the_examples_show_real_output() {
    let (mut examples, mut stale) = (0, Vec::new());
    for page in &pages() {
        let written = fs::read_to_string(page).unwrap();
        let real = with_real_output(&written, &mut |command| {
            examples += 1;
            output_of(command)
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

/// The page, with what follows each podfit command in a console block replaced by its output.
fn with_real_output(page: &str, run: &mut dyn FnMut(&str) -> String) -> String {
    let (mut real, mut in_console) = (String::new(), false);
    let mut lines = page.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        real += line;
        if line.starts_with("```") {
            in_console = line.trim_end() == "```console";
        } else if in_console && line.starts_with("$ podfit ") {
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
fn output_of(command: &str) -> String {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(format!("exec 2>&1; podfit() {{ \"$PODFIT\" \"$@\"; }}; {command}"));
    shell.env_clear().env("PODFIT", env!("CARGO_BIN_EXE_podfit")).env("KUBECONFIG", "/nonexistent");
    run(shell.current_dir(ROOT), "").stdout
}
