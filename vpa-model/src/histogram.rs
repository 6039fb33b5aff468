//! A histogram whose samples lose half their weight with each half-life.
//!
//! Old samples are never touched: a new one is made heavier instead, by the time since a reference.
//! Once a half-life the reference moves up and all weights are halved, which changes no percentile.

use crate::layout::Layout;
use jiff::Timestamp;
use std::time::Duration;

/// The share of the total below which the outermost buckets are forgotten: thirty half-lives.
const NEGLIGIBLE: f64 = 1e-9;

/// Go rounds times from year 1, not 1970; upstream misreads a reference that is rounded otherwise.
const YEAR_ONE_TO_EPOCH_MILLIS: i64 = 62_135_596_800_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    layout: &'static Layout,
    /// Only the occupied range is stored, starting at bucket `first`.
    weights: Box<[f64]>,
    first: usize,
    total: f64,
    /// Unix milliseconds.
    reference: i64,
}

impl Histogram {
    pub fn new(layout: &'static Layout) -> Self {
        Self { layout, weights: Box::default(), first: 0, total: 0.0, reference: 0 }
    }

    /// From weights by bucket, as they stand at `reference`, and their sum.
    pub(crate) fn restore(
        layout: &'static Layout,
        weights: impl IntoIterator<Item = (usize, f64)>,
        total: f64,
        reference: Timestamp,
    ) -> Self {
        let mut histogram = Self { total, reference: reference.as_millisecond(), ..Self::new(layout) };
        weights.into_iter().for_each(|(bucket, weight)| histogram.raise(bucket, weight));
        histogram
    }

    pub fn layout(&self) -> &'static Layout {
        self.layout
    }

    pub fn is_empty(&self) -> bool {
        self.weights.is_empty()
    }

    pub fn total(&self) -> f64 {
        self.total
    }

    /// The time at which a sample has its nominal weight.
    pub fn reference(&self) -> Timestamp {
        crate::time::from_millis(self.reference)
    }

    /// The occupied range, as bucket and weight.
    pub fn buckets(&self) -> impl Iterator<Item = (usize, f64)> {
        (self.first..).zip(self.weights.iter().copied())
    }

    pub fn add(&mut self, value: f64, weight: f64, at: Timestamp, half_life: Duration) {
        let (at, half_life) = (at.as_millisecond(), millis(half_life));
        let moved = (self.is_empty() || at - self.reference >= half_life / 2)
            && self.move_reference(round(at, half_life), half_life);
        let weight = weight * ((at - self.reference) as f64 / half_life as f64).exp2();
        self.raise(self.layout.bucket(value), weight);
        self.total += weight;
        if moved {
            self.trim();
        }
    }

    /// Adds the samples of a histogram with the same layout.
    pub fn merge(&mut self, mut other: Self, half_life: Duration) {
        if !other.is_empty() {
            self.move_reference(other.reference, millis(half_life));
            other.move_reference(self.reference, millis(half_life));
            other.buckets().for_each(|(bucket, weight)| self.raise(bucket, weight));
            self.total += other.total;
        }
    }

    /// For two that grew apart from one past, which must not count twice: each bucket gets the larger weight.
    pub fn unite(&mut self, mut other: Self, half_life: Duration) {
        if !other.is_empty() {
            self.move_reference(other.reference, millis(half_life));
            other.move_reference(self.reference, millis(half_life));
            for (bucket, weight) in other.buckets() {
                let own = bucket.checked_sub(self.first).and_then(|index| self.weights.get(index));
                let lacking = (weight - own.unwrap_or(&0.0)).max(0.0);
                self.raise(bucket, lacking);
                self.total += lacking;
            }
        }
    }

    /// The end of the first bucket at which `fraction` of the weight has been seen.
    pub fn percentile(&self, fraction: f64) -> Option<f64> {
        let last = self.first + self.weights.len().checked_sub(1)?;
        let (threshold, mut sum) = (fraction * self.total, 0.0);
        let reached = self.buckets().find(|(_, weight)| {
            sum += weight;
            sum >= threshold
        });
        Some(self.layout.end(reached.map_or(last, |(bucket, _)| bucket)))
    }

    /// Moves only forward, unless there is nothing to rescale. Says whether it moved.
    fn move_reference(&mut self, to: i64, half_life: i64) -> bool {
        let moves = self.is_empty() || to > self.reference;
        if moves {
            let halvings = ((self.reference - to) as f64 / half_life as f64 + 0.5).floor();
            let factor = if self.is_empty() { 0.0 } else { halvings.exp2() };
            self.weights.iter_mut().for_each(|weight| *weight *= factor);
            self.total *= factor;
            self.reference = to;
        }
        moves
    }

    fn raise(&mut self, bucket: usize, weight: f64) {
        if weight <= 0.0 {
            return;
        }
        if self.is_empty() {
            self.first = bucket;
        }
        let end = self.first + self.weights.len();
        if !(self.first..end).contains(&bucket) {
            let zeros = |count| std::iter::repeat_n(0.0, count);
            let (below, above) = (self.first.saturating_sub(bucket), (bucket + 1).saturating_sub(end));
            self.weights = zeros(below).chain(self.weights.iter().copied()).chain(zeros(above)).collect();
            self.first -= below;
        }
        self.weights[bucket - self.first] += weight;
    }

    fn trim(&mut self) {
        let matters = |weight: &f64| *weight > self.total * NEGLIGIBLE;
        let start = self.weights.iter().position(matters).unwrap_or(0);
        let end = self.weights.iter().rposition(matters).map_or(0, |last| last + 1);
        self.weights = self.weights[start..end].into();
        self.first += start;
    }
}

