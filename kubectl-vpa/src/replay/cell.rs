//! Times and amounts as people export them. Each error ends a sentence that begins with the cell.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use std::ops::Range;

/// Up to the year 2191. Small whole numbers are taken for seconds since the start of a trace.
const SECONDS: Range<f64> = 0.0..7e9;
/// From 1989, so that `202603051400` is not mistaken for one.
const MILLISECONDS: Range<f64> = 6e11..7e12;
/// A fraction below this is more likely a spreadsheet's count of days.
const LEAST_WITH_FRACTION: f64 = 1e8;

const MOST_CORES: f64 = 10_000.0;
const MOST_BYTES: f64 = 1e14;

pub fn time(text: &str, assume_utc: bool) -> Result<Timestamp, &'static str> {
    const FORMS: &str = "is not Unix seconds, Unix milliseconds or RFC 3339, such as 2026-03-05T14:00:00Z";
    if let Some(number) = grouped(text).or_else(|| decimal(text)) {
        let millis = match number {
            _ if MILLISECONDS.contains(&number) => number,
            _ if number < LEAST_WITH_FRACTION && text.contains(['.', ',']) && number.fract() != 0.0 => {
                return Err(FORMS);
            }
            _ if SECONDS.contains(&number) => number * 1000.0,
            _ => return Err(FORMS),
        };
        return Timestamp::from_millisecond(millis.round() as i64).map_err(|_| FORMS);
    }
    text.parse().or_else(|_| match text.parse::<DateTime>() {
        Ok(civil) if assume_utc => TimeZone::UTC.to_timestamp(civil).map_err(|_| FORMS),
        Ok(_) => Err("has no time zone; add Z or an offset, or pass --assume-utc"),
        Err(_) => Err(FORMS),
    })
}

/// `1,250` is a core and a quarter: no container has a thousand.
pub fn cores(text: &str) -> Result<Option<f64>, &'static str> {
    amount(
        text,
        decimal(text),
        MOST_CORES,
        "is over 10,000 cores; if these are millicores or nanocores, convert them",
    )
}

pub fn bytes(text: &str) -> Result<Option<f64>, &'static str> {
    if groups(text) == Some(2) {
        return Err("is ambiguous: it may hold a decimal mark or a thousands separator; write plain digits");
    }
    amount(text, grouped(text).or_else(|| decimal(text)), MOST_BYTES, "is over 100 TB")
}

fn amount(
    text: &str,
    number: Option<f64>,
    most: f64,
    too_large: &'static str,
) -> Result<Option<f64>, &'static str> {
    match number {
        Some(number) if number < 0.0 => Err("is negative"),
        Some(number) if number > most => Err(too_large),
        Some(number) => Ok(Some(number)),
        None if ["", "nan", "null", "na", "n/a"].iter().any(|word| text.eq_ignore_ascii_case(word)) => {
            Ok(None)
        }
        None => Err(
            "is not a plain number; write it with no unit, or leave the cell empty if the sample is missing",
        ),
    }
}

/// With a decimal point or a decimal comma.
fn decimal(text: &str) -> Option<f64> {
    let number = text.parse().or_else(|_| text.replacen(',', ".", 1).parse::<f64>());
    number.ok().filter(|number| number.is_finite())
}

/// `3,855,162,645`: with two separators, neither is a decimal mark.
fn grouped(text: &str) -> Option<f64> {
    groups(text).filter(|groups| *groups > 2)?;
    text.replace(|c: char| !c.is_ascii_digit(), "").parse().ok()
}

/// How many groups there are, if the text is digits in threes.
fn groups(text: &str) -> Option<usize> {
    let separator =
        text.chars().find(|c| !c.is_ascii_digit()).filter(|c| c.is_whitespace() || ",.'".contains(*c))?;
    let mut groups = text.split(separator);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    groups.next().filter(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))?;
    groups.try_fold(1, |count, group| (group.len() == 3 && is_digits(group)).then_some(count + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_one_instant_is_that_instant() {
        for text in [
            "1772719200",
            "1772719200.0",
            "1772719200000",
            "1.7727192e9",
            "1,772,719,200",
            "2026-03-05T14:00:00Z",
            "2026-03-05 15:00:00.000+01:00",
        ] {
            assert_eq!(time(text, false).map(|time| time.as_second()), Ok(1_772_719_200), "{text}");
        }
        assert_eq!(time("2026-03-05 14:00", true).unwrap().as_second(), 1_772_719_200);
    }

    #[test]
    fn a_time_that_could_mean_two_things_is_refused() {
        for text in [
            "2026-03-05 14:00",
            "03/05/2026 14:00",
            "46086.583",
            "202603051400",
            "1772719200000000",
            "-5",
            "",
        ] {
            assert!(time(text, false).is_err(), "{text}");
        }
    }

    #[test]
    fn decimal_commas_and_thousands_are_told_apart() {
        assert_eq!([cores("0,5"), cores("1,250"), cores("5E-1")], [0.5, 1.25, 0.5].map(|n| Ok(Some(n))));
        for text in ["3.855.162.645", "3,855,162,645", "3 855 162 645", "3855162645,0", "3.855162645E+09"] {
            assert_eq!(bytes(text), Ok(Some(3_855_162_645.0)), "{text}");
        }
        for text in ["512,125", "512.125", "1,23,456", "512Mi", "-1", "inf", "1e15"] {
            assert!(bytes(text).is_err(), "{text}");
        }
        assert_eq!([bytes(""), bytes("NaN")], [Ok(None); 2]);
    }
}
