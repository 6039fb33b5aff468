//! Where a histogram's buckets begin and end.
//!
//! Each *coarse* bucket is 5% wider than the one before, and is what a checkpoint stores. The first
//! few may be split into equal parts. Summing the parts gives the coarse bucket exactly, so a refined
//! histogram can always be written in the form that upstream reads.

use crate::amount::{Resource, Units};
use std::ops::Range;

const RATIO: f64 = 1.05;

/// How many parts a split bucket has.
pub const PARTS: usize = 10;

/// Values are cores or bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    first_width: f64,
    coarse_buckets: usize,
    /// How many coarse buckets, from the first, are split.
    split: usize,
}

impl Layout {
    /// The CPU buckets of checkpoint version `v3`.
    pub const CPU_V3: Self = Self::new(0.01, 1000.0);
    /// The CPU buckets of checkpoint version `v4`, which a well-known patch to upstream writes.
    pub const CPU_V4: Self = Self::new(0.001, 1000.0);
    pub const CPU: Self = Self::CPU_V3.split_below(0.1);
    pub const MEMORY: Self = Self::new(1e7, 1e12);

    /// The last bucket is the first to start at or past `max`, and has no end.
    pub const fn new(first_width: f64, max: f64) -> Self {
        let mut layout = Self { first_width, coarse_buckets: 0, split: 0 };
        layout.coarse_buckets = layout.starting_below(max) + 1;
        layout
    }

    /// Splits each bucket that starts below `value`.
    pub const fn split_below(self, value: f64) -> Self {
        Self { split: self.starting_below(value), ..self }
    }

    const fn starting_below(&self, value: f64) -> usize {
        let mut count = 0;
        while self.coarse_start(count) < value {
            count += 1;
        }
        count
    }

    pub const fn coarse_buckets(&self) -> usize {
        self.coarse_buckets
    }

    pub const fn coarse_start(&self, coarse: usize) -> f64 {
        // Go raises to a power by repeated squaring. libm can differ in the last bit, which changes a
        // truncated recommendation.
        let (mut power, mut square, mut exponent) = (1.0, RATIO, coarse);
        while exponent > 0 {
            if exponent % 2 == 1 {
                power *= square;
            }
            square *= square;
            exponent /= 2;
        }
        self.first_width * (power - 1.0) / (RATIO - 1.0)
    }

    /// The buckets that make up a coarse one.
    pub fn parts(&self, coarse: usize) -> Range<usize> {
        let first = |coarse: usize| coarse + coarse.min(self.split) * (PARTS - 1);
        first(coarse)..first(coarse + 1)
    }

    pub fn coarse(&self, bucket: usize) -> usize {
        if bucket < self.split * PARTS { bucket / PARTS } else { bucket - self.split * (PARTS - 1) }
    }

    pub fn bucket(&self, value: f64) -> usize {
        let steps = (value * (RATIO - 1.0) / self.first_width + 1.0).ln() / RATIO.ln();
        let coarse = if value < self.first_width { 0 } else { (steps as usize).min(self.coarse_buckets - 1) };
        let parts = self.parts(coarse);
        parts.clone().skip(1).rfind(|part| self.start(*part) <= value).unwrap_or(parts.start)
    }

    pub fn start(&self, bucket: usize) -> f64 {
        let coarse = self.coarse(bucket);
        let start = self.coarse_start(coarse);
        match bucket - self.parts(coarse).start {
            0 => start,
            part => start + (self.coarse_start(coarse + 1) - start) / PARTS as f64 * part as f64,
        }
    }

    /// The value that stands for a bucket: its end, or its start if it is the last.
    pub fn end(&self, bucket: usize) -> f64 {
        self.start((bucket + 1).min(self.parts(self.coarse_buckets - 1).start))
    }
}

/// Millicores as cores, or bytes as they are.
pub fn to_value(resource: Resource, units: Units) -> f64 {
    units as f64 / units_per_value(resource)
}

pub fn to_units(resource: Resource, value: f64) -> Units {
    truncate(value * units_per_value(resource))
}

fn units_per_value(resource: Resource) -> f64 {
    if resource == Resource::Cpu { 1000.0 } else { 1.0 }
}

/// The most that is ever estimated; as an upper bound it means "no idea yet".
pub const MAX_UNITS: Units = 100_000_000_000_000;

/// Rounds toward zero, into the range of estimates.
pub fn truncate(units: f64) -> Units {
    (units as Units).clamp(0, MAX_UNITS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn starts_in_millicores<const N: usize>(layout: Layout, buckets: [usize; N]) -> [String; N] {
        buckets.map(|bucket| format!("{:.4}", layout.coarse_start(bucket) * 1000.0))
    }

    #[test]
    fn v3_boundaries_are_upstreams() {
        let starts = starts_in_millicores(Layout::CPU_V3, [1, 2, 37, 175]);
        assert_eq!(starts, ["10.0000", "20.5000", "1016.2814", "1021109.4089"]);
        assert_eq!((Layout::CPU_V3.coarse_buckets(), Layout::MEMORY.coarse_buckets()), (176, 176));
    }

    #[test]
    fn v4_boundaries_are_the_patchs() {
        let starts = starts_in_millicores(Layout::CPU_V4, [1, 2, 81, 222]);
        assert_eq!(starts, ["1.0000", "2.0500", "1020.7903", "1011686.1481"]);
        assert_eq!(Layout::CPU_V4.coarse_buckets(), 223);
    }

    #[test]
    fn small_cpu_is_overstated_by_at_most_two_millicores() {
        for millicores in 0..=110 {
            let bucket = Layout::CPU.bucket(to_value(Resource::Cpu, millicores));
            let told = to_units(Resource::Cpu, Layout::CPU.end(bucket));
            assert!((millicores..=millicores + 2).contains(&told), "{millicores}m became {told}m");
        }
    }

    #[test]
    fn the_top_part_of_every_bucket_ends_where_v3_does() {
        for coarse in 0..176 {
            assert_eq!(Layout::CPU.end(Layout::CPU.parts(coarse).end - 1), Layout::CPU_V3.end(coarse));
        }
        assert_eq!((Layout::CPU.parts(8), Layout::CPU.parts(9)), (80..90, 90..91));
    }

    proptest! {
        #[test]
        fn a_value_lies_in_its_bucket_and_that_in_its_v3_bucket(cores in prop_oneof![0.0..0.2, 0.0..1000.0]) {
            let bucket = Layout::CPU.bucket(cores);
            prop_assert!(Layout::CPU.start(bucket) <= cores && cores < Layout::CPU.end(bucket));
            prop_assert_eq!(Layout::CPU.coarse(bucket), Layout::CPU_V3.bucket(cores));
        }

        #[test]
        fn any_number_has_a_bucket(value in prop::num::f64::ANY) {
            prop_assert!(Layout::CPU.bucket(value) < 257);
        }
    }
}
