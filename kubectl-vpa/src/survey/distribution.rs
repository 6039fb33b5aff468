//! A usage histogram on an even axis, for drawing.

use serde::Serialize;
use vpa_model::{
    amount::{Resource, Units},
    histogram::Histogram,
    layout::{to_units, to_value},
};

/// Rarer usage than this does not stretch the axis.
const SHOWN: f64 = 0.999;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Distribution {
    /// The axis runs from zero to this, in millicores or bytes.
    pub end: Units,
    /// From 0 to 100. Whatever was seen at all has at least 1.
    pub heights: Vec<u8>,
}

impl Distribution {
    /// The axis also covers `marks`. Nothing if the histogram is empty.
    pub fn of(
        histogram: &Histogram,
        resource: Resource,
        marks: &[Option<Units>],
        bins: usize,
    ) -> Option<Self> {
        let highest = to_units(resource, histogram.percentile(SHOWN)?);
        let highest = marks.iter().flatten().fold(highest, |highest, mark| highest.max(*mark));
        let end = highest.saturating_add(highest / 12).max(1);
        let (layout, width) = (histogram.layout(), to_value(resource, end) / bins as f64);
        let mut weights = vec![0.0; bins];
        for (bucket, weight) in histogram.buckets() {
            // In bins. A bucket's weight is spread evenly over those that it overlaps.
            let (from, to) = (layout.start(bucket) / width, layout.end(bucket) / width);
            for (bin, sum) in weights.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize) {
                let overlap = to.min(bin as f64 + 1.0) - from.max(bin as f64);
                *sum += if to > from { weight * overlap / (to - from) } else { weight };
            }
        }
        let tallest = weights.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let height = |weight: f64| (weight / tallest * 100.0 - 1e-6).ceil() as u8;
        Some(Self { end, heights: weights.into_iter().map(height).collect() })
    }

    /// From 0 to 1 along the axis.
    pub fn position(&self, units: Units) -> f64 {
        (units as f64 / self.end as f64).clamp(0.0, 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use jiff::Timestamp;
    use vpa_model::{layout::Layout, time::DAY};

    #[test]
    fn weight_lands_where_the_usage_was_on_an_axis_that_covers_the_request() {
        let mut histogram = Histogram::new(&Layout::CPU);
        assert_eq!(Distribution::of(&histogram, Resource::Cpu, &[], 4), None);
        histogram.add(0.1, 4.0, Timestamp::UNIX_EPOCH, DAY);
        histogram.add(0.8, 1.0, Timestamp::UNIX_EPOCH, DAY);
        let drawn = Distribution::of(&histogram, Resource::Cpu, &[None, Some(1200)], 4);
        assert_eq!(drawn, Some(Distribution { end: 1300, heights: vec![100, 0, 25, 0] }));
    }
}
