//! The time of day, which follows a jump of this machine's clock only if the API server bears it out.
//!
//! OOM floors, idle histories and certificates all end at a time of day, and some of that cannot be undone.

use std::{sync::LazyLock, time::Duration};

use http::{HeaderMap, header::DATE};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use parking_lot::Mutex;
use tokio::time::Instant;
use vpa_model::time::{HOUR, after, human};

/// Steps this small are followed, since `Date` has whole seconds and takes a while to arrive.
const TOLERANCE: Duration = Duration::from_secs(5);

static CLOCK: LazyLock<Mutex<Clock>> = LazyLock::new(|| Mutex::new(Clock::set_to(Timestamp::now())));

pub fn now() -> Timestamp {
    CLOCK.lock().now()
}

/// How far this clock is from the API server's, if it has not yet been within an hour of it. With no earlier
/// agreement to go by, either may be the wrong one.
pub fn unsettled_error() -> Option<Duration> {
    CLOCK.lock().least_error.filter(|error| *error > HOUR)
}

/// Takes the headers of one of the API server's own answers.
pub(crate) fn check_against(headers: &HeaderMap) {
    if let Some(server) = headers.get(DATE).and_then(|date| DateTimeParser::new().parse_timestamp(date).ok())
    {
        CLOCK.lock().check(Timestamp::now(), server);
    }
}

struct Clock {
    set_to: Timestamp,
    set_at: Instant,
    has_warned: bool,
    least_error: Option<Duration>,
}

impl Clock {
    fn set_to(time: Timestamp) -> Self {
        Self { set_to: time, set_at: Instant::now(), has_warned: false, least_error: None }
    }

    fn now(&self) -> Timestamp {
        after(self.set_to, self.set_at.elapsed())
    }

    /// The server only settles a dispute, so a jump of its own clock moves nothing either.
    fn check(&mut self, machine: Timestamp, server: Timestamp) {
        let error = |time: Timestamp| time.duration_since(server).unsigned_abs();
        if error(machine) <= error(self.now()) + TOLERANCE {
            *self = Self { least_error: self.least_error, ..Self::set_to(machine) };
        } else if !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(
                "This node's clock has jumped and is {} from the API server's; ignoring the jump",
                human(error(machine))
            );
        }
        self.least_error = Some(error(self.now()).min(self.least_error.unwrap_or(Duration::MAX)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All in days.
    fn after_check(start: i64, machine: i64, server: i64) -> i64 {
        let day = |day| Timestamp::from_second(day * 86_400).unwrap();
        let mut clock = Clock::set_to(day(start));
        clock.check(day(machine), day(server));
        clock.now().as_second() / 86_400
    }

    #[test]
    fn a_jump_of_one_clock_alone_is_ignored() {
        assert_eq!(after_check(100, 130, 100), 100);
        assert_eq!(after_check(100, 70, 100), 100);
        assert_eq!(after_check(100, 100, 130), 100);
    }

    #[test]
    fn one_agreement_settles_the_clock_for_good() {
        let hour = |hour: i64| Timestamp::from_second(hour * 3600).unwrap();
        let mut clock = Clock::set_to(hour(10));
        let mut is_settled_by = |machine, server| {
            clock.check(hour(machine), hour(server));
            clock.least_error.unwrap() <= HOUR
        };
        assert!(!is_settled_by(10, 8));
        assert!(!is_settled_by(10, 12));
        assert!(is_settled_by(8, 8));
        assert!(is_settled_by(8, 100));
    }

    #[test]
    fn a_correction_or_a_suspended_machine_is_followed() {
        assert_eq!(after_check(130, 100, 100), 100);
        assert_eq!(after_check(100, 130, 130), 130);
    }
}
