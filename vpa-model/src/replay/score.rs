//! How well requests fitted usage.

use super::{Point, Replay, Step, spans};
use crate::{
    amount::{Resource, Resources},
    time::{DAY, elapsed},
};
use serde::Serialize;
use std::{iter::Sum, time::Duration};

/// Sums over any number of traces. Each sample counts for as long as it holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    cpu: Fit,
    memory: Fit,
    seconds: f64,
    resizes: u64,
    disruptions: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Fit {
    used: f64,
    wasted: f64,
    days: u64,
    request: Excess,
    limit: Excess,
}

/// Usage above a request or a limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Excess {
    amount: f64,
    days: u64,
}

/// A score is missing where there was nothing to divide by.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Scores {
    /// Request above usage, over usage.
    pub cpu_waste: Option<f64>,
    /// Usage above the request, over usage.
    pub cpu_shortfall: Option<f64>,
    pub memory_waste: Option<f64>,
    /// The share of days with a sample above the request.
    pub memory_short_days: Option<f64>,
    pub resizes_per_day: Option<f64>,
    /// Evictions and container restarts.
    pub disruptions_per_day: Option<f64>,
    /// Usage above the limit, over usage.
    pub cpu_throttled: Option<f64>,
    /// The share of days with a sample above the limit.
    pub memory_oom_days: Option<f64>,
    pub scored_days: f64,
}

impl Replay<'_> {
    /// Scores what [`Self::run`] gave for these points, apart from the first `warm_up` of them.
    pub fn score(&self, points: &[Point], steps: &[Step], warm_up: Duration) -> Totals {
        let mut totals = Totals::default();
        let Some(first) = points.first() else { return totals };
        let mut counted = [[None; 3]; 2];
        let mut before = Resources::NONE;
        for ((point, step), holds) in points.iter().zip(steps).zip(spans(points, self.max_gap)) {
            let (age, seconds) = (elapsed(first.at, point.at), holds.as_secs_f64());
            let before = std::mem::replace(&mut before, step.resources.requests);
            if age < warm_up || step.resources.requests.is_empty() {
                continue;
            }
            totals.seconds += seconds;
            totals.resizes += u64::from(!before.is_empty() && before != step.resources.requests);
            totals.disruptions += u64::from(step.disrupted);

            let day = Some(age.as_secs() / DAY.as_secs());
            let once_a_day = |last: &mut Option<u64>| u64::from(std::mem::replace(last, day) != day);
            let fits = [(Resource::Cpu, &mut totals.cpu), (Resource::Memory, &mut totals.memory)];
            for ((resource, fit), [seen, over_request, over_limit]) in fits.into_iter().zip(&mut counted) {
                let Some((used, request)) = point.get(resource).zip(step.resources.requests.get(resource))
                else {
                    continue;
                };
                fit.used += used * seconds;
                fit.wasted += (request as f64 - used).max(0.0) * seconds;
                fit.days += once_a_day(seen);
                let limit = step.resources.limits.get(resource);
                for (excess, bound, last) in
                    [(&mut fit.request, Some(request), over_request), (&mut fit.limit, limit, over_limit)]
                {
                    if let Some(over) = bound.map(|bound| used - bound as f64).filter(|over| *over > 0.0) {
                        excess.amount += over * seconds;
                        excess.days += once_a_day(last);
                    }
                }
            }
        }
        totals
    }
}

impl Totals {
    pub fn scores(&self) -> Scores {
        let share = |part: f64, whole: f64| (whole > 0.0).then(|| part / whole);
        let (cpu, memory, days) = (self.cpu, self.memory, self.seconds / DAY.as_secs_f64());
        Scores {
            cpu_waste: share(cpu.wasted, cpu.used),
            cpu_shortfall: share(cpu.request.amount, cpu.used),
            memory_waste: share(memory.wasted, memory.used),
            memory_short_days: share(memory.request.days as f64, memory.days as f64),
            resizes_per_day: share(self.resizes as f64, days),
            disruptions_per_day: share(self.disruptions as f64, days),
            cpu_throttled: share(cpu.limit.amount, cpu.used),
            memory_oom_days: share(memory.limit.days as f64, memory.days as f64),
            scored_days: days,
        }
    }
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, totals| {
            for (sum, fit) in [(&mut sum.cpu, totals.cpu), (&mut sum.memory, totals.memory)] {
                sum.used += fit.used;
                sum.wasted += fit.wasted;
                sum.days += fit.days;
                for (sum, excess) in [(&mut sum.request, fit.request), (&mut sum.limit, fit.limit)] {
                    sum.amount += excess.amount;
                    sum.days += excess.days;
                }
            }
            sum.seconds += totals.seconds;
            sum.resizes += totals.resizes;
            sum.disruptions += totals.disruptions;
            sum
        })
    }
}
