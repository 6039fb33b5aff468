use std::fmt;

use vpa_model::features::Features;

/// One thing that is wrong with, or worth saying about, one field of a VPA.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finding {
    /// Such as `spec.resourcePolicy.containerPolicies[0].maxAllowed[cpu]`.
    pub field: String,
    pub fault: Fault,
    pub detail: String,
    pub severity: Severity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    /// Allowed, but unlikely to be what its author wants.
    Advice,
    /// Refused by the webhook, and ignored in a stored object, while the gate is off.
    Gated(Gate),
    /// Refused by the webhook. In a stored object the nearest safe reading is used.
    Invalid,
    /// Refused by the webhook. A stored object has no safe reading, so it changes no pod.
    Unsafe,
}

/// The kinds of field error that Kubernetes clients know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    Required,
    Invalid,
    NotSupported,
    Forbidden,
    TooMany,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    InPlace,
    StartupBoost,
    PerVpaConfig,
}

impl Fault {
    /// The `reason` of a cause in a `Status`.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Required => "FieldValueRequired",
            Self::Invalid => "FieldValueInvalid",
            Self::NotSupported => "FieldValueNotSupported",
            Self::Forbidden => "FieldValueForbidden",
            Self::TooMany => "FieldValueTooMany",
        }
    }
}

impl Gate {
    pub fn name(self) -> &'static str {
        match self {
            Self::InPlace => "InPlace",
            Self::StartupBoost => "CPUStartupBoost",
            Self::PerVpaConfig => "PerVPAConfig",
        }
    }

    pub fn switch(self, features: &mut Features) -> &mut bool {
        match self {
            Self::InPlace => &mut features.in_place,
            Self::StartupBoost => &mut features.startup_boost,
            Self::PerVpaConfig => &mut features.per_vpa_config,
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.detail)
    }
}
