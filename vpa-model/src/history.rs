//! What is known of the usage of one container name of one VPA, across all its pods.

use crate::{
    Name,
    adaptive::{Adaptive, STARTUP},
    amount::{Bytes, Resource, Resources, Units},
    hash::stable_hash,
    histogram::{Histogram, millis},
    layout::{Layout, to_value},
    oom::{Kill, OomEvidence, OomFloor},
    pod::{Container, Pod},
    time::{before, elapsed, from_millis},
    tuning::Tuning,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, time::Duration};

/// The weights of checkpoint version `v3`.
pub(crate) const CPU_SAMPLE_WEIGHT: f64 = 0.1;
pub(crate) const MEMORY_PEAK_WEIGHT: f64 = 1.0;

/// One container's usage at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub at: Timestamp,
    pub usage: Resources,
    /// How many live samples it stands for: more than one if it summarises several minutes.
    pub count: u32,
    /// The pod had only just started.
    pub starting: bool,
    /// CPU was at its limit, so the container wanted more than this.
    pub throttled: bool,
}

impl Sample {
    pub fn new(at: Timestamp, usage: Resources) -> Self {
        Self { at, usage, count: 1, starting: false, throttled: false }
    }

    /// A sample of a container whose circumstances at that time are known.
    pub fn of(pod: &Pod, container: &Container, at: Timestamp, usage: Resources) -> Self {
        let cpu = usage.cpu.zip(container.current().limits.positive(Resource::Cpu));
        Self {
            starting: pod.started.is_some_and(|started| elapsed(started, at) < STARTUP),
            throttled: cpu.is_some_and(|(used, limit)| used.0 >= limit - limit / 50),
            ..Self::new(at, usage)
        }
    }
}

/// A pod's name, hashed to 48 bits, which any JSON reader holds exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PodKey(u64);

impl PodKey {
    pub fn new(pod: &str) -> Self {
        Self(stable_hash(pod.as_bytes()) >> 16)
    }
}

/// The samples that one pod is giving. Times are Unix milliseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stream {
    pub pod: PodKey,
    pub last_sample: i64,
    pub interval_end: i64,
    /// The most memory in the open interval. It joins the histogram only when that closes, so it can
    /// be saved and restored without being counted twice.
    pub peak: Option<Units>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct History {
    pub(crate) cpu: Histogram,
    pub(crate) closed_peaks: Histogram,
    /// Sorted by pod.
    pub(crate) streams: Vec<Stream>,
    /// The times of the first and the last sample.
    pub(crate) span: Option<(Timestamp, Timestamp)>,
    pub(crate) samples: u64,
    pub(crate) oom: Option<Box<OomEvidence>>,
    /// Kills up to this time have been counted, here or by the recommender before this one.
    pub(crate) kills_counted: Option<Timestamp>,
    /// Kept whichever estimator serves, so that a switch loses nothing.
    pub(crate) adaptive: Option<Box<Adaptive>>,
    pub notes: Notes,
}

/// What the recommender must remember beside the usage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Notes {
    /// The container is a native sidecar.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sidecar: bool,
    /// The time before the first sample has yet to be read from Prometheus.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub awaits_backfill: bool,
    /// The value of `vpa-rs/reset-history` under which this history began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reset: Option<Name>,
}

impl Default for History {
    fn default() -> Self {
        Self {
            cpu: Histogram::new(&Layout::CPU),
            closed_peaks: Histogram::new(&Layout::MEMORY),
            streams: Vec::new(),
            span: None,
            samples: 0,
            oom: None,
            kills_counted: None,
            adaptive: None,
            notes: Notes::default(),
        }
    }
}

