//! OOM kills as a floor under the memory recommendation.
//!
//! One more sample moves no percentile of a large workload, and a killed container's usage was cut
//! short anyway. So a kill stays out of the histogram and holds the recommendation up directly.

use crate::{
    amount::{Bytes, GIB, Resource},
    layout::truncate,
    time::after,
    tuning::Tuning,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const LEAST_CEILING: Bytes = Bytes(4 * GIB);
const CEILING_PER_ORIGINAL_LIMIT: i64 = 4;

/// A container was killed or evicted for want of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kill {
    pub at: Timestamp,
    /// Its memory request; for an eviction, its usage.
    pub had: Bytes,
    /// Its limit before any VPA changed it.
    pub original_limit: Option<Bytes>,
}

/// What is kept of the kills so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OomEvidence {
    pub last_kill: Timestamp,
    /// The bumped memory, margin included.
    pub wanted: Bytes,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original_limit: Option<Bytes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OomFloor {
    /// Before `maxAllowed`, which applies to this as to any estimate.
    pub memory: Bytes,
    pub until: Timestamp,
    /// Set once kills can raise the recommendation no further.
    pub ceiling: Option<Ceiling>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ceiling {
    MaxAllowed(Bytes),
    /// The larger of 4Gi and four times the original limit.
    Default(Bytes),
}

impl OomEvidence {
    /// The evidence after a new kill of a container whose usage had peaked at `peak`.
    pub(crate) fn after(earlier: Option<Self>, kill: Kill, peak: Bytes, tuning: &Tuning) -> Option<Self> {
        let used = kill.had.max(peak);
        let bumped = Some(tuning.oom_bump(used)).filter(|bumped| *bumped > used)?;
        let raised = Bytes(truncate(tuning.with_margin(bumped.0) as f64));
        let Some(earlier) = earlier.filter(|earlier| kill.at < earlier.until(tuning)) else {
            return Some(Self { last_kill: kill.at, wanted: raised, original_limit: kill.original_limit });
        };
        // Replicas that die at the old size say nothing of the new one. The 1% allows for rounding.
        let had_the_floor = kill.had.0 >= earlier.wanted.0 - earlier.wanted.0 / 100;
        let wanted = if had_the_floor { raised.max(earlier.wanted) } else { earlier.wanted };
        // The limit is kept, since a later one may have been scaled by this very floor.
        Some(Self { last_kill: kill.at, wanted, ..earlier })
    }

    /// The evidence of two records together.
    pub(crate) fn join(self, other: Self, tuning: &Tuning) -> Self {
        let (older, newer) = if self.last_kill <= other.last_kill { (self, other) } else { (other, self) };
        let older_prevails = newer.last_kill < older.until(tuning) && older.wanted > newer.wanted;
        if older_prevails { Self { last_kill: newer.last_kill, ..older } } else { newer }
    }

    fn until(&self, tuning: &Tuning) -> Timestamp {
        after(self.last_kill, tuning.memory_window())
    }

    pub fn floor(&self, tuning: &Tuning, now: Timestamp) -> Option<OomFloor> {
        let (memory, ceiling) = match tuning.max(Resource::Memory).map(Bytes) {
            Some(max) => (self.wanted, (self.wanted > max).then_some(Ceiling::MaxAllowed(max))),
            None => {
                let limit = self.original_limit.unwrap_or_default();
                let most = Bytes(limit.0.saturating_mul(CEILING_PER_ORIGINAL_LIMIT)).max(LEAST_CEILING);
                (self.wanted.min(most), (self.wanted > most).then_some(Ceiling::Default(most)))
            }
        };
        Some(OomFloor { memory, until: self.until(tuning), ceiling }).filter(|floor| now < floor.until)
    }
}