/// At least one, and small enough to add to any time.
pub(crate) fn millis(duration: Duration) -> i64 {
    duration.as_millis().clamp(1, 1 << 50) as i64
}

fn round(time: i64, step: i64) -> i64 {
    (time + YEAR_ONE_TO_EPOCH_MILLIS + step / 2).div_euclid(step) * step - YEAR_ONE_TO_EPOCH_MILLIS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{DAY, HOUR, after};
    use proptest::prelude::*;

    fn hour(hours: u32) -> Timestamp {
        after("2026-03-05T00:00:00Z".parse().unwrap(), HOUR * hours)
    }

    fn of(samples: &[(f64, u32)]) -> Histogram {
        let mut histogram = Histogram::new(&Layout::CPU);
        samples.iter().for_each(|(cores, hours)| histogram.add(*cores, 1.0, hour(*hours), DAY));
        histogram
    }

    fn end_of(cores: f64) -> Option<f64> {
        Some(Layout::CPU.end(Layout::CPU.bucket(cores)))
    }

    #[test]
    fn an_empty_histogram_has_no_percentile() {
        assert_eq!(of(&[]).percentile(0.9), None);
    }

    #[test]
    fn a_sample_a_half_life_newer_weighs_double() {
        let histogram = of(&[(1.0, 0), (2.0, 24)]);
        assert_eq!((histogram.percentile(0.33), histogram.percentile(0.34)), (end_of(1.0), end_of(2.0)));
    }

    #[test]
    fn the_reference_is_a_multiple_of_the_half_life_from_year_one() {
        let mut histogram = Histogram::new(&Layout::CPU);
        histogram.add(1.0, 1.0, hour(0), DAY * 7);
        // Year 1 began on a Monday, and 1970 on a Thursday.
        assert_eq!(histogram.reference().to_string(), "2026-03-02T00:00:00Z");
    }

    #[test]
    fn the_reference_does_not_depend_on_the_order_of_samples() {
        assert_eq!(of(&[(1.0, 12), (1.0, 36)]).reference(), hour(48));
        assert_eq!(of(&[(1.0, 36), (1.0, 12)]).reference(), hour(48));
    }

    #[test]
    fn buckets_that_have_faded_take_no_room() {
        let histogram = of(&[(0.001, 0), (900.0, 0), (1.0, 24 * 40)]);
        assert_eq!(histogram.buckets().count(), 1);
    }

    fn samples() -> impl Strategy<Value = Vec<(f64, u32)>> {
        prop::collection::vec((prop_oneof![0.0..0.12, 0.0..64.0], 0..24 * 20u32), 1..200)
    }

    proptest! {
        #[test]
        fn a_percentile_covers_its_share_of_the_decayed_weight_and_no_bucket_more(
            samples in samples(),
            fraction in 0.01..0.99,
        ) {
            let weight_below = |limit: f64| -> f64 {
                let below = samples.iter().filter(|(cores, _)| *cores < limit);
                below.map(|(_, hours)| (f64::from(*hours) / 24.0).exp2()).sum()
            };
            let found = of(&samples).percentile(fraction).unwrap();
            let start = Layout::CPU.start(Layout::CPU.bucket(found - 1e-9));
            let wanted = fraction * weight_below(f64::MAX);
            prop_assert!(weight_below(start) < wanted && wanted <= weight_below(found));
        }

        #[test]
        fn merging_equals_adding(left in samples(), right in samples(), fraction in 0.01..0.99) {
            let mut merged = of(&left);
            merged.merge(of(&right), DAY);
            let added = of(&[left, right].concat());
            prop_assert_eq!(merged.percentile(fraction), added.percentile(fraction));
            prop_assert!((merged.total() / added.total() - 1.0).abs() < 1e-9);
        }

        #[test]
        fn weights_stay_finite_at_any_times(
            seconds in prop::collection::vec(-377_705_023_201..253_402_207_200i64, 1..20),
            half_life in 1..u64::MAX,
        ) {
            let mut histogram = Histogram::new(&Layout::CPU);
            for second in seconds {
                let half_life = Duration::from_millis(half_life >> (half_life % 64));
                histogram.add(1.0, 1.0, Timestamp::from_second(second).unwrap(), half_life);
            }
            prop_assert!(histogram.total().is_finite());
            prop_assert_eq!(histogram.percentile(0.5), end_of(1.0));
        }
    }
}
