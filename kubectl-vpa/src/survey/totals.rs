//! What the targets would free and add.

use super::row::Row;
use serde::Serialize;
use vpa_model::amount::{GIB, Resource, Resources, Units};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Totals {
    /// Only what has a target.
    pub requested: Resources,
    pub freed: Resources,
    pub added: Resources,
}

impl Totals {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut totals = Self::default();
        for row in rows.into_iter().filter(|row| row.in_totals) {
            let part = |value: &dyn Fn(Resource, Units) -> Units| {
                Resources::from_fn(|resource| Some(value(resource, row.difference.get(resource)?)))
            };
            totals.requested = totals.requested + part(&|resource, _| row.requested.or_zero(resource));
            totals.freed = totals.freed + part(&|_, difference| difference.saturating_neg().max(0));
            totals.added = totals.added + part(&|_, difference| difference.max(0));
        }
        totals
    }

    /// Added less freed.
    pub fn difference(&self) -> Resources {
        self.added.merge(self.freed, Units::saturating_sub)
    }

    /// `-38%`, unless nothing is requested.
    pub fn percent(&self, resource: Resource) -> Option<String> {
        let share = self.difference().get(resource)? as f64 / self.requested.positive(resource)? as f64;
        Some(format!("{:+.0}%", share * 100.0))
    }
}

/// What a core and a GiB are worth.
#[derive(Clone, Copy, Debug)]
pub struct Prices {
    pub core: f64,
    pub gib: f64,
}

impl Prices {
    /// For ranking where no price is known: clouds charge about as much for a core as for 8GiB.
    pub const TYPICAL_RATIO: Self = Self { core: 8.0, gib: 1.0 };

    pub fn saving(self, difference: Resources) -> f64 {
        let [cpu, memory] = Resource::ALL.map(|resource| difference.or_zero(resource) as f64);
        0.0 - (cpu / 1000.0 * self.core + memory / GIB as f64 * self.gib)
    }
}
