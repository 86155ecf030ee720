//! One run of the command line on a snapshot, and what it cost.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::{scope, sleep};
use std::time::Duration;

use crate::usage;

#[derive(Default)]
pub struct Run {
    pub cpu: Duration,
    /// In MiB.
    pub peak: f64,
    /// The first mebibyte of its output.
    pub start: String,
    pub bytes: usize,
}

impl Run {
    pub fn of(subcommand: &str, snapshot: &Path, flags: &[&str], input: &str) -> Self {
        let mut command = podfit();
        command.args([subcommand, "--config=/dev/null", "--snapshot"]).arg(snapshot).args(flags);
        let before = usage::cpu_of_ended_children();
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.expect("start podfit");
        let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("pipes");
        let mut run = scope(|threads| {
            // If podfit ends without reading, its exit status says why.
            threads.spawn(move || stdin.write_all(input.as_bytes()).ok());
            let reader = threads.spawn(|| Self::read(stdout));
            // The kernel forgets the peak when the process ends.
            let mut peak = 0.0;
            while let Some(so_far) = usage::peak_memory_while_running(child.id()) {
                peak = so_far;
                sleep(Duration::from_millis(2));
            }
            Self { peak, ..reader.join().expect("read the output") }
        });
        let status = child.wait().expect("wait for podfit");
        assert!(matches!(status.code(), Some(0 | 1)), "{subcommand} {flags:?}: {status}");
        run.cpu = usage::cpu_of_ended_children() - before;
        run
    }

    fn read(mut output: impl Read) -> Self {
        let (mut run, mut chunk) = (Self::default(), Vec::new());
        while (&mut output).take(1 << 20).read_to_end(&mut chunk).expect("read the output") > 0 {
            if run.bytes == 0 {
                run.start = String::from_utf8_lossy(&chunk).into_owned();
            }
            run.bytes += chunk.len();
            chunk.clear();
        }
        run
    }
}

fn podfit() -> Command {
    let binary = std::env::var_os("PODFIT_BIN").filter(|path| !path.is_empty());
    let mut command = Command::new(binary.unwrap_or(env!("CARGO_BIN_EXE_podfit").into()));
    command.env_clear();
    command
}
