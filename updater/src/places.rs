//! `--max-disrupted-workloads`: which VPAs are being disrupted, and whether another may be.

use std::{collections::HashMap, time::Duration};
use tokio::time::Instant;
use vpa_model::Name;

/// A workload that always needs another eviction must not keep its place from the rest for ever.
const LONGEST_STAY: Duration = Duration::from_secs(30 * 60);

pub struct Places {
    /// Zero for no limit.
    most: usize,
    /// Since when, by VPA UID.
    taken: HashMap<Name, Instant>,
}

impl Places {
    pub fn new(most: usize) -> Self {
        Self { most, taken: HashMap::new() }
    }

    pub fn is_held_by(&self, vpa: &Name) -> bool {
        self.taken.contains_key(vpa)
    }

    pub fn may_begin(&self, vpa: &Name, now: Instant) -> bool {
        self.most == 0
            || self.taken.len() < self.most
            || (self.taken.len() == self.most
                && self.taken.get(vpa).is_some_and(|since| now - *since < LONGEST_STAY))
    }

    pub fn take(&mut self, vpa: &Name, now: Instant) {
        self.taken.entry(vpa.clone()).or_insert(now);
    }

    pub fn leave(&mut self, vpa: &Name) {
        self.taken.remove(vpa);
    }

    pub fn retain(&mut self, exists: impl Fn(&Name) -> bool) {
        self.taken.retain(|vpa, _| exists(vpa));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_goes_on_for_half_an_hour_and_longer_only_while_there_is_room() {
        let (mut places, start) = (Places::new(2), Instant::now());
        let [old, busy, waiting] = ["old", "busy", "waiting"].map(Name::from);
        let late = start + LONGEST_STAY;
        places.take(&old, start);
        assert!(places.may_begin(&old, late));
        places.take(&busy, late);
        places.take(&old, late);
        assert_eq!([&old, &busy, &waiting].map(|vpa| places.may_begin(vpa, late)), [false, true, false]);
        places.leave(&old);
        assert!(places.may_begin(&waiting, late));
    }
}
