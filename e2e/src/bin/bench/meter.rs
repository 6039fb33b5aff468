//! A process's CPU time and memory, as Linux counts them.

use std::{fs, thread::sleep, time::Duration};

use e2e::{process::Process, wait::within};

/// For anything that a slow peer does at the largest size.
pub const PATIENCE: Duration = Duration::from_secs(900);

/// Of all its threads, user and system. `/proc/PID/stat` counts only whole ticks of 10 ms.
pub fn cpu_seconds(process: &Process) -> f64 {
    process.assert_running();
    let threads = fs::read_dir(format!("/proc/{}/task", process.id())).unwrap().flatten();
    let stats = threads.flat_map(|thread| fs::read_to_string(thread.path().join("schedstat")));
    stats.map(|stat| first_number(&stat) / 1e9).sum()
}

pub fn peak_mib(process: &Process) -> f64 {
    status_mib(process, "VmHWM:")
}

pub fn resident_mib(process: &Process) -> f64 {
    status_mib(process, "VmRSS:")
}

/// Waits for a second in which these processes together use under a tenth of a core.
pub fn wait_quiet(cpu_seconds: impl Fn() -> f64) {
    within(PATIENCE, "the processes are quiet", || {
        let before = cpu_seconds();
        sleep(Duration::from_secs(1));
        if cpu_seconds() - before < 0.1 { Ok(()) } else { Err(String::new()) }
    });
}

fn status_mib(process: &Process, field: &str) -> f64 {
    process.assert_running();
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    first_number(status.split_once(field).unwrap().1) / 1024.0
}

fn first_number(text: &str) -> f64 {
    text.split_whitespace().next().unwrap().parse().unwrap()
}
