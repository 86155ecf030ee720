//! The results, as Markdown that also reads well in a terminal.

pub mod chart;
pub mod page;

use std::time::Duration;

#[derive(Default)]
pub struct Report {
    /// The work, its cost, and that as a ratio to something measured beside it.
    pub costs: Vec<[String; 3]>,
    /// A shape, and the peak memory of a podfit that watches it at each size.
    pub sizing: Vec<[String; 3]>,
    /// An SVG image.
    pub chart: String,
}

impl Report {
    pub fn cost(&mut self, work: impl Into<String>, cost: String, compared: String) {
        let row = [work.into(), cost, compared];
        println!("{}", row.join(" | "));
        self.costs.push(row);
    }
}

pub fn table(header: [&str; 3], rows: &[[String; 3]]) -> String {
    let rows = rows.iter().map(|row| format!("| {} |\n", row.join(" | ")));
    format!("| {} |\n|---|---|---|\n{}", header.join(" | "), String::from_iter(rows))
}

/// `2.5× what`
pub fn ratio(of: Duration, to: Duration, what: &str) -> String {
    format!("{:.1}× {what}", of.div_duration_f64(to))
}

/// To three digits.
pub fn time(time: Duration) -> String {
    let (amount, unit) = match time.as_secs_f64() {
        seconds @ ..1e-3 => (seconds * 1e6, "µs"),
        seconds @ ..1.0 => (seconds * 1e3, "ms"),
        seconds => (seconds, "s"),
    };
    let decimals = usize::from(amount < 100.0) + usize::from(amount < 10.0);
    format!("{amount:.decimals$} {unit}")
}

pub fn mib(amount: f64) -> String {
    format!("{amount:.0} MiB")
}
