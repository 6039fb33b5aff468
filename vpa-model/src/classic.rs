//! The `classic` estimator: upstream's percentiles, margin and confidence.

use crate::{
    amount::{Resource, Units},
    estimate::{Bounded, Estimate},
    history::History,
    layout::{to_units, truncate},
    tuning::Tuning,
};

/// How one resource's estimate came about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Working {
    /// Usage at the three percentiles of [`Tuning::percentiles`].
    pub percentiles: Bounded,
    pub with_margin: Bounded,
    /// The length of history in confidence intervals, counting a sample as a minute at most.
    pub confidence: f64,
}

pub fn estimate(history: &History, tuning: &Tuning) -> Estimate {
    Estimate::from_fn(|resource| Working::of(resource, history, tuning).map(|working| working.result()))
}

impl Working {
    /// Nothing without a sample of that resource.
    pub fn of(resource: Resource, history: &History, tuning: &Tuning) -> Option<Self> {
        let histogram = history.histogram(resource, tuning);
        let at = |fraction| histogram.percentile(fraction).map(|value| to_units(resource, value));
        let [lower, target, upper] = tuning.percentiles(resource).map(at);
        let percentiles = Bounded { lower: lower?, target: target?, upper: upper? };

        let interval = tuning.confidence_interval(resource);
        let by_time = history.length().div_duration_f64(interval);
        let by_count = history.samples() as f64 / (interval.as_secs_f64() / 60.0);
        let with_margin = percentiles.map(|units| tuning.with_margin(units));
        Some(Self { percentiles, with_margin, confidence: by_time.min(by_count) })
    }

    /// The bounds start wide open and close in as history grows, the lower one far faster.
    pub fn result(&self) -> Bounded {
        let scaled = |units: Units, factor: f64| truncate(units as f64 * factor);
        let doubt = 1.0 + 0.001 / self.confidence;
        Bounded {
            lower: scaled(self.with_margin.lower, 1.0 / (doubt * doubt)),
            target: self.with_margin.target,
            upper: scaled(self.with_margin.upper, 1.0 + 1.0 / self.confidence),
        }
    }
}
