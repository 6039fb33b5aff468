//! Histograms to and from their stored weights.

use super::HistogramCheckpoint;
use crate::{
    Name,
    amount::Resource,
    histogram::Histogram,
    history::{CPU_SAMPLE_WEIGHT, MEMORY_PEAK_WEIGHT},
    layout::{Layout, PARTS},
    time::{DAY, after},
    tuning::Tuning,
};
use jiff::Timestamp;
use smol_str::ToSmolStr;
use std::collections::BTreeMap;

/// What the heaviest bucket is stored as.
const SCALE: f64 = 10_000.0;

/// Upstream lets weights double a hundred times; anything far past that would never be outweighed.
const MAX_TOTAL: f64 = 1e45;

/// How the weight of each split bucket divides among its parts.
pub type Parts = BTreeMap<usize, [u16; PARTS]>;

const ALL_IN_TOP_PART: [u16; PARTS] = [0, 0, 0, 0, 0, 0, 0, 0, 0, SCALE as u16];

pub fn save(histogram: &Histogram) -> HistogramCheckpoint {
    let mut coarse = BTreeMap::<usize, f64>::new();
    for (bucket, weight) in histogram.buckets() {
        *coarse.entry(histogram.layout().coarse(bucket)).or_default() += weight;
    }
    let heaviest = coarse.values().copied().fold(0.0, f64::max);
    let stored = coarse.into_iter().map(|(index, weight)| (index, scaled(weight, heaviest)));
    let occupied = !histogram.is_empty();
    HistogramCheckpoint {
        reference_timestamp: occupied.then(|| histogram.reference().to_smolstr()),
        bucket_weights: stored.filter(|(_, w)| *w > 0).map(|(i, w)| (i.to_smolstr(), w.into())).collect(),
        total_weight: occupied.then_some(histogram.total()),
    }
}

/// Leaves out buckets that are as plain `v3` would be loaded.
pub fn save_parts(histogram: &Histogram) -> Parts {
    let layout = histogram.layout();
    let mut split = BTreeMap::<usize, [f64; PARTS]>::new();
    for (bucket, weight) in histogram.buckets().filter(|(_, weight)| *weight > 0.0) {
        let parts = layout.parts(layout.coarse(bucket));
        if parts.len() == PARTS {
            split.entry(layout.coarse(bucket)).or_default()[bucket - parts.start] = weight;
        }
    }
    let shares = split.into_iter().map(|(coarse, weights)| {
        let heaviest = weights.into_iter().fold(0.0, f64::max);
        (coarse, weights.map(|weight| scaled(weight, heaviest)))
    });
    shares.filter(|(_, shares)| *shares != ALL_IN_TOP_PART).collect()
}

fn scaled(weight: f64, heaviest: f64) -> u16 {
    (weight / heaviest * SCALE).round() as u16
}

/// Reads what it can, and notes what it cannot.
pub struct Reader<'a> {
    pub tuning: &'a Tuning<'a>,
    pub now: Timestamp,
    pub damage: Vec<String>,
}

/// Weights by coarse bucket.
struct Weights {
    buckets: Vec<(usize, f64)>,
    total: f64,
    reference: Timestamp,
}

impl Reader<'_> {
    pub fn cpu(
        &mut self,
        stored: Option<&HistogramCheckpoint>,
        layout: &Layout,
        parts: Option<&Parts>,
    ) -> Histogram {
        let Weights { buckets, total, reference } = self.weights(Resource::Cpu, stored, layout);
        let mut refined = Vec::with_capacity(buckets.len());
        for (coarse, weight) in buckets {
            let shares = parts.and_then(|parts| parts.get(&coarse)).copied().unwrap_or_default();
            let sum: f64 = shares.into_iter().map(f64::from).sum();
            if sum > 0.0 && Layout::CPU.parts(coarse).len() == PARTS {
                refined.extend(Layout::CPU.parts(coarse).zip(shares.map(|s| weight * f64::from(s) / sum)));
            } else if *layout == Layout::CPU_V3 {
                // The top part ends where the whole bucket does, so no percentile moves.
                refined.push((Layout::CPU.parts(coarse).end - 1, weight));
            } else {
                refined.push((Layout::CPU.bucket(layout.end(coarse) * (1.0 - 1e-9)), weight));
            }
        }
        Histogram::restore(&Layout::CPU, refined, total, reference)
    }

    pub fn memory(&mut self, stored: Option<&HistogramCheckpoint>) -> Histogram {
        let Weights { buckets, total, reference } = self.weights(Resource::Memory, stored, &Layout::MEMORY);
        Histogram::restore(&Layout::MEMORY, buckets, total, reference)
    }

    pub fn time(&mut self, field: &str, text: &Option<Name>) -> Option<Timestamp> {
        let parsed = text.as_ref()?.parse();
        parsed.inspect_err(|_| self.damage.push(format!("{field} is not a usable time"))).ok()
    }

    fn weights(
        &mut self,
        resource: Resource,
        stored: Option<&HistogramCheckpoint>,
        layout: &Layout,
    ) -> Weights {
        let nothing = Weights { buckets: Vec::new(), total: 0.0, reference: Timestamp::UNIX_EPOCH };
        let Some(stored) = stored else { return nothing };

        let (mut buckets, mut sum, mut unreadable) = (Vec::new(), 0.0, Vec::new());
        for (key, value) in &stored.bucket_weights {
            let index = key.parse().ok().filter(|index| *index < layout.coarse_buckets());
            let weight = value.as_f64().filter(|weight| (0.0..=f64::from(u32::MAX)).contains(weight));
            sum += weight.unwrap_or(0.0);
            match index.zip(weight) {
                Some(bucket) => buckets.push(bucket),
                None => unreadable.push(key.as_str()),
            }
        }
        if let Some(first) = unreadable.first() {
            let count = unreadable.len();
            self.damage.push(format!(
                "{resource}Histogram has {count} unreadable bucket(s), such as \"{first:.16}\""
            ));
        }
        let kept: f64 = buckets.iter().map(|(_, weight)| weight).sum();
        if kept < 1.0 {
            return nothing;
        }
        let (total, reference) = self.anchor(resource, stored);
        buckets.iter_mut().for_each(|(_, weight)| *weight *= total / sum);
        Weights { buckets, total: total * (kept / sum), reference }
    }

    /// The total and its reference. Without both, the shape is kept as if it were one pod's last day.
    fn anchor(&mut self, resource: Resource, stored: &HistogramCheckpoint) -> (f64, Timestamp) {
        let ahead = self.tuning.half_life(resource).saturating_add(self.tuning.peak_interval());
        let latest = after(self.now, ahead.saturating_add(DAY * 30));
        let reference = stored.reference_timestamp.as_ref().and_then(|text| text.parse().ok());
        let total = stored.total_weight.filter(|total| (f64::MIN_POSITIVE..MAX_TOTAL).contains(total));
        total.zip(reference.filter(|reference| *reference <= latest)).unwrap_or_else(|| {
            let field = if total.is_none() { "totalWeight" } else { "referenceTimestamp" };
            self.damage.push(format!("{resource}Histogram.{field} is missing or out of range"));
            let day = if resource == Resource::Cpu { 1440.0 * CPU_SAMPLE_WEIGHT } else { MEMORY_PEAK_WEIGHT };
            (day, self.now)
        })
    }
}
