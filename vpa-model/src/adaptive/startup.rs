//! What a container needs while it starts. It is kept however long ago the last rollout was.

use super::{SLOTS_PER_HOUR, whole};
use crate::amount::{Resource, Resources};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// How long a pod counts as starting.
pub const STARTUP: Duration = Duration::from_secs(300);

const MARGIN: f32 = 1.1;

/// The latest start-up and the one before it. Pods that start within an hour count as one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Startup {
    /// When the latest began.
    slot: u32,
    cpu: [f32; 2],
    memory: [f32; 2],
}

impl Startup {
    pub fn add(&mut self, slot: u32, cpu: Option<f32>, memory: Option<f32>) {
        let is_another = slot.abs_diff(self.slot) > SLOTS_PER_HOUR;
        for ([latest, previous], used) in [(&mut self.cpu, cpu), (&mut self.memory, memory)] {
            if is_another {
                *previous = std::mem::take(latest);
            }
            *latest = latest.max(used.unwrap_or(0.0));
        }
        if is_another {
            self.slot = slot;
        }
    }

    pub fn peak(&self) -> Resources {
        Resources::from_fn(|resource| {
            let [latest, previous] = if resource == Resource::Cpu { self.cpu } else { self.memory };
            Some(latest.max(previous)).filter(|peak| *peak > 0.0).map(|peak| whole(peak * MARGIN))
        })
    }

    pub fn values(&self) -> impl Iterator<Item = f32> {
        self.cpu.into_iter().chain(self.memory)
    }
}
