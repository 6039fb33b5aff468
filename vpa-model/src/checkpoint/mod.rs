//! A container's history as it is stored in a `VerticalPodAutoscalerCheckpoint`.
//!
//! The status is always upstream's `v3`. What that cannot hold rides in one annotation, which counts
//! only while it matches the status.

mod annotation;
mod status;
mod weights;

pub use annotation::ANNOTATION;
pub use status::{CheckpointStatus, HistogramCheckpoint};

use crate::{
    Name,
    amount::Resource,
    history::{History, MEMORY_PEAK_WEIGHT},
    layout::{Layout, to_value},
    time::after,
    tuning::Tuning,
};
use annotation::Annotation;
use jiff::Timestamp;
use weights::Reader;

const VERSION: &str = "v3";
const PATCHED_VERSION: &str = "v4";

#[derive(Clone, Debug, PartialEq)]
pub struct Saved {
    pub status: CheckpointStatus,
    /// The value of [`ANNOTATION`].
    pub annotation: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loaded {
    /// All that was readable.
    pub history: History,
    /// What was not, each a clause for a message.
    pub damage: Vec<String>,
}

pub fn save(history: &History, tuning: &Tuning, now: Timestamp) -> Saved {
    // Upstream cannot resume an open peak or an OOM floor, so it is given both as finished peaks.
    let mut memory = history.histogram(Resource::Memory, tuning).into_owned();
    if let Some((oom, floor)) = history.oom.as_ref().zip(history.oom_floor(tuning, now)) {
        let needed = to_value(Resource::Memory, floor.memory.0) / (1.0 + tuning.margin());
        let at = after(oom.last_kill, tuning.peak_interval());
        memory.add(needed, MEMORY_PEAK_WEIGHT, at, tuning.half_life(Resource::Memory));
    }
    let status = CheckpointStatus {
        last_update_time: Some(whole_seconds(now)),
        version: Some(VERSION.into()),
        cpu_histogram: Some(weights::save(&history.cpu)),
        memory_histogram: Some(weights::save(&memory)),
        first_sample_start: history.span.map(|(first, _)| whole_seconds(first)),
        last_sample_start: history.span.map(|(_, last)| whole_seconds(last)),
        total_samples_count: Some(history.samples.try_into().unwrap_or(i64::MAX)),
    };
    Saved { annotation: Annotation::of(history, &status, tuning).encode(), status }
}

/// The version that makes a checkpoint another program's, which must never be overwritten.
pub fn unknown_version(version: Option<&str>, annotation: Option<&str>) -> Option<String> {
    match known_layout(version) {
        None => version.map(|version| format!("version \"{version:.32}\"")),
        Some(_) => annotation.and_then(annotation::later_version).map(|v| format!("annotation version {v}")),
    }
}

fn known_layout(version: Option<&str>) -> Option<&'static Layout> {
    match version.unwrap_or_default() {
        VERSION | "" => Some(&Layout::CPU_V3),
        PATCHED_VERSION => Some(&Layout::CPU_V4),
        _ => None,
    }
}

pub fn load(status: &CheckpointStatus, annotation: Option<&str>, tuning: &Tuning, now: Timestamp) -> Loaded {
    let Some(cpu_layout) = known_layout(status.version.as_deref()) else { return Loaded::default() };
    let mut reader = Reader { tuning, now, damage: Vec::new() };
    let mut history = History::default();

    let mut annotation = annotation.and_then(|text| Annotation::decode(text, &mut reader.damage));
    // Even a stale annotation shows that a reset was carried out, and it must not be repeated.
    history.notes.reset = annotation.as_ref().and_then(|annotation| annotation.notes.reset.clone());
    annotation.take_if(|annotation| !annotation.matches(status));

    let parts = annotation.as_ref().map(|annotation| &annotation.cpu_parts);
    history.cpu = reader.cpu(status.cpu_histogram.as_ref(), cpu_layout, parts);
    let closed = annotation.as_ref().map(|annotation| &annotation.closed_peaks);
    history.closed_peaks = reader.memory(closed.or(status.memory_histogram.as_ref()));

    let first = reader.time("firstSampleStart", &status.first_sample_start);
    let last = reader.time("lastSampleStart", &status.last_sample_start);
    history.span = first.or(last).zip(last.or(first));
    history.samples = status.total_samples_count.unwrap_or(0).try_into().unwrap_or_else(|_| {
        reader.damage.push("totalSamplesCount is negative".into());
        0
    });
    match annotation {
        Some(annotation) => annotation.restore(&mut history, now),
        // Its writer has acted on the kills before then. To count them again would evict for nothing.
        None => history.kills_counted = status.updated().filter(|_| !history.is_empty()).min(Some(now)),
    }
    Loaded { history, damage: reader.damage }
}

impl CheckpointStatus {
    fn updated(&self) -> Option<Timestamp> {
        self.last_update_time.as_ref()?.parse().ok()
    }
}

fn whole_seconds(time: Timestamp) -> Name {
    smol_str::format_smolstr!("{time:.0}")
}
