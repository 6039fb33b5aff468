//! Amounts of CPU and memory.

use crate::quantity::{Quantity, QuantityError, Rounding, saturate};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser::SerializeMap};
use std::{fmt, ops::Add, str::FromStr};

pub const MIB: i64 = 1 << 20;
pub const GIB: i64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resource {
    Cpu,
    Memory,
}

/// Millicores or bytes, in code that is written once for both and holds a [`Resource`] beside it.
pub type Units = i64;

impl Resource {
    pub const ALL: [Self; 2] = [Self::Cpu, Self::Memory];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|resource| resource.name() == name)
    }

    pub fn units(self, quantity: Quantity, rounding: Rounding) -> Units {
        match self {
            Self::Cpu => quantity.millis(rounding),
            Self::Memory => quantity.units(rounding),
        }
    }

    /// The exact value, as it is written to the API.
    pub fn exact(self, units: Units) -> String {
        match self {
            Self::Cpu => Millicores(units).to_string(),
            Self::Memory => Bytes(units).to_string(),
        }
    }

    /// The value for people: `763m`, `363Mi`, `1.21Gi`.
    pub fn human(self, units: Units) -> String {
        let (unit, suffix) = match (self, units.unsigned_abs() as i128) {
            (Self::Cpu, _) | (_, ..1024) => return self.exact(units),
            (_, size) if size < MIB.into() => (1024, "Ki"),
            (_, size) if size < GIB.into() => (MIB, "Mi"),
            _ => (GIB, "Gi"),
        };
        let value = units as f64 / unit as f64;
        let scale = if value.abs() < 10.0 {
            100.0
        } else if value.abs() < 100.0 {
            10.0
        } else {
            1.0
        };
        format!("{}{suffix}", (value * scale).round() / scale)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Millicores(pub i64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Bytes(pub i64);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AmountError {
    #[error(transparent)]
    Quantity(#[from] QuantityError),
    #[error("{0} is negative")]
    Negative(Quantity),
}

fn parse_amount(resource: Resource, text: &str) -> Result<Units, AmountError> {
    let quantity: Quantity = text.parse()?;
    if quantity.is_negative() {
        return Err(AmountError::Negative(quantity));
    }
    Ok(resource.units(quantity, Rounding::Up))
}

impl FromStr for Millicores {
    type Err = AmountError;

    fn from_str(text: &str) -> Result<Self, AmountError> {
        parse_amount(Resource::Cpu, text).map(Self)
    }
}

impl FromStr for Bytes {
    type Err = AmountError;

    fn from_str(text: &str) -> Result<Self, AmountError> {
        parse_amount(Resource::Memory, text).map(Self)
    }
}

impl fmt::Display for Millicores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Quantity::from_millis(self.0).fmt(f)
    }
}

/// Binary notation, except that a round decimal bound such as `2G` stays as its author wrote it.
impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quantity = Quantity::from_units(self.0);
        let round_decimal = self.0 % 1_000_000 == 0 && self.0 % MIB != 0 && self.0 < 100_000_000_000_000;
        if round_decimal { quantity.fmt(f) } else { f.pad(&quantity.binary()) }
    }
}

/// The CPU and memory of a Kubernetes resource list, which is also its serde form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    pub cpu: Option<Millicores>,
    pub memory: Option<Bytes>,
}

impl Resources {
    pub const NONE: Self = Self { cpu: None, memory: None };

    pub fn new(cpu: Millicores, memory: Bytes) -> Self {
        Self { cpu: Some(cpu), memory: Some(memory) }
    }

    pub fn from_fn(mut value: impl FnMut(Resource) -> Option<Units>) -> Self {
        Self { cpu: value(Resource::Cpu).map(Millicores), memory: value(Resource::Memory).map(Bytes) }
    }

    pub fn get(&self, resource: Resource) -> Option<Units> {
        match resource {
            Resource::Cpu => self.cpu.map(|cpu| cpu.0),
            Resource::Memory => self.memory.map(|memory| memory.0),
        }
    }

    /// For the many places where Kubernetes reads zero as "not set".
    pub fn positive(&self, resource: Resource) -> Option<Units> {
        self.get(resource).filter(|units| *units > 0)
    }

    pub fn or_zero(&self, resource: Resource) -> Units {
        self.get(resource).unwrap_or(0)
    }

