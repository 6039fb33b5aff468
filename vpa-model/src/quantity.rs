//! Kubernetes quantities: `250m`, `1.5`, `128Mi`, `12e6`.

use std::{fmt, str::FromStr};

const NANOS: i128 = 1_000_000_000;
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An exact quantity. As in Kubernetes, digits past the ninth decimal round away from zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity {
    nanos: i128,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("{0:?} is not a quantity; write it like 250m, 1.5 or 128Mi")]
    Malformed(String),
    #[error("{0:?} is too large; a quantity must be below 8Ei")]
    TooLarge(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Up,
    Down,
}

impl Quantity {
    pub fn from_units(units: i64) -> Self {
        Self { nanos: i128::from(units) * NANOS }
    }

    pub fn from_millis(millis: i64) -> Self {
        Self { nanos: i128::from(millis) * (NANOS / 1000) }
    }

    pub fn units(self, rounding: Rounding) -> i64 {
        self.in_steps_of(NANOS, rounding)
    }

    /// Thousandths, saturating at the ends of `i64`.
    pub fn millis(self, rounding: Rounding) -> i64 {
        self.in_steps_of(NANOS / 1000, rounding)
    }

    pub fn as_f64(self) -> f64 {
        self.nanos as f64 / NANOS as f64
    }

    pub fn is_negative(self) -> bool {
        self.nanos < 0
    }

    /// The largest binary suffix that divides exactly, else plain digits.
    pub fn binary(self) -> String {
        if self.nanos % NANOS != 0 {
            return self.to_string();
        }
        with_largest_suffix(self.nanos / NANOS, 1024, &BINARY_SUFFIXES)
    }

    fn in_steps_of(self, step: i128, rounding: Rounding) -> i64 {
        let steps = match rounding {
            Rounding::Down => self.nanos.div_euclid(step),
            Rounding::Up => (self.nanos + step - 1).div_euclid(step),
        };
        saturate(steps)
    }
}

pub(crate) fn saturate(value: i128) -> i64 {
    value.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

fn with_largest_suffix(mut number: i128, base: i128, suffixes: &[&str]) -> String {
    if number == 0 {
        return "0".to_owned();
    }
    let mut suffixes = suffixes.iter();
    let mut suffix = suffixes.next().unwrap_or(&"");
    while let (0, Some(larger)) = (number % base, suffixes.next()) {
        number /= base;
        suffix = larger;
    }
    format!("{number}{suffix}")
}

/// Canonical decimal notation: `1500m`, `2`, `100G`.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&with_largest_suffix(self.nanos, 1000, &DECIMAL_SUFFIXES))
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let excerpt = || text.chars().take(40).collect();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (exponent, multiplier) = scale(suffix)
            .filter(|_| !(whole.is_empty() && fraction.is_empty()))
            .ok_or_else(|| QuantityError::Malformed(excerpt()))?;
        let nanos = to_nanos(whole, fraction, exponent, multiplier)
            .filter(|nanos| *nanos <= i128::from(i64::MAX) * NANOS)
            .ok_or_else(|| QuantityError::TooLarge(excerpt()))?;
        Ok(Self { nanos: if text.starts_with('-') { -nanos } else { nanos } })
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The power of ten that turns the number into nanos, and its binary multiplier.
fn scale(suffix: &str) -> Option<(i64, i128)> {
    if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((3 * index as i64, 1));
    }
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((9, 1 << (10 * index)));
    }
    let exponent: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some((i64::from(exponent) + 9, 1))
}

