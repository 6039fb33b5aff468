//! Reads single values, noting what is wrong with each.

use vpa_model::amount::{Resource, Units};
use vpa_model::features::Features;
use vpa_model::quantity::{Quantity, Rounding};

use super::{Fault, Finding, Gate, Severity};
use crate::wire;
use crate::wire::words::{Words, names};

pub struct Reader {
    pub features: Features,
    pub findings: Vec<Finding>,
}

impl Reader {
    pub fn note(&mut self, field: &str, severity: Severity, fault: Fault, detail: impl Into<String>) {
        self.findings.push(Finding { field: field.to_owned(), fault, detail: detail.into(), severity });
    }

    pub fn advise(&mut self, field: &str, detail: impl Into<String>) {
        self.note(field, Severity::Advice, Fault::Invalid, detail);
    }

    pub fn invalid(&mut self, field: &str, detail: impl Into<String>) {
        self.note(field, Severity::Invalid, Fault::Invalid, detail);
    }

    /// The value, if it is set and its gate is on.
    pub fn gated<T>(&mut self, field: &str, gate: Gate, value: Option<T>) -> Option<T> {
        if value.is_none() || *gate.switch(&mut self.features) {
            return value;
        }
        let detail = format!("needs --feature-gates={}=true", gate.name());
        self.note(field, Severity::Gated(gate), Fault::Forbidden, detail);
        None
    }

    pub fn word<T: Copy>(
        &mut self,
        field: &str,
        severity: Severity,
        words: Words<T>,
        word: &str,
    ) -> Option<T> {
        let known = words.iter().find(|(name, _)| *name == word).map(|(_, meaning)| *meaning);
        if known.is_none() {
            let choices = names(words).join(", ");
            match word {
                "" => self.note(field, severity, Fault::Required, format!("must be one of {choices}")),
                _ => {
                    let detail = format!("{:?} is not one of {choices}", excerpt(word));
                    self.note(field, severity, Fault::NotSupported, detail);
                }
            }
        }
        known
    }

    pub fn at_least_one(&mut self, field: &str, number: i64) -> Option<u64> {
        if number < 1 {
            self.invalid(field, format!("must be at least 1, not {number}"));
        }
        u64::try_from(number).ok().filter(|number| *number >= 1)
    }

    /// A quantity that is not negative.
    pub fn quantity(&mut self, field: &str, severity: Severity, text: &wire::Quantity) -> Option<Quantity> {
        let detail = match text.0.parse::<Quantity>() {
            Ok(quantity) if !quantity.is_negative() => return Some(quantity),
            Ok(quantity) => format!("{quantity} is negative"),
            Err(error) => error.to_string(),
        };
        self.note(field, severity, Fault::Invalid, detail);
        None
    }

    /// Millicores or bytes. A fraction is noted and rounded up.
    pub fn whole(&mut self, field: &str, resource: Resource, quantity: Quantity) -> Units {
        let units = resource.units(quantity, Rounding::Up);
        if units != resource.units(quantity, Rounding::Down) {
            let unit = if resource == Resource::Cpu { "millicores" } else { "bytes" };
            self.invalid(field, format!("{quantity} is not a whole number of {unit}"));
        }
        units
    }
}

/// Users' text is repeated in conditions, events and logs, so only its start is kept.
pub fn excerpt(text: &str) -> String {
    text.chars().take(80).collect()
}
