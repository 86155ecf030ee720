//! The server's log, on standard error.

use std::sync::mpsc;
use std::time::Duration;

use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Format;
use crate::report::Escaped;

/// Lines wait here for a slow reader. Further ones are dropped and counted.
const MAX_QUEUED_LINES: usize = 1024;

#[derive(clap::Args)]
pub struct LogArgs {
    /// How log lines are written
    #[arg(long, value_enum, default_value_t = Format::Text, env = "PODFIT_LOG_FORMAT")]
    log_format: Format,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info", env = "PODFIT_LOG_LEVEL")]
    log_level: LevelFilter,
}

impl LogArgs {
    pub fn install(&self) -> FlushOnDrop {
        let queue = NonBlockingBuilder::default().buffered_lines_limit(MAX_QUEUED_LINES);
        let (writer, guard) = queue.thread_name("log").finish(Escaped::new(std::io::stderr()));
        let _ = crate::server::DROPPED_LOG_LINES.set(writer.error_counter());
        // Only podfit's own lines: libraries log each retry, and at some levels whole bodies.
        let log = tracing_subscriber::registry()
            .with(Targets::new().with_target("podfit", self.log_level));
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(writer)
            .with_target(false)
            .log_internal_errors(false);
        match self.log_format {
            Format::Text => log.with(lines.with_ansi(false)).init(),
            Format::Json => log.with(lines.json().flatten_event(true)).init(),
        }
        FlushOnDrop(Some(guard))
    }
}

pub struct FlushOnDrop(Option<WorkerGuard>);

impl Drop for FlushOnDrop {
    fn drop(&mut self) {
        // If the queue is full, the guard prints to standard output, which may be blocked too.
        let (done, wait) = mpsc::channel::<()>();
        let guard = self.0.take();
        let _ = std::thread::Builder::new().spawn(move || drop((guard, done)));
        let _ = wait.recv_timeout(Duration::from_millis(1500));
    }
}
