//! The values that each enumerated field may take. The schema and the field rules both read these.

use vpa_model::amount::Resource;
use vpa_model::policy::{ChangeRequirement, ControlledValues, UpdateMode};

pub type Words<T> = &'static [(&'static str, T)];

pub const UPDATE_MODES: Words<UpdateMode> = &[
    ("Off", UpdateMode::Off),
    ("Initial", UpdateMode::Initial),
    ("Recreate", UpdateMode::Recreate),
    ("InPlaceOrRecreate", UpdateMode::InPlaceOrRecreate),
    ("InPlace", UpdateMode::InPlace),
    ("Auto", UpdateMode::Auto),
];

pub const CHANGE_REQUIREMENTS: Words<ChangeRequirement> = &[
    ("TargetHigherThanRequests", ChangeRequirement::TargetHigherThanRequests),
    ("TargetLowerThanRequests", ChangeRequirement::TargetLowerThanRequests),
];

/// Each with whether it switches the container off.
pub const CONTAINER_MODES: Words<bool> = &[("Auto", false), ("Off", true)];

pub const CONTROLLED_VALUES: Words<ControlledValues> = &[
    ("RequestsAndLimits", ControlledValues::RequestsAndLimits),
    ("RequestsOnly", ControlledValues::RequestsOnly),
];

pub const RESOURCES: Words<Resource> = &[("cpu", Resource::Cpu), ("memory", Resource::Memory)];

#[derive(Clone, Copy)]
pub enum BoostType {
    Factor,
    Quantity,
}

pub const BOOST_TYPES: Words<BoostType> = &[("Factor", BoostType::Factor), ("Quantity", BoostType::Quantity)];

pub fn names<T>(words: Words<T>) -> Vec<&'static str> {
    words.iter().map(|(name, _)| *name).collect()
}
