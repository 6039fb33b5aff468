//! The part of a history that `v3` cannot hold. `docs/history.md` specifies the format.

use super::{
    CheckpointStatus, HistogramCheckpoint,
    weights::{self, Parts},
};
use crate::{
    adaptive::Adaptive,
    amount::Units,
    hash::stable_hash,
    history::{History, Notes, PodKey, Stream},
    layout::MAX_UNITS,
    oom::OomEvidence,
    time::from_millis,
    tuning::Tuning,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::fmt::Write;

pub const ANNOTATION: &str = "vpa-rs/history";

/// Raised only by a change that an older reader would misread; new fields are ignored.
const VERSION: u64 = 1;

/// Keeps the annotation under half of the 256 KiB that an object may carry.
const MAX_PODS: usize = 2000;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Annotation {
    version: u64,
    /// The digest of the status that it was written with.
    status: String,
    #[serde(skip_serializing_if = "Parts::is_empty")]
    pub cpu_parts: Parts,
    pub closed_peaks: HistogramCheckpoint,
    /// Pod, last sample, end of the open interval, and its peak.
    pods: Vec<(PodKey, i64, i64, Option<Units>)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oom: Option<OomEvidence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kills_counted: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    adaptive: Option<Box<Adaptive>>,
    pub notes: Notes,
}

impl Annotation {
    pub fn of(history: &History, status: &CheckpointStatus, tuning: &Tuning) -> Self {
        let mut closed = history.closed_peaks.clone();
        history.streams.iter().skip(MAX_PODS).for_each(|stream| stream.add_peak_to(&mut closed, tuning));
        let open = history.streams.iter().take(MAX_PODS);
        Self {
            version: VERSION,
            status: digest(status),
            cpu_parts: weights::save_parts(&history.cpu),
            closed_peaks: weights::save(&closed),
            pods: open.map(|open| (open.pod, open.last_sample, open.interval_end, open.peak)).collect(),
            oom: history.oom.as_deref().copied(),
            kills_counted: history.kills_counted,
            adaptive: history.adaptive.clone(),
            notes: history.notes.clone(),
        }
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("every key is a string or an integer")
    }

    pub fn decode(text: &str, damage: &mut Vec<String>) -> Option<Self> {
        match serde_json::from_str::<Self>(text) {
            Ok(annotation) if annotation.version == VERSION => return Some(annotation),
            _ if later_version(text).is_some() => {}
            Ok(_) => damage.push(format!("annotation {ANNOTATION} has no version")),
            Err(error) => {
                damage.push(format!("annotation {ANNOTATION} is unreadable: {:.200}", error.to_string()))
            }
        }
        None
    }

    pub fn matches(&self, status: &CheckpointStatus) -> bool {
        self.status == digest(status)
    }

    /// Puts back all but the histograms. Anyone who can edit the object can write any number here.
    pub fn restore(self, history: &mut History, now: Timestamp) {
        let time = |millis| from_millis(millis).as_millisecond();
        let streams = self.pods.into_iter().map(|(pod, last, end, peak)| Stream {
            pod,
            last_sample: time(last),
            interval_end: time(end),
            peak,
        });
        history.streams = streams.collect();
        history.streams.sort_unstable_by_key(|stream| stream.pod);
        history.streams.dedup_by_key(|stream| stream.pod);
        history.streams.shrink_to_fit();
        history.oom = self.oom.filter(|oom| (0..=MAX_UNITS).contains(&oom.wanted.0)).map(Box::new);
        history.kills_counted = self.kills_counted;
        history.adaptive = self.adaptive.filter(|adaptive| adaptive.is_sound(now));
        history.notes = self.notes;
    }
}

pub fn later_version(text: &str) -> Option<u64> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    serde_json::from_str::<Versioned>(text).ok().map(|found| found.version).filter(|found| *found > VERSION)
}

/// Covers no floating-point number, since each writer spells those its own way.
fn digest(status: &CheckpointStatus) -> String {
    let updated = status.last_update_time.as_deref().unwrap_or_default();
    let mut text = format!("{updated} {}", status.total_samples_count.unwrap_or(0));
    for histogram in [&status.cpu_histogram, &status.memory_histogram] {
        text.push(';');
        for (bucket, weight) in histogram.iter().flat_map(|histogram| &histogram.bucket_weights) {
            let _ = write!(text, "{bucket}={weight},");
        }
    }
    format!("{:016x}", stable_hash(text.as_bytes()))
}
