//! The `adaptive` estimator: up at once, down with measure, a margin learnt from the workload.
//!
//! Time is cut into slots of five minutes, and a slot keeps only the highest sample of any replica.
//! So what is learnt depends neither on the sample interval nor on the number of replicas.
//!
//! The targets are part of the state and stand still until the need leaves a band around them. A
//! status write and a resize therefore happen together, and only then.

mod cpu;
mod memory;
mod publish;
mod startup;
#[cfg(test)]
mod tests;

pub use startup::STARTUP;

use crate::{
    amount::{Resource, Resources, Units},
    estimate::Bounded,
    history::Sample,
    layout::{MAX_UNITS, truncate},
};
use cpu::Cpu;
use memory::Memory;
use serde::{Deserialize, Serialize};
use startup::Startup;
use std::time::Duration;

const SLOT_SECONDS: i64 = 300;
const SLOTS_PER_HOUR: u32 = 12;
const SLOTS_PER_DAY: u32 = 24 * SLOTS_PER_HOUR;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adaptive {
    /// Unix seconds at the start of slot 0. Days count from here, so they do not all end at midnight.
    origin: i64,
    /// The slot of the newest sample.
    slot: u32,
    cpu: Option<Cpu>,
    memory: Option<Memory>,
    startup: Startup,
}

/// How one resource's target came about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Working {
    /// Recent usage at its highest.
    pub level: Units,
    /// The level with its margin. The target is at most a dead band above it.
    pub need: Units,
    /// The long-term peak with its margin.
    pub peak: Units,
    pub result: Bounded,
}

/// The move from one slot to a later one.
#[derive(Clone, Copy)]
struct Advance {
    slots: u32,
    days: u32,
}

impl Advance {
    /// The weight of the slot that ends in an average that spans `slots`. A long gap says nothing
    /// about the workload, so it counts as an hour.
    fn weight(self, slots: f32) -> f32 {
        1.0 - (1.0 - 1.0 / slots).powi(self.slots.min(SLOTS_PER_HOUR) as i32)
    }

    /// Empty weeks are skipped, so that a monthly job is remembered and weekdays stay in place.
    fn age<T: Copy + Default>(self, days: &mut [T]) {
        if self.days > 0 {
            shift(days, (self.days - 1) % 7 + 1);
        }
    }
}

/// Makes room at the front of a newest-first list.
fn shift<T: Copy + Default>(values: &mut [T], by: u32) {
    let by = values.len().min(by as usize);
    values.rotate_right(by);
    values[..by].fill(T::default());
}

fn highest(values: &[f32]) -> f32 {
    values.iter().copied().fold(0.0, f32::max)
}

fn raise_each(values: &mut [f32], others: &[f32]) {
    values.iter_mut().zip(others).for_each(|(value, other)| *value = value.max(*other));
}

fn whole(value: f32) -> Units {
    truncate(f64::from(value).ceil()).max(1)
}

impl Adaptive {
    pub(crate) fn starting_with(sample: &Sample) -> Self {
        // Samples five minutes apart then fall mid-slot, where jitter does not matter.
        let origin = sample.at.as_second() - SLOT_SECONDS / 2;
        Self { origin, slot: 0, cpu: None, memory: None, startup: Startup::default() }
    }

    /// `least_margin` is a fraction of usage below which the learnt margin does not go.
    pub(crate) fn add(&mut self, sample: &Sample, least_margin: f64) {
        let usage = |resource| sample.usage.get(resource).map(|units| units.min(MAX_UNITS) as f32);
        let (cpu, memory) = (usage(Resource::Cpu), usage(Resource::Memory));
        let slot = self.slot_at(sample.at.as_second());
        if sample.starting {
            self.startup.add(slot, cpu, memory);
        }
        // Replicas are measured at different moments, so the slot before still counts as now.
        if slot < self.slot.saturating_sub(1) {
            let days_ago = (self.slot / SLOTS_PER_DAY - slot / SLOTS_PER_DAY) as usize;
            self.cpu.iter_mut().zip(cpu).for_each(|(state, used)| state.add_late(days_ago, used));
            self.memory.iter_mut().zip(memory).for_each(|(state, used)| state.add_late(days_ago, used));
            return;
        }

        let may_fall = self.advance_to(slot);
        if let Some(used) = cpu {
            let state = self.cpu.get_or_insert_with(Cpu::new);
            state.add(used, sample.throttled);
            state.retarget(least_margin as f32, may_fall);
        }
        if let Some(used) = memory {
            let state = self.memory.get_or_insert_with(|| Memory::new(used));
            state.add(used);
            state.retarget(self.slot, least_margin as f32, may_fall);
        }
    }

    /// Takes over the days, and the calendar, of a history that came before this one.
    pub(crate) fn prepend(&mut self, mut earlier: Self) {
        let now = self.origin.saturating_add(i64::from(self.slot) * SLOT_SECONDS + SLOT_SECONDS / 2);
        earlier.advance_to(earlier.slot_at(now));
        (self.origin, self.slot) = (earlier.origin, earlier.slot);
        self.cpu = self.cpu.into_iter().chain(earlier.cpu).reduce(Cpu::after);
        self.memory = self.memory.into_iter().chain(earlier.memory).reduce(Memory::after);
        self.cpu.iter_mut().for_each(|state| state.retarget(0.0, false));
        self.memory.iter_mut().for_each(|state| state.retarget(earlier.slot, 0.0, false));
    }

    /// Nothing without a sample of that resource.
    pub fn working(&self, resource: Resource, least_margin: f64) -> Option<Working> {
        match resource {
            Resource::Cpu => self.cpu.map(|state| state.working(least_margin as f32)),
            Resource::Memory => self.memory.map(|state| state.working(self.slot, least_margin as f32)),
        }
    }

    /// What the last two start-ups needed.
    pub fn startup_peak(&self) -> Resources {
        self.startup.peak()
    }

    /// How long usage has been watched. After a move from upstream this is less than the history.
    pub fn length(&self) -> Duration {
        Duration::from_secs(u64::from(self.slot) * SLOT_SECONDS.unsigned_abs())
    }

    /// Whether a stored state could have been written by us.
    pub(crate) fn is_sound(&self, now: jiff::Timestamp) -> bool {
        let values = (self.cpu.iter().flat_map(Cpu::values))
            .chain(self.memory.iter().flat_map(Memory::values))
            .chain(self.startup.values());
        let in_range = values.into_iter().all(|value| (0.0..=1e30).contains(&value));
        // A state from the future would take every sample for a late one.
        in_range && self.slot <= self.slot_at(now.as_second()).saturating_add(SLOTS_PER_HOUR)
    }

    fn slot_at(&self, second: i64) -> u32 {
        (second.saturating_sub(self.origin) / SLOT_SECONDS).clamp(0, u32::MAX.into()) as u32
    }

    fn advance_to(&mut self, slot: u32) -> bool {
        if slot <= self.slot {
            return false;
        }
        let days = slot / SLOTS_PER_DAY - self.slot / SLOTS_PER_DAY;
        let advance = Advance { slots: slot - self.slot, days };
        self.cpu.iter_mut().for_each(|state| state.advance(advance));
        self.memory.iter_mut().for_each(|state| state.advance(advance));
        self.slot = slot;
        true
    }
}