fn to_nanos(whole: &str, fraction: &str, exponent: i64, multiplier: i128) -> Option<i128> {
    let digits = || whole.bytes().chain(fraction.bytes()).map(|digit| i128::from(digit - b'0'));
    let count = whole.len() + fraction.len();
    let shift = exponent - fraction.len() as i64;
    let below_a_nano = usize::try_from(-shift).unwrap_or(0).min(count);

    let mut nanos =
        digits().take(count - below_a_nano).try_fold(0i128, |sum, d| sum.checked_mul(10)?.checked_add(d))?;
    if shift > 0 && nanos != 0 {
        nanos = nanos.checked_mul(10i128.checked_pow(u32::try_from(shift).ok()?)?)?;
    }
    // Long multiplication from the last digit keeps `0.1Ei` exact for any number of digits.
    let (carry, inexact) = digits().rev().take(below_a_nano).fold((0, false), |(carry, inexact), digit| {
        let product = digit * multiplier + carry;
        (product / 10, inexact || product % 10 != 0)
    });
    nanos.checked_mul(multiplier)?.checked_add(carry + i128::from(inexact))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn parse(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn every_notation_is_read() {
        for (text, millis) in [
            ("250m", 250),
            ("1.5", 1500),
            ("+.5", 500),
            ("2.", 2000),
            ("-3k", -3_000_000),
            ("1234567n", 2),
            ("1500u", 2),
            ("12e2", 1_200_000),
            ("12E-2", 120),
            ("1e-2000000000", 1),
            ("0e2000000000", 0),
            ("1.5Ki", 1_536_000),
            ("1.1Gi", 1_181_116_006_400),
            ("0.0000000000005Ti", 550),
            ("1P", 1_000_000_000_000_000_000),
        ] {
            assert_eq!(parse(text).millis(Rounding::Up), millis, "{text}");
        }
        assert_eq!(parse("1E").units(Rounding::Up), 1_000_000_000_000_000_000);
        assert_eq!(parse("1.1Gi").units(Rounding::Down), 1_181_116_006);
    }

    #[test]
    fn bad_text_is_refused_with_its_cause() {
        for text in ["", ".", "Mi", "1K", "1mi", "1 Mi", "1e", "1e1.5", "--1", "1,5", "１"] {
            assert_eq!(text.parse::<Quantity>(), Err(QuantityError::Malformed(text.into())));
        }
        for text in ["9e99", "8Ei", "10E", "1e2000000000"] {
            assert_eq!(text.parse::<Quantity>(), Err(QuantityError::TooLarge(text.into())));
        }
    }

    #[test]
    fn output_is_canonical() {
        assert_eq!(Quantity::from_millis(1500).to_string(), "1500m");
        assert_eq!(Quantity::from_millis(100_000_000_000_000).to_string(), "100G");
        assert_eq!(Quantity::from_units(262_144_000).binary(), "250Mi");
        assert_eq!(Quantity::from_units(11_500_000).binary(), "11500000");
        assert_eq!(Quantity::from_units(100_000_000_000_000).binary(), "97656250000Ki");
    }

    proptest! {
        #[test]
        fn printing_then_parsing_keeps_the_value(digits in -99_999i64..99_999, twos in 0..24u32, tens in 0..7u32) {
            let value = digits * 2i64.pow(twos) * 10i64.pow(tens);
            prop_assert_eq!(parse(&Quantity::from_millis(value).to_string()).millis(Rounding::Up), value);
            prop_assert_eq!(parse(&Quantity::from_units(value).binary()).units(Rounding::Down), value);
        }

        #[test]
        fn notations_of_one_value_agree(whole in 0u32.., thousandths in 0..1000u32) {
            let plain = parse(&format!("{whole}.{thousandths:03}"));
            prop_assert_eq!(plain, parse(&format!("{whole}{thousandths:03}m")));
            prop_assert_eq!(plain, parse(&format!("{whole}{thousandths:03}e-3")));
            prop_assert_eq!(plain.nanos * 1024, parse(&format!("{whole}.{thousandths:03}Ki")).nanos);
        }

        #[test]
        fn any_text_is_refused_or_survives_a_round_trip(text in r"[-+]?[0-9]{0,45}\.?[0-9]{0,45}([eE]-?[0-9]{1,12}|\PC{0,2})") {
            if let Ok(quantity) = text.parse::<Quantity>() {
                prop_assert_eq!(parse(&quantity.to_string()), quantity);
            }
        }
    }
}
