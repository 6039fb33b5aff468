//! What the updater remembers of its own actions on one workload, until the watch shows them.

use super::{Refusal, Resizing};
use crate::{
    Name,
    pod::{Pod, Requirements, Trial},
    time::{HOUR, elapsed},
    workload::WorkloadRef,
};
use jiff::Timestamp;
use std::{collections::HashMap, sync::Arc, time::Duration};

/// Long enough for the watch and the kubelet to show what a resize did.
const ECHO: Duration = Duration::from_secs(30);
const RETRY_REFUSED: Duration = Duration::from_secs(300);
/// A workload that does not recover stops taking a place from others after this long.
const RECOVERY: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// By pod UID, so that a successor of the same name starts clean.
    entries: HashMap<Name, (Timestamp, Outcome)>,
    trial: Option<Trial>,
    last_disruption: Option<Timestamp>,
    sizes_before_evictions: Vec<(Option<WorkloadRef>, u32)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Evicted { trial: Option<Trial> },
    EvictionRefused,
    Resized { from: Vec<Requirements>, restarts: bool, lowered_memory_limit: bool, superseded: bool },
    ResizeRefused(Refusal),
}

impl Outcome {
    pub fn resized(pod: &Pod, resize: &Resizing) -> Self {
        Self::Resized {
            from: pod.specs().collect(),
            restarts: resize.restarts,
            lowered_memory_limit: resize.lowers_memory_limit,
            superseded: pod.resize.is_some(),
        }
    }
}

impl Ledger {
    /// `pods` are the workload's pods as they were before the action.
    pub fn record(&mut self, pod: &Pod, pods: &[Arc<Pod>], outcome: Outcome, now: Timestamp) {
        if let Outcome::Evicted { trial } = &outcome {
            let size = pods.iter().filter(|other| other.owner == pod.owner && other.is_live()).count() as u32;
            if !self.disrupted_recently(now) {
                self.sizes_before_evictions.clear();
            }
            if self.size_before_evictions(pod.owner.as_ref(), now) < size {
                self.sizes_before_evictions.push((pod.owner.clone(), size));
            }
            self.trial = trial.clone().or(self.trial.take());
        }
        if matches!(outcome, Outcome::Evicted { .. } | Outcome::Resized { restarts: true, .. }) {
            self.last_disruption = Some(now);
        }
        self.entries.insert(pod.uid.clone(), (now, outcome));
    }

    /// Drops what no longer bears on a decision.
    pub fn forget_old(&mut self, pods: &[Arc<Pod>], now: Timestamp) {
        let present: std::collections::HashSet<_> = pods.iter().map(|pod| &pod.uid).collect();
        self.entries.retain(|uid, (at, outcome)| {
            let keep = if matches!(outcome, Outcome::ResizeRefused(_)) { RETRY_REFUSED } else { HOUR };
            present.contains(uid) && elapsed(*at, now) < keep
        });
    }

    /// For an eviction whose outcome is unknown. If every replica is still there, it holds nothing up.
    pub fn begin_trial(&mut self, trial: Trial) {
        self.trial = Some(trial);
    }

    pub fn trial(&self) -> Option<&Trial> {
        self.trial.as_ref()
    }

    pub fn disrupted_recently(&self, now: Timestamp) -> bool {
        self.last_disruption.is_some_and(|at| elapsed(at, now) < RECOVERY)
    }

    pub(super) fn size_before_evictions(&self, owner: Option<&WorkloadRef>, now: Timestamp) -> u32 {
        let sizes = self.sizes_before_evictions.iter().filter(|(known, _)| known.as_ref() == owner);
        sizes.filter(|_| self.disrupted_recently(now)).map(|(_, size)| *size).max().unwrap_or(0)
    }

    pub(super) fn is_evicted(&self, pod: &Pod) -> bool {
        matches!(self.entries.get(&pod.uid), Some((_, Outcome::Evicted { .. })))
    }

    pub(super) fn eviction_refused_at(&self, pod: &Pod) -> Option<Timestamp> {
        self.entries
            .get(&pod.uid)
            .filter(|(_, outcome)| *outcome == Outcome::EvictionRefused)
            .map(|(at, _)| *at)
    }

    pub(super) fn refusal(&self, pod: &Pod) -> Option<&Refusal> {
        match self.entries.get(&pod.uid)? {
            (_, Outcome::ResizeRefused(refusal)) => Some(refusal),
            _ => None,
        }
    }

    /// The pod was resized, but this copy of it is from before.
    pub(super) fn awaits_echo(&self, pod: &Pod, now: Timestamp) -> bool {
        matches!(self.recent(pod, now), Some((_, Outcome::Resized { from, .. })) if pod.specs().eq(from.iter().copied()))
    }

    pub(super) fn is_restarting(&self, pod: &Pod, now: Timestamp) -> bool {
        matches!(self.recent(pod, now), Some((at, Outcome::Resized { restarts: true, .. })) if pod.ready_since <= Some(*at))
    }

    pub(super) fn just_lowered_memory_limit(&self, pod: &Pod, now: Timestamp) -> bool {
        matches!(self.recent(pod, now), Some((_, Outcome::Resized { lowered_memory_limit: true, .. })))
    }

    pub(super) fn just_superseded(&self, pod: &Pod, now: Timestamp) -> bool {
        matches!(self.recent(pod, now), Some((_, Outcome::Resized { superseded: true, .. })))
    }

    fn recent(&self, pod: &Pod, now: Timestamp) -> Option<&(Timestamp, Outcome)> {
        self.entries.get(&pod.uid).filter(|(at, _)| elapsed(*at, now) < ECHO)
    }
}
