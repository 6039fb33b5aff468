//! One pod goes first. The rest follow only once its replacement is sized and Ready.

use super::{Budget, Candidate, Hold, Situation, need::Need};
use crate::{
    Name,
    pod::{Pod, Trial},
    time::{DAY, MINUTE, after},
};
use jiff::Timestamp;
use std::time::Duration;

/// Creation times are whole seconds, so a replacement must be born at least one later.
const SETTLE: Duration = Duration::from_secs(2);

/// Without a replica count, a missing replacement looks the same as a scale-down, which must not hold for ever.
const LONGEST_DOUBT: Duration = DAY.saturating_mul(7);

pub(super) enum Progress {
    /// Any one pod may go.
    Open,
    /// Only this replacement may go, because the target has moved again and it is not serving.
    OnlyFix(Name),
    Awaiting,
    Proven,
    Failed {
        replacement: Name,
        until: Timestamp,
    },
}

impl Progress {
    /// `Ok(true)` if this eviction would be the first.
    pub fn permit(&self, pod: &Pod, no_node_fits: bool) -> Result<bool, Hold> {
        match self {
            Self::Open => Ok(true),
            Self::OnlyFix(uid) if *uid == pod.uid => Ok(true),
            Self::Proven => Ok(false),
            Self::OnlyFix(_) | Self::Awaiting if no_node_fits => Err(Hold::NoNodeFits { lone: false }),
            Self::OnlyFix(_) | Self::Awaiting => Err(Hold::AwaitingReplacement),
            Self::Failed { replacement, until } => {
                Err(Hold::ReplacementNotSized { replacement: replacement.clone(), until: *until })
            }
        }
    }
}

impl Candidate<'_> {
    fn wants_eviction(&self) -> bool {
        matches!(self.eviction, Need::Yes(_))
    }

    /// By enough to be evicted for it, now or once it is older.
    fn is_off_target(&self) -> bool {
        !matches!(
            self.eviction,
            Need::None | Need::NotEnough(Hold::ChangeTooSmall { .. } | Hold::OnlySidecars)
        )
    }

    /// Another webhook may round our values, which does no harm while they stay inside the bounds.
    fn is_unsized(&self) -> bool {
        if self.pod.marks.patched {
            self.pod.marks.overridden && self.wants_eviction()
        } else {
            self.is_off_target()
        }
    }

    fn missed_the_webhook(&self) -> bool {
        !self.pod.marks.patched || self.pod.marks.overridden
    }
}

impl Situation<'_> {
    pub(super) fn new_trial(&self, pod: &Pod) -> Trial {
        Trial {
            at: self.now,
            newest_pod: self.pods.iter().map(|pod| pod.created).max().unwrap_or(pod.created),
            requests: pod.peak(pod.containers.iter().map(|container| *container.current())).requests,
            pods: self.pods.iter().filter(|pod| pod.is_live()).count(),
        }
    }

    pub(super) fn progress(&self, candidates: &[Candidate]) -> Progress {
        let backoff = self.settings.useless_eviction_backoff;
        let noted = self.pods.iter().filter_map(|pod| pod.marks.trial.as_deref());
        let trial = noted.chain(self.ledger.trial()).max_by_key(|trial| (trial.newest_pod, trial.at));
        let Some(newest) = candidates.iter().max_by_key(|c| (c.pod.created, c.wants_eviction())) else {
            return Progress::Awaiting;
        };
        let settling = self.now.duration_since(newest.pod.created).unsigned_abs() < SETTLE;
        let open = |progress| if settling { Progress::Awaiting } else { progress };
        let Some(trial) = trial else {
            return self.lone_replica_missed(candidates).unwrap_or_else(|| open(Progress::Open));
        };

        let until = after(trial.at, backoff);
        let replacements = || candidates.iter().filter(|candidate| candidate.pod.created > trial.newest_pod);
        let is_ready = |candidate: &Candidate| candidate.pod.ready_since.is_some();
        if replacements().next().is_none() {
            // With every replica present, the workload was scaled down and no replacement will come.
            let is_counted = |pod: &Pod| pod.owner.as_ref().is_some_and(|o| self.replicas.contains_key(o));
            let has_shrunk = candidates.len() < trial.pods
                && !is_counted(newest.pod)
                && self.now < after(trial.at, LONGEST_DOUBT);
            let expected = has_shrunk || !Budget::new(self).all_present();
            return if expected { Progress::Awaiting } else { open(Progress::Open) };
        }
        let came_back_the_same =
            newest.is_off_target() && newest.pod.peak(newest.pod.specs()).requests == trial.requests;
        // A pod born while the VPA had no recommendation, or another spec, says nothing of the webhook.
        let is_evidence = self.now < until && newest.pod.created >= self.active_since;
        if is_evidence && (newest.is_unsized() || came_back_the_same) {
            return Progress::Failed { replacement: newest.pod.name.clone(), until };
        }
        if self.now < until && replacements().any(|c| !c.wants_eviction() && !c.is_unsized() && is_ready(c)) {
            return Progress::Proven;
        }
        // A replacement that never came up holds the rest for as long as it is the only evidence.
        if replacements().any(is_ready) || (newest.missed_the_webhook() && newest.wants_eviction()) {
            return open(Progress::Open);
        }
        if newest.wants_eviction() {
            open(Progress::OnlyFix(newest.pod.uid.clone()))
        } else {
            Progress::Awaiting
        }
    }

    /// A lone replica's trial can be noted only on its replacement. If that was created unsized,
    /// well after the VPA began and before we were watching, an updater may have died in between.
    fn lone_replica_missed(&self, candidates: &[Candidate]) -> Option<Progress> {
        let [only] = candidates else { return None };
        let created = only.pod.created;
        let until = after(created, self.settings.useless_eviction_backoff);
        let unexplained = after(self.active_since, MINUTE) < created && created < self.cluster.watching_since;
        (unexplained && only.missed_the_webhook() && self.now < until)
            .then(|| Progress::Failed { replacement: only.pod.name.clone(), until })
    }
}