impl History {
    /// Takes a sample unless it is empty, negative, or no newer than that pod's last. Says whether it did.
    pub fn add(&mut self, pod: PodKey, sample: Sample, tuning: &Tuning) -> bool {
        if sample.usage.is_empty() || sample.usage.iter().any(|(_, units)| units < 0) {
            return false;
        }
        let (at, interval) = (sample.at.as_millisecond(), millis(tuning.peak_interval()));
        let index = self.find(pod).unwrap_or_else(|index| {
            let stream = Stream { pod, last_sample: i64::MIN, interval_end: at + interval, peak: None };
            if self.streams.len() < 16 {
                self.streams.reserve_exact(1);
            }
            self.streams.insert(index, stream);
            index
        });
        let stream = &mut self.streams[index];
        if at <= stream.last_sample {
            return false;
        }
        stream.last_sample = at;
        if at >= stream.interval_end {
            stream.add_peak_to(&mut self.closed_peaks, tuning);
            stream.interval_end += ((at - stream.interval_end) / interval + 1) * interval;
            stream.peak = None;
        }
        stream.peak = stream.peak.max(sample.usage.get(Resource::Memory));

        if let Some(cpu) = sample.usage.get(Resource::Cpu) {
            let weight = CPU_SAMPLE_WEIGHT * f64::from(sample.count);
            self.cpu.add(to_value(Resource::Cpu, cpu), weight, sample.at, tuning.half_life(Resource::Cpu));
        }
        self.cover((sample.at, sample.at), sample.count.into());
        let adaptive = self.adaptive.get_or_insert_with(|| Box::new(Adaptive::starting_with(&sample)));
        adaptive.add(&sample, tuning.least_adaptive_margin());
        true
    }

    /// Takes a kill unless it, or a later one, has been counted or it has lapsed. Says whether it did.
    pub fn add_kill(&mut self, pod: PodKey, kill: Kill, tuning: &Tuning, now: Timestamp) -> bool {
        if Some(kill.at) <= self.kills_counted || kill.at <= before(now, tuning.memory_window()) {
            return false;
        }
        let peak = self.find(pod).ok().and_then(|index| self.streams[index].peak).unwrap_or(0);
        let evidence = OomEvidence::after(self.oom.as_deref().copied(), kill, Bytes(peak), tuning);
        self.oom = evidence.map(Box::new);
        self.kills_counted = Some(kill.at);
        true
    }

    /// Closes the open peaks of pods that are gone.
    pub fn retain_pods(&mut self, exists: impl Fn(PodKey) -> bool, tuning: &Tuning) {
        for gone in self.streams.extract_if(.., |stream| !exists(stream.pod)) {
            gone.add_peak_to(&mut self.closed_peaks, tuning);
        }
        self.streams.shrink_to(self.streams.len() * 2);
    }

    /// Adds what came before this history began. An interval that spans the join keeps one peak.
    pub fn prepend(&mut self, earlier: Self, tuning: &Tuning) {
        self.cpu.merge(earlier.cpu, tuning.half_life(Resource::Cpu));
        self.closed_peaks.merge(earlier.closed_peaks, tuning.half_life(Resource::Memory));
        for old in earlier.streams {
            match self.find(old.pod) {
                Ok(index) if self.streams[index].last_sample < old.interval_end => {
                    let stream = &mut self.streams[index];
                    *stream =
                        Stream { peak: stream.peak.max(old.peak), last_sample: stream.last_sample, ..old };
                }
                Ok(_) => old.add_peak_to(&mut self.closed_peaks, tuning),
                Err(index) => self.streams.insert(index, old),
            }
        }
        if let Some(span) = earlier.span {
            self.cover(span, earlier.samples);
        }
        self.keep_highest(earlier.adaptive, earlier.oom, earlier.kills_counted, tuning);
    }