    pub fn set(&mut self, resource: Resource, units: Option<Units>) {
        match resource {
            Resource::Cpu => self.cpu = units.map(Millicores),
            Resource::Memory => self.memory = units.map(Bytes),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Resource, Units)> + use<> {
        let resources = *self;
        Resource::ALL.into_iter().filter_map(move |resource| Some((resource, resources.get(resource)?)))
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    /// Joins values that both have with `join`, and keeps those that only one has.
    pub fn merge(self, other: Self, join: impl Fn(Units, Units) -> Units) -> Self {
        Self::from_fn(|resource| self.get(resource).into_iter().chain(other.get(resource)).reduce(&join))
    }
}

impl Add for Resources {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.merge(other, Units::saturating_add)
    }
}

/// `cpu 100m, memory 250Mi`, rounded for people.
impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.iter().map(|(r, units)| format!("{r} {}", r.human(units))).collect();
        f.pad(&if parts.is_empty() { "none".to_owned() } else { parts.join(", ") })
    }
}

impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (resource, units) in self.iter() {
            map.serialize_entry(resource.name(), &resource.exact(units))?;
        }
        map.end()
    }
}

/// Fractions of a byte round down, so that a request capped at a limit of `1.1Gi` is not above it.
impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let list = Quantities::deserialize(deserializer)?;
        Ok(Self { cpu: list.rounded(Rounding::Up).cpu, memory: list.rounded(Rounding::Down).memory })
    }
}

/// A resource list before rounding.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Quantities {
    cpu: Option<Stored>,
    memory: Option<Stored>,
}

impl Quantities {
    pub fn rounded(&self, rounding: Rounding) -> Resources {
        Resources::from_fn(|resource| {
            let stored = if resource == Resource::Cpu { self.cpu } else { self.memory };
            Some(resource.units(stored?.0, rounding))
        })
    }
}

/// A quantity that the API server has accepted: it may be huge, which saturates, but not negative.
#[derive(Clone, Copy, Debug)]
pub struct Stored(pub Quantity);

impl<'de> Deserialize<'de> for Stored {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = crate::Name::deserialize(deserializer)?;
        match text.parse::<Quantity>() {
            _ if text.starts_with('-') => Err(de::Error::custom(format_args!("{text} is negative"))),
            Ok(quantity) => Ok(Self(quantity)),
            Err(QuantityError::TooLarge(_)) => Ok(Self(Quantity::from_units(i64::MAX))),
            Err(error) => Err(de::Error::custom(error)),
        }
    }
}

/// `value × numerator / denominator`, exactly and saturating. A zero denominator counts as one.
pub fn scale(value: Units, numerator: Units, denominator: Units, rounding: Rounding) -> Units {
    let denominator = i128::from(denominator.max(1));
    let slack = if rounding == Rounding::Up { denominator - 1 } else { 0 };
    saturate((i128::from(value) * i128::from(numerator) + slack).div_euclid(denominator))
}

/// Which of the two resources something applies to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResourceSet {
    pub cpu: bool,
    pub memory: bool,
}

impl ResourceSet {
    pub const BOTH: Self = Self { cpu: true, memory: true };

    pub fn contains(self, resource: Resource) -> bool {
        if resource == Resource::Cpu { self.cpu } else { self.memory }
    }

    pub fn insert(&mut self, resource: Resource) {
        *if resource == Resource::Cpu { &mut self.cpu } else { &mut self.memory } = true;
    }

    pub fn iter(self) -> impl Iterator<Item = Resource> {
        Resource::ALL.into_iter().filter(move |resource| self.contains(*resource))
    }

    pub fn is_empty(self) -> bool {
        !self.cpu && !self.memory
    }
}

impl FromIterator<Resource> for ResourceSet {
    fn from_iter<I: IntoIterator<Item = Resource>>(resources: I) -> Self {
        let mut set = Self::default();
        resources.into_iter().for_each(|resource| set.insert(resource));
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_binary_unless_it_is_a_round_decimal() {
        for text in ["250Mi", "11500000", "97656250000Ki", "2G", "500M", "3Gi", "0"] {
            assert_eq!(text.parse::<Bytes>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn people_get_three_digits() {
        assert_eq!(Resource::Memory.human(380_258_472), "363Mi");
        assert_eq!(Resource::Memory.human(1_300_000_000), "1.21Gi");
        assert_eq!(Resource::Memory.human(-12 * GIB), "-12Gi");
        assert_eq!(Resource::Cpu.human(1500), "1500m");
    }

    #[test]
    fn a_resource_list_keeps_only_cpu_and_memory() {
        let list = r#"{"cpu":"0.5","memory":"1181116006400m","example.com/gpu":"1"}"#;
        let resources: Resources = serde_json::from_str(list).unwrap();
        assert_eq!(serde_json::to_string(&resources).unwrap(), r#"{"cpu":"500m","memory":"1181116006"}"#);
    }
}
