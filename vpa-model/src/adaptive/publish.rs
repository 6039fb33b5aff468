//! From the estimator's state to a recommendation, with what must travel beside it.

use super::Working;
use crate::{
    amount::{Resource, Resources, Units},
    classic,
    estimate::{Estimate, Subject},
    recommendation::{Companions, ContainerRecommendation},
};

impl Subject<'_> {
    pub fn classic(&self) -> Option<ContainerRecommendation> {
        self.recommend(classic::estimate(self.history, &self.tuning))
    }

    /// `classic` stands in for a resource that has had no sample since a move from upstream.
    pub fn adaptive(&self) -> Option<ContainerRecommendation> {
        let Some(state) = self.history.adaptive() else { return self.classic() };
        let [cpu, memory] = Resource::ALL.map(|resource| {
            let classic = classic::Working::of(resource, self.history, &self.tuning);
            (classic, self.adaptive_working(resource))
        });
        let of = |resource| if resource == Resource::Cpu { &cpu } else { &memory };

        let classic = self.recommend(Estimate::from_fn(|resource| of(resource).0.map(|c| c.result())))?;
        let mut published = self.recommend(Estimate::from_fn(|resource| match of(resource) {
            (Some(classic), Some(own)) => Some(own.result.at_least(self.adaptive_floor(resource, classic))),
            (classic, own) => own.map(|own| own.result).or(classic.map(|classic| classic.result())),
        }))?;

        let adjusted = |values: Resources| {
            Resources::from_fn(|resource| {
                let units = published.target.get(resource).and(values.get(resource))?;
                Some(self.steps(resource).fold(units, |units, step| step.apply(units)))
            })
        };
        let companions = Companions {
            classic_target: classic.target,
            classic_lower_bound: classic.lower_bound,
            classic_upper_bound: classic.upper_bound,
            peak: adjusted(Resources::from_fn(|resource| of(resource).1.map(|own| own.peak))),
            startup: adjusted(state.startup_peak()),
        };
        published.adaptive = Some(Box::new(companions));
        Some(published)
    }

    pub fn adaptive_working(&self, resource: Resource) -> Option<Working> {
        self.history.adaptive()?.working(resource, self.tuning.least_adaptive_margin())
    }

    /// The `classic` target until there is enough to go by, and then any percentile that the VPA sets.
    pub fn adaptive_floor(&self, resource: Resource, classic: &classic::Working) -> Units {
        let watched = self.history.adaptive().map(|state| state.length()).unwrap_or_default();
        if watched < self.tuning.low_confidence_history(resource) {
            classic.with_margin.target
        } else {
            self.tuning.own_percentile(resource).map_or(0, |_| classic.percentiles.target)
        }
    }
}
