//! Durations in Go's spelling, and time arithmetic that cannot panic.

use jiff::Timestamp;
use std::time::Duration;

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);

/// The time from `since` to `now`; zero if `since` is later.
pub fn elapsed(since: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(since).try_into().unwrap_or_default()
}

/// `start + duration`, saturating.
pub fn after(start: Timestamp, duration: Duration) -> Timestamp {
    start.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// `end - duration`, saturating.
pub fn before(end: Timestamp, duration: Duration) -> Timestamp {
    end.checked_sub(duration).unwrap_or(Timestamp::MIN)
}

/// Unix milliseconds as a time, saturating.
pub fn from_millis(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or(if millis < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("{0:?} is not a duration; write it like 90s, 1h30m or 1.5h")]
    Malformed(String),
    #[error("must be longer than zero")]
    Zero,
}

/// Reads `90s`, `1h30m`, `1.5h` or `0`, up to Go's limit of 292 years. None may be negative.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    let nanos = match text.strip_prefix('+').unwrap_or(text) {
        "0" => Some(0),
        "" => None,
        terms => sum_terms(terms),
    };
    nanos.map(|nanos| Duration::from_nanos(nanos.unsigned_abs())).ok_or(DurationError::Malformed(text.into()))
}

pub fn parse_positive_duration(text: &str) -> Result<Duration, DurationError> {
    Some(parse_duration(text)?).filter(|duration| !duration.is_zero()).ok_or(DurationError::Zero)
}

fn sum_terms(mut rest: &str) -> Option<i64> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0i64;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let unit = match unit {
            "ns" => 1.0,
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3600e9,
            _ => return None,
        };
        let nanos = (number.parse::<f64>().ok()? * unit).round();
        total = total.checked_add(i64::try_from(nanos as i128).ok()?)?;
        rest = tail;
    }
    Some(total)
}

/// A duration for people, in its two largest units: `12h`, `1h30m`, `45s`.
pub fn human(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (large, small) = match seconds {
        ..60 => return format!("{seconds}s"),
        60..3600 => ((seconds / 60, 'm'), (seconds % 60, 's')),
        3600..172_800 => ((seconds / 3600, 'h'), (seconds / 60 % 60, 'm')),
        _ => ((seconds / 86_400, 'd'), (seconds / 3600 % 24, 'h')),
    };
    match small {
        (0, _) => format!("{}{}", large.0, large.1),
        _ => format!("{}{}{}{}", large.0, large.1, small.0, small.1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn go_spellings_are_read() {
        for (text, millis) in
            [("90s", 90_000), ("1h30m", 5_400_000), ("1.5h", 5_400_000), ("24h0m0s", 86_400_000), ("0", 0)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "5", "1d", "-1s", "h", "1h 2m", "1..2s", "9999999h"] {
            assert_eq!(parse_duration(text), Err(DurationError::Malformed(text.into())));
        }
    }

    proptest! {
        #[test]
        fn what_people_read_parses_back_within_a_minute(seconds in 0..172_800u64) {
            let parsed = parse_duration(&human(Duration::from_secs(seconds))).unwrap();
            prop_assert!(seconds - parsed.as_secs() < 60);
        }

        #[test]
        fn any_text_is_refused_or_in_range(text in r"([0-9.]{0,25}[hmsnuµ\PC]{0,2}){0,4}") {
            if let Ok(duration) = parse_duration(&text) {
                prop_assert!(duration.as_nanos() <= i64::MAX as u128);
            }
        }
    }
}