    /// Takes in what another recommender saw after both had loaded the same checkpoint.
    pub fn unite(&mut self, mut other: Self, tuning: &Tuning) {
        let interval = millis(tuning.peak_interval());
        for theirs in &other.streams {
            match self.find(theirs.pod).map(|index| &mut self.streams[index]) {
                Ok(own) if (own.interval_end - theirs.interval_end).abs() < interval => {
                    own.peak = own.peak.max(theirs.peak)
                }
                _ => theirs.add_peak_to(&mut other.closed_peaks, tuning),
            }
        }
        self.cpu.unite(other.cpu, tuning.half_life(Resource::Cpu));
        self.closed_peaks.unite(other.closed_peaks, tuning.half_life(Resource::Memory));
        if let Some(span) = other.span {
            self.cover(span, other.samples.saturating_sub(self.samples));
        }
        self.keep_highest(other.adaptive, other.oom, other.kills_counted, tuning);
    }

    fn keep_highest(
        &mut self,
        adaptive: Option<Box<Adaptive>>,
        oom: Option<Box<OomEvidence>>,
        kills_counted: Option<Timestamp>,
        tuning: &Tuning,
    ) {
        match (&mut self.adaptive, adaptive) {
            (Some(own), Some(other)) => own.prepend(*other),
            (own, other) => *own = own.take().or(other),
        }
        self.oom =
            self.oom.take().into_iter().chain(oom).reduce(|own, other| Box::new(own.join(*other, tuning)));
        self.kills_counted = self.kills_counted.max(kills_counted);
    }

    /// Forgets everything up to `now`, kills that pods still show included.
    pub fn discard(&mut self, token: Name, now: Timestamp) {
        let notes = Notes { sidecar: self.notes.sidecar, awaits_backfill: false, reset: Some(token) };
        *self = Self { kills_counted: Some(now), notes, ..Self::default() };
    }

    /// CPU samples in cores, or memory peaks in bytes with the open ones included.
    pub fn histogram(&self, resource: Resource, tuning: &Tuning) -> Cow<'_, Histogram> {
        if resource == Resource::Cpu {
            return Cow::Borrowed(&self.cpu);
        }
        let mut peaks = Cow::Borrowed(&self.closed_peaks);
        self.streams.iter().for_each(|stream| stream.add_peak_to(peaks.to_mut(), tuning));
        peaks
    }

    pub fn adaptive(&self) -> Option<&Adaptive> {
        self.adaptive.as_deref()
    }

    pub fn oom_floor(&self, tuning: &Tuning, now: Timestamp) -> Option<OomFloor> {
        self.oom.as_ref()?.floor(tuning, now)
    }

    /// Whether there is no usage and no kill.
    pub fn is_empty(&self) -> bool {
        self.last_seen().is_none() && self.cpu.is_empty() && self.closed_peaks.is_empty()
    }

    pub fn has_pod(&self, pod: PodKey) -> bool {
        self.find(pod).is_ok()
    }

    pub fn samples(&self) -> u64 {
        self.samples
    }

    pub fn first_sample(&self) -> Option<Timestamp> {
        self.span.map(|(first, _)| first)
    }

    /// The time of the last sample or kill.
    pub fn last_seen(&self) -> Option<Timestamp> {
        self.span.map(|(_, last)| last).max(self.oom.as_ref().map(|oom| oom.last_kill))
    }

    /// The time from the first sample to the last.
    pub fn length(&self) -> Duration {
        self.span.map(|(first, last)| elapsed(first, last)).unwrap_or_default()
    }

    fn find(&self, pod: PodKey) -> Result<usize, usize> {
        self.streams.binary_search_by_key(&pod, |stream| stream.pod)
    }

    fn cover(&mut self, (from, to): (Timestamp, Timestamp), samples: u64) {
        self.span = Some(self.span.map_or((from, to), |(first, last)| (first.min(from), last.max(to))));
        self.samples = self.samples.saturating_add(samples);
    }
}

impl Stream {
    pub(crate) fn add_peak_to(&self, peaks: &mut Histogram, tuning: &Tuning) {
        if let Some(peak) = self.peak {
            let (at, half_life) = (from_millis(self.interval_end), tuning.half_life(Resource::Memory));
            peaks.add(to_value(Resource::Memory, peak), MEMORY_PEAK_WEIGHT, at, half_life);
        }
    }
}
