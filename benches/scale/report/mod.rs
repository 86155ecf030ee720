//! A section's results, as Markdown that also reads well in a terminal.

pub mod chart;
pub mod page;

use std::fmt;
use std::time::Duration;

#[derive(Default)]
pub struct Report {
    pub figures: Table,
    targets: Table,
    /// Pods, shape, and the peak memory in MiB of a podfit that watches them.
    pub sizing: Vec<(usize, &'static str, f64)>,
    /// An SVG image.
    pub chart: Option<String>,
    /// A missed target is only reported. This fails the benchmark.
    pub failure: Option<String>,
}

impl Report {
    pub fn new(columns: &[&str]) -> Self {
        let targets = Table::new(&["Measure", "Figure", "Target", "Result"]);
        Self { figures: Table::new(columns), targets, ..Self::default() }
    }

    pub fn target(&mut self, measure: &str, figure: String, target: &str, is_met: bool) {
        let result = if is_met { "met" } else { "**not met**" };
        self.targets.row([measure.into(), figure, target.into(), result.into()]);
    }

    /// One that has no target.
    pub fn figure(&mut self, measure: &str, figure: String) {
        self.targets.row([measure.into(), figure, String::new(), String::new()]);
    }

    pub fn ratio_at_most(&mut self, measure: &str, of: Duration, to: Duration, most: f64) {
        let ratio = of.div_duration_f64(to);
        self.target(measure, format!("{ratio:.2}×"), &format!("at most {most}×"), ratio <= most);
    }

    /// In MiB.
    pub fn memory_at_most(&mut self, measure: &str, peak: f64, most: f64) {
        self.target(measure, mib(peak), &format!("at most {most} MiB"), peak <= most);
    }

    pub fn of_sizing(mut rows: Vec<(usize, &str, f64)>) -> Self {
        let mut report = Self::new(&["Running pods", "Shape", "Peak memory"]);
        rows.sort_by_key(|(pods, ..)| *pods);
        for (pods, shape, peak) in rows {
            report.figures.row([count(pods), shape.into(), mib(peak)]);
        }
        report
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let tables = [&self.figures, &self.targets].into_iter().filter(|table| table.0.len() > 1);
        f.write_str(&tables.map(Table::to_string).collect::<Vec<_>>().join("\n"))
    }
}

/// The first row is the header.
#[derive(Default)]
pub struct Table(Vec<Vec<String>>);

impl Table {
    fn new(columns: &[&str]) -> Self {
        Self(vec![columns.iter().map(|column| (*column).to_owned()).collect()])
    }

    pub fn row(&mut self, cells: impl Into<Vec<String>>) {
        self.0.push(cells.into());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = |i: usize| self.0.iter().map(|row| row[i].chars().count()).max().unwrap_or(0);
        let rule = (0..self.0[0].len()).map(|i| "-".repeat(width(i))).collect();
        for row in [&self.0[0], &rule].into_iter().chain(&self.0[1..]) {
            for (i, cell) in row.iter().enumerate() {
                write!(f, "| {cell:0$} ", width(i))?;
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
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
    format!("{amount:.1} MiB")
}

pub fn count(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", count(thousands), number % 1000),
    }
}
