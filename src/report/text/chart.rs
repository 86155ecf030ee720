//! Horizontal bar charts.

use anstyle::Style;

use super::{DIM, Line};

const CELLS: usize = 20;

/// Parts laid end to end on a track. Each has its own character, so they differ without colour.
pub struct Bar {
    whole: f64,
    parts: Vec<(f64, char, Style)>,
}

/// Rows of `bar  figure  label`. The label can be of any length, so it comes last.
pub fn chart(rows: Vec<(Bar, Line, Line)>) -> Vec<Line> {
    let width = rows.iter().map(|(_, figure, _)| figure.width()).max().unwrap_or(0);
    let draw = |(bar, figure, label): (Bar, Line, Line)| {
        bar.draw().plain("  ").then(&figure.padded(width + 2)).then(&label)
    };
    rows.into_iter().map(draw).collect()
}

impl Bar {
    /// An empty track that stands for `whole`.
    pub fn of(whole: f64) -> Self {
        Self { whole, parts: Vec::new() }
    }

    pub fn solid(mut self, amount: f64, style: Style) -> Self {
        self.parts.push((amount, '█', style));
        self
    }

    pub fn shaded(mut self, amount: f64, style: Style) -> Self {
        self.parts.push((amount, '▒', style));
        self
    }

    pub fn excess(mut self, amount: f64, style: Style) -> Self {
        self.parts.push((amount, 'x', style));
        self
    }

    fn draw(mut self) -> Line {
        self.parts.retain(|(amount, ..)| *amount > 0.0);
        let total: f64 = self.parts.iter().map(|(amount, ..)| amount).sum();
        let whole = self.whole.max(total);
        let (mut line, mut sum) = (Line::new(), 0.0);
        for (index, (amount, character, style)) in self.parts.iter().enumerate() {
            sum += amount;
            // Every part, and the remainder, gets at least one cell, so that 1 of 5,000 shows.
            let still_to_draw = self.parts.len() - index - 1 + usize::from(total < whole);
            let end = (sum / whole * CELLS as f64).round() as usize;
            let end = end.max(line.width() + 1).min(CELLS.saturating_sub(still_to_draw));
            let cells = end.saturating_sub(line.width());
            line = line.with(*style, character.to_string().repeat(cells));
        }
        let left = CELLS.saturating_sub(line.width());
        line.with(DIM, "·".repeat(left))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::text::PLAIN;

    fn drawn(whole: f64, solid: f64, shaded: f64) -> String {
        let line = Bar::of(whole).solid(solid, PLAIN).shaded(shaded, PLAIN).draw();
        anstream::adapter::strip_str(&line.to_string()).to_string()
    }

    #[test]
    fn bars_are_to_scale_and_never_round_to_none_or_all() {
        assert_eq!(drawn(4.0, 2.0, 1.0), "██████████▒▒▒▒▒·····");
        assert_eq!(drawn(5000.0, 1.0, 0.0), "█···················");
        assert_eq!(drawn(5000.0, 4999.0, 0.0), "███████████████████·");
        assert_eq!(drawn(1.0, 5000.0, 1.0), "███████████████████▒");
        assert_eq!(drawn(0.0, 0.0, 0.0), "····················");
    }
}
