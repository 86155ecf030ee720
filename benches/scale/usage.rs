//! A process's CPU time and memory, from Linux's `/proc`.

use std::fs;
use std::time::Duration;

/// The time that the living threads have run, in user space and the kernel, to the nanosecond.
///
/// `/proc/PID/stat` counts in ticks of 10 ms. Neither podfit nor OPA ends a thread under this load.
pub fn cpu(pid: u32) -> Duration {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).expect("list the threads");
    let nanoseconds = threads.map(|thread| {
        let path = thread.expect("a thread").path().join("schedstat");
        first_number(&fs::read_to_string(path).expect("read schedstat"))
    });
    Duration::from_nanos(nanoseconds.sum())
}

/// The time that this process's children have run, once waited for, in ticks of 10 ms.
pub fn cpu_of_ended_children() -> Duration {
    let stat = fs::read_to_string("/proc/self/stat").expect("read the process's counters");
    let after_name = stat.rsplit_once(')').expect("a name").1.split_whitespace();
    // `cutime` and `cstime`.
    Duration::from_millis(10 * after_name.skip(13).take(2).map(first_number).sum::<u64>())
}

/// The id of this process's child that runs `program`.
pub fn child_named(program: &str) -> u32 {
    let parent = std::process::id().to_string();
    let id_if_it_is = |stat: String| {
        let (id, rest) = stat.split_once(&format!(" ({program}) "))?;
        id.parse().ok().filter(|_| rest.split(' ').nth(1) == Some(&parent))
    };
    let processes = fs::read_dir("/proc").expect("list the processes").flatten();
    let mut stats = processes.filter_map(|it| fs::read_to_string(it.path().join("stat")).ok());
    stats.find_map(id_if_it_is).unwrap_or_else(|| panic!("{program} is not running"))
}

/// In MiB.
pub fn peak_memory(pid: u32) -> f64 {
    peak_memory_while_running(pid).expect("the process runs")
}

pub fn peak_memory_while_running(pid: u32) -> Option<f64> {
    status(pid, "VmHWM:")
}

/// In MiB.
pub fn memory(pid: u32) -> f64 {
    status(pid, "VmRSS:").expect("the process runs")
}

fn status(pid: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(first_number(kib) as f64 / 1024.0)
}

fn first_number(text: &str) -> u64 {
    text.split_whitespace().next().and_then(|word| word.parse().ok()).expect("a number")
}
