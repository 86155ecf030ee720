//! Writes results into `docs/performance.md`, so that no figure there is copied by hand.

use std::fs;
use std::path::Path;

use super::{Report, table};

pub fn rewrite(Report { costs, sizing, chart }: &Report) {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let mut page = fs::read_to_string(docs.join("performance.md")).expect("read the page");
    let costs = table(["Work", "Cost", "Compared"], costs);
    for (name, text) in [
        ("sizing", table(["Cluster", "15,000 pods", "150,000 pods"], sizing)),
        ("costs", format!("{costs}\nOne run on {}.\n", machine())),
    ] {
        let (open, close) = (format!("<!-- bench {name} -->"), "<!-- end -->");
        let (before, after) = page
            .split_once(&open)
            .and_then(|(before, rest)| Some((before, rest.split_once(close)?.1)))
            .unwrap_or_else(|| panic!("docs/performance.md lacks {open} or its {close}"));
        page = format!("{before}{open}\n{text}{close}{after}");
    }
    fs::write(docs.join("performance.md"), page).expect("write the page");
    fs::write(docs.join("performance.svg"), chart).expect("write the chart");
}

pub fn machine() -> String {
    let field = |file: &str, name: &str| {
        let text = fs::read_to_string(file).ok()?;
        let line = text.lines().find(|line| line.starts_with(name))?;
        Some(line.split_once(':')?.1.trim().to_owned())
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let model = field("/proc/cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.into());
    let kib: f64 = field("/proc/meminfo", "MemTotal")
        .and_then(|total| total.trim_end_matches(" kB").parse().ok())
        .expect("the benchmark needs Linux's /proc");
    format!("{cores} cores of {model} with {:.0} GiB, Linux", kib / f64::from(1 << 20))
}
