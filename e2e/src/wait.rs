//! Waiting for a condition, with a deadline that suits a loaded machine.

use std::{
    fmt::Debug,
    thread::sleep,
    time::{Duration, Instant},
};

pub const DEADLINE: Duration = Duration::from_secs(90);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}

/// Returns the first value that `probe` gives.
#[track_caller]
pub fn eventually_some<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    within(DEADLINE, what, || probe().ok_or_else(String::new))
}

/// On failure, shows the last value seen.
#[track_caller]
pub fn eventually_eq<T: PartialEq<U> + Debug, U: Debug>(
    what: &str,
    mut probe: impl FnMut() -> T,
    expected: U,
) {
    within(DEADLINE, what, || match probe() {
        seen if seen == expected => Ok(()),
        seen => Err(format!("  expected: {expected:?}\n last seen: {seen:?}")),
    });
}

/// Returns the first success of `probe`, or panics with its last failure.
#[track_caller]
pub fn within<T>(deadline: Duration, what: &str, mut probe: impl FnMut() -> Result<T, String>) -> T {
    let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        match probe() {
            Ok(value) => return value,
            Err(seen) if started.elapsed() > deadline => {
                panic!("waited {deadline:?} in vain until {what}\n{seen}")
            }
            Err(_) => sleep(pause),
        }
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
    }
}
