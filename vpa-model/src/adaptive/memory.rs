//! Memory must be there before it is used. Two things bound what the next minutes may bring, and
//! the lower one is reserved: the peaks of two weeks, and a jump like past ones from today's level.

use super::{Advance, SLOTS_PER_DAY, SLOTS_PER_HOUR, Working, raise_each, whole};
use crate::{amount::MIB, estimate::Bounded};
use serde::{Deserialize, Serialize};

const DAYS: usize = 15;
/// What is left, a day later, of the amount by which a day stood out.
const DAILY_FADE: f32 = 0.82;
/// The level falls towards usage over about an hour.
const LEVEL_SLOTS: f32 = 14.0;
const USUAL_SLOTS: f32 = 100.0;
/// Jumps from less than this are measured from this.
const LEAST_LEVEL: f32 = 10.0 * MIB as f32;

const LEAST_MARGIN: f32 = 0.05;
/// Halved after a day, a third after two.
const YOUNG_MARGIN: f32 = 0.03;
/// A workload that has jumped by this much gets the next two in full.
const RESTLESS_JUMP: f32 = 0.15;
const RESTLESS_MARGIN: f32 = 0.09;
const RESTLESS_MARGIN_AT_PEAK: f32 = 0.06;
/// A spike's size has little to do with that of a small container.
const SPIKE_ALLOWANCE: f32 = 64.0 * MIB as f32;
/// How much of a jump is reserved if it has not shown itself to be daily or weekly.
const JUMP_SHARE: f32 = 0.5;

const SLACK: f32 = 1.01;
const DEAD_BAND: f32 = 1.03;
/// A level that doubles at times would move the target all day, so jumps widen both.
const SLACK_PER_JUMP: f32 = 0.25;
const DEAD_BAND_PER_JUMP: f32 = 0.55;

/// In bytes. Lists are newest first, and hold zero for a day with no sample.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Memory {
    /// The highest use in the open slot.
    open: Option<f32>,
    /// Rises with each slot at once, and falls slowly.
    level: f32,
    /// The mean of the last several hours.
    usual: f32,
    peaks: [f32; DAYS],
    /// Each day's greatest ratio of a sample to the level before it.
    jumps: [f32; DAYS],
    target: f32,
}

struct Outlook {
    level: f32,
    need: f32,
    peak: f32,
    /// The greatest expected jump as a fraction of the level, up to 1.
    jump: f32,
}

impl Memory {
    pub fn new(used: f32) -> Self {
        Self { open: None, level: used, usual: used, peaks: [0.0; DAYS], jumps: [0.0; DAYS], target: 0.0 }
    }

    pub fn add(&mut self, used: f32) {
        self.open = Some(self.open.unwrap_or(0.0).max(used));
        self.add_late(0, used);
    }

    pub fn add_late(&mut self, days_ago: usize, used: f32) {
        if let Some((peak, jump)) = self.peaks.get_mut(days_ago).zip(self.jumps.get_mut(days_ago)) {
            *peak = peak.max(used);
            *jump = jump.max(used / self.level.max(LEAST_LEVEL)).max(1.0);
        }
    }

    pub fn advance(&mut self, advance: Advance) {
        if let Some(used) = self.open.take() {
            self.usual += (used - self.usual) * advance.weight(USUAL_SLOTS);
            self.level = used.max(self.level + (used - self.level) * advance.weight(LEVEL_SLOTS));
        }
        advance.age(&mut self.peaks);
        advance.age(&mut self.jumps);
    }

    pub fn retarget(&mut self, slot: u32, least_margin: f32, may_fall: bool) {
        let Outlook { need, peak, jump, .. } = self.outlook(slot, least_margin);
        let target = (need * (SLACK + SLACK_PER_JUMP * jump)).min(peak * SLACK);
        let too_high = (target * (DEAD_BAND + DEAD_BAND_PER_JUMP * jump)).min(peak * SLACK * DEAD_BAND);
        if need > self.target || (may_fall && self.target > too_high) {
            self.target = target;
        }
    }

    pub fn working(&self, slot: u32, least_margin: f32) -> Working {
        let Outlook { level, need, peak, .. } = self.outlook(slot, least_margin);
        // Just inside the smallest step either way, so that a pod follows each one.
        let [lower, target, upper] =
            [1.0 / (SLACK - 0.002), 1.0, DEAD_BAND - 0.005].map(|f| whole(self.target * f));
        Working {
            level: whole(level),
            need: whole(need),
            peak: whole(peak),
            result: Bounded { lower, target, upper },
        }
    }

    pub fn after(mut self, earlier: Self) -> Self {
        raise_each(&mut self.peaks, &earlier.peaks);
        raise_each(&mut self.jumps, &earlier.jumps);
        Self { level: self.level.max(earlier.level), ..self }
    }

    pub fn values(&self) -> impl Iterator<Item = f32> {
        let days = self.peaks.into_iter().chain(self.jumps);
        days.chain(self.open).chain([self.level, self.usual, self.target])
    }

    fn outlook(&self, slot: u32, least_margin: f32) -> Outlook {
        let level = self.level.max(self.open.unwrap_or(0.0));
        let peak = expected(&self.peaks, slot).max(1.0);
        let jump = (expected(&self.jumps, slot) - 1.0).max(0.0);

        let restless = (jump / RESTLESS_JUMP).min(1.0);
        let young = YOUNG_MARGIN / (1.0 + slot as f32 / SLOTS_PER_DAY as f32);
        let with_margin = 1.0 + least_margin.max(LEAST_MARGIN + young + RESTLESS_MARGIN * restless);
        let allowance = SPIKE_ALLOWANCE * (1.0 - self.usual / peak).max(0.0);

        let by_peak =
            (peak * with_margin + allowance).max(level * (with_margin + RESTLESS_MARGIN_AT_PEAK * restless));
        let regular = regular(&self.jumps, slot) * (1.0 + least_margin.max(LEAST_MARGIN));
        let by_jump = level.max(LEAST_LEVEL) * regular.max(with_margin + JUMP_SHARE * jump) + allowance;
        Outlook { level, need: by_peak.min(by_jump), peak: by_peak, jump: jump.min(1.0) }
    }
}

/// The most that today is expected to bring. Today, yesterday and the day a week ago count in full;
/// any other fades towards the average day, so what happens daily or weekly is never forgotten.
fn expected(days: &[f32; DAYS], slot: u32) -> f32 {
    let seen = days.iter().filter(|value| **value > 0.0).count().max(1);
    let average = days.iter().sum::<f32>() / seen as f32;
    days.iter().zip(0..).fold(average, |most, (&value, days_ago)| match days_ago {
        _ if value <= most => most,
        0 | 1 | 7 => value,
        6 if is_nearly_tomorrow(slot) => value,
        // In ratios, so that a freak ten times the average fades faster than a busy day.
        _ => most.max(average * (value / average).powf(DAILY_FADE.powi(days_ago - 1))),
    })
}

/// What came on both of the last two days, or on the only one there has been, or a week ago.
fn regular(days: &[f32; DAYS], slot: u32) -> f32 {
    let from = |yesterday: usize| {
        let [one, two, seven] = [0, 1, 6].map(|earlier| days[yesterday + earlier]);
        seven.max(if two > 0.0 { one.min(two) } else { one })
    };
    if is_nearly_tomorrow(slot) { from(0).max(from(1)) } else { from(1) }
}

/// A peak early in the day must find its memory already there.
fn is_nearly_tomorrow(slot: u32) -> bool {
    slot % SLOTS_PER_DAY >= SLOTS_PER_DAY - 2 * SLOTS_PER_HOUR
}
