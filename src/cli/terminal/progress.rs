//! A status line for work that can take long.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// Shows `⠋ reading the cluster: 12000 objects` on a terminal's standard error until dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(activity: &'static str) -> Self {
        let style = ProgressStyle::with_template("{spinner} {msg}: {pos} objects");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
        let spinner = ProgressBar::new_spinner().with_style(style).with_message(activity);
        spinner.enable_steady_tick(Duration::from_millis(100));
        Self(spinner)
    }

    pub fn advance(&self) {
        self.0.inc(1);
    }
}
