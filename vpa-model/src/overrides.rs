//! Per-VPA settings. They are annotations because the CRDs often belong to a cloud vendor.

use crate::{Name, amount::Resources, estimator::Estimator, features::parse_bool};
use std::{fmt::Display, str::FromStr};

pub const ESTIMATOR: &str = "vpa-rs/estimator";
pub const TARGET_CPU_PERCENTILE: &str = "vpa-rs/target-cpu-percentile";
pub const TARGET_MEMORY_PERCENTILE: &str = "vpa-rs/target-memory-percentile";
pub const MARGIN_FRACTION: &str = "vpa-rs/margin-fraction";
pub const MAX_CPU_LIMIT: &str = "vpa-rs/max-cpu-limit";
pub const MAX_MEMORY_LIMIT: &str = "vpa-rs/max-memory-limit";
pub const IGNORE_HPA: &str = "vpa-rs/ignore-hpa";
pub const RESET_HISTORY: &str = "vpa-rs/reset-history";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overrides {
    pub estimator: Option<Estimator>,
    pub target_cpu_percentile: Option<f64>,
    pub target_memory_percentile: Option<f64>,
    pub margin_fraction: Option<f64>,
    /// No container's limit is scaled past this.
    pub max_limit: Resources,
    /// Size a resource even if an HPA scales on its utilisation.
    pub ignore_hpa: bool,
    /// History is discarded once for each new value.
    pub reset_history: Option<Name>,
    /// Containers whose CPU is rounded up to whole cores, by upstream's annotation.
    pub integer_cpu: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("annotation {key}: {cause}")]
pub struct BadAnnotation {
    pub key: String,
    pub cause: String,
}

impl Overrides {
    /// Reads a VPA's annotations. A bad one is reported and leaves its setting at the default.
    pub fn parse<'a>(
        annotations: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> (Self, Vec<BadAnnotation>) {
        let mut overrides = Self::default();
        let mut problems = Vec::new();
        for (key, value) in annotations {
            if let Err(cause) = overrides.set(key, value.trim()) {
                problems.push(BadAnnotation { key: key.to_owned(), cause });
            }
        }
        (overrides, problems)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        match key {
            ESTIMATOR => self.estimator = Some(value.parse()?),
            TARGET_CPU_PERCENTILE => self.target_cpu_percentile = Some(parse_fraction(value)?),
            TARGET_MEMORY_PERCENTILE => self.target_memory_percentile = Some(parse_fraction(value)?),
            MARGIN_FRACTION => self.margin_fraction = Some(number_up_to(10.0, value)?),
            MAX_CPU_LIMIT => self.max_limit.cpu = Some(amount(value)?),
            MAX_MEMORY_LIMIT => self.max_limit.memory = Some(amount(value)?),
            IGNORE_HPA => self.ignore_hpa = parse_bool(value)?,
            RESET_HISTORY => self.reset_history = Some(word(value)?),
            _ if key.starts_with("vpa-rs/") => return Err("no such setting".to_owned()),
            _ => self.integer_cpu.extend(integer_cpu_container(key).filter(|_| value == "true")),
        }
        Ok(())
    }
}

fn integer_cpu_container(key: &str) -> Option<Name> {
    key.strip_prefix("vpa-post-processor.kubernetes.io/")?.strip_suffix("_integerCPU").map(Name::from)
}

fn word(value: &str) -> Result<Name, String> {
    if (1..=63).contains(&value.len()) { Ok(value.into()) } else { Err("must be 1 to 63 characters".into()) }
}

fn amount<T: FromStr<Err: Display>>(value: &str) -> Result<T, String> {
    value.parse().map_err(|error: T::Err| error.to_string())
}

/// A number from 0 to 1.
pub fn parse_fraction(text: &str) -> Result<f64, String> {
    number_up_to(1.0, text)
}

fn number_up_to(max: f64, text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| (0.0..=max).contains(number));
    number.ok_or(format!("must be a number from 0 to {max}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::amount::{Bytes, GIB};

    #[test]
    fn a_bad_annotation_is_reported_and_the_rest_apply() {
        let (overrides, problems) = Overrides::parse([
            (MAX_MEMORY_LIMIT, "2Gi"),
            (TARGET_CPU_PERCENTILE, "95"),
            ("vpa-rs/estimater", "classic"),
            ("vpa-post-processor.kubernetes.io/app_integerCPU", "true"),
            ("team", "payments"),
        ]);
        assert_eq!(overrides.max_limit.memory, Some(Bytes(2 * GIB)));
        assert_eq!(overrides.target_cpu_percentile, None);
        assert_eq!(overrides.integer_cpu, ["app"]);
        assert_eq!(
            problems.iter().map(ToString::to_string).collect::<Vec<_>>(),
            [
                "annotation vpa-rs/target-cpu-percentile: must be a number from 0 to 1",
                "annotation vpa-rs/estimater: no such setting"
            ]
        );
    }

    proptest::proptest! {
        #[test]
        fn any_value_is_reported_or_in_range(value in r"\s?(-?[0-9]{0,3}[.,]?[0-9]{0,3}(e-?[0-9]{1,3}|%|Mi|\PC)?|NaN|inf)") {
            let keys = [TARGET_CPU_PERCENTILE, MARGIN_FRACTION, MAX_MEMORY_LIMIT];
            let (read, bad) = Overrides::parse(keys.map(|key| (key, value.as_str())));
            let in_range = [
                read.target_cpu_percentile.is_some_and(|fraction| (0.0..=1.0).contains(&fraction)),
                read.margin_fraction.is_some_and(|fraction| (0.0..=10.0).contains(&fraction)),
                read.max_limit.memory.is_some_and(|bytes| bytes.0 >= 0),
            ];
            proptest::prop_assert_eq!(keys.map(|key| bad.iter().all(|bad| bad.key != key)), in_range);
        }
    }
}
