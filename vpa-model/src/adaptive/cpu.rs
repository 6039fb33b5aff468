//! CPU follows the highest use of the last 50 minutes. Falling short only slows a container down.

use super::{Advance, SLOTS_PER_DAY, Working, highest, raise_each, shift, whole};
use crate::estimate::Bounded;
use serde::{Deserialize, Serialize};

const WINDOW_SLOTS: usize = 10;
const PEAK_DAYS: usize = 8;

const LEAST_MARGIN: f32 = 0.01;
const MARGIN_PER_SURPRISE: f32 = 4.0;
/// No margin would have met a burst from idle, so one counts no more than a rise by this much.
const GREATEST_SURPRISE: f32 = 0.2;
/// Until the workload has shown otherwise: a margin of 9%.
const FIRST_SURPRISE: f32 = 0.02;

/// A new target is this far above the need, so that it lasts.
const SLACK: f32 = 1.03;
/// A target falls once it is this far above what a new one would be.
const DEAD_BAND: f32 = 1.12;
const PEAK_MARGIN: f32 = 1.1;
/// Usage at the limit hides the demand. Guessing high finds it in minutes, not in an hour.
const THROTTLED_DEMAND: f32 = 1.5;

/// In millicores. Lists are newest first.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Cpu {
    slots: [f32; WINDOW_SLOTS + 1],
    days: [f32; PEAK_DAYS],
    /// By how much a slot exceeds the window before it, on average over a day.
    surprise: f32,
    target: f32,
}

impl Cpu {
    pub fn new() -> Self {
        Self { slots: Default::default(), days: Default::default(), surprise: FIRST_SURPRISE, target: 0.0 }
    }

    pub fn add(&mut self, used: f32, throttled: bool) {
        self.slots[0] = self.slots[0].max(if throttled { used * THROTTLED_DEMAND } else { used });
        self.add_late(0, used);
    }

    pub fn add_late(&mut self, days_ago: usize, used: f32) {
        if let Some(peak) = self.days.get_mut(days_ago) {
            *peak = peak.max(used);
        }
    }

    pub fn advance(&mut self, advance: Advance) {
        let expected = highest(&self.slots[1..]);
        if expected > 0.0 {
            let surprise = (self.slots[0] / expected - 1.0).clamp(0.0, GREATEST_SURPRISE);
            self.surprise += (surprise - self.surprise) * advance.weight(SLOTS_PER_DAY as f32);
        }
        shift(&mut self.slots, advance.slots);
        advance.age(&mut self.days);
    }

    pub fn retarget(&mut self, least_margin: f32, may_fall: bool) {
        let need = self.need(least_margin);
        let target = (need * SLACK).ceil();
        if need > self.target || (may_fall && self.target > target * DEAD_BAND) {
            self.target = target;
        }
    }

    pub fn working(&self, least_margin: f32) -> Working {
        Working {
            level: whole(highest(&self.slots)),
            need: whole(self.need(least_margin)),
            peak: whole(highest(&self.days) * PEAK_MARGIN),
            // Just inside the smallest step either way, so that a pod follows each one.
            result: Bounded {
                lower: whole(self.target / (SLACK - 0.005)),
                target: whole(self.target),
                upper: whole((self.target * (DEAD_BAND - 0.02)).floor()),
            },
        }
    }

    pub fn after(mut self, earlier: Self) -> Self {
        raise_each(&mut self.slots, &earlier.slots);
        raise_each(&mut self.days, &earlier.days);
        Self { surprise: earlier.surprise, ..self }
    }

    pub fn values(&self) -> impl Iterator<Item = f32> {
        self.slots.into_iter().chain(self.days).chain([self.surprise, self.target])
    }

    fn need(&self, least_margin: f32) -> f32 {
        highest(&self.slots) * (1.0 + least_margin.max(LEAST_MARGIN + MARGIN_PER_SURPRISE * self.surprise))
    }
}
