//! What a recommender has published in a VPA's status.

use crate::{
    Name,
    amount::{Resource, ResourceSet, Resources, Units},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recommendation {
    /// Sorted by name.
    pub containers: Vec<ContainerRecommendation>,
}

/// A third-party recommender may leave out any value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ContainerRecommendation {
    pub name: Name,
    pub target: Resources,
    pub lower_bound: Resources,
    pub upper_bound: Resources,
    pub uncapped_target: Resources,
    /// Resources with too little history to be lowered. It travels in the `LowConfidence` condition.
    pub low_confidence: ResourceSet,
    /// Set when the target is the `adaptive` estimator's.
    pub adaptive: Option<Box<Companions>>,
}

/// What webhook and updater need beside an `adaptive` target. The CRD has no field for it, so it
/// travels as further keys of `uncappedTarget`, which no VPA component applies.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Companions {
    /// These three apply wherever a move is not free.
    pub classic_target: Resources,
    pub classic_lower_bound: Resources,
    pub classic_upper_bound: Resources,
    /// No scaled limit goes below this.
    pub peak: Resources,
    /// No new pod starts with less than this.
    pub startup: Resources,
}

impl Companions {
    fn lists(&mut self) -> [(&'static str, &mut Resources); 5] {
        [
            ("classic-target", &mut self.classic_target),
            ("classic-lower-bound", &mut self.classic_lower_bound),
            ("classic-upper-bound", &mut self.classic_upper_bound),
            ("peak", &mut self.peak),
            ("startup", &mut self.startup),
        ]
    }

    fn key(list: &str, resource: Resource) -> String {
        format!("vpa-rs/{list}-{resource}")
    }

    /// Takes one resource from an earlier recommendation, which may be the `classic` one itself.
    pub fn copy_from(&mut self, earlier: &ContainerRecommendation, resource: Resource) {
        let mut earlier = earlier.adaptive.as_deref().copied().unwrap_or(Self {
            classic_target: earlier.target,
            classic_lower_bound: earlier.lower_bound,
            classic_upper_bound: earlier.upper_bound,
            ..Self::default()
        });
        for ((_, own), (_, earlier)) in self.lists().into_iter().zip(earlier.lists()) {
            own.set(resource, earlier.get(resource));
        }
    }

    /// Keys and values for `uncappedTarget`.
    pub fn entries(mut self) -> Vec<(String, Resource, Units)> {
        let lists = self.lists().into_iter();
        lists
            .flat_map(|(name, list)| list.iter().map(move |(r, units)| (Self::key(name, r), r, units)))
            .collect()
    }

    /// The inverse of [`Self::entries`]. Nothing if the recommendation is another estimator's.
    pub fn read(value: impl Fn(&str, Resource) -> Option<Units>) -> Option<Box<Self>> {
        let mut companions = Self::default();
        for (name, list) in companions.lists() {
            *list = Resources::from_fn(|resource| value(&Self::key(name, resource), resource));
        }
        (!companions.classic_target.is_empty()).then(|| Box::new(companions))
    }
}

/// The reason of `LowConfidence`, and of `RecommendationProvided` for as long as that applies.
pub const SHORT_HISTORY: &str = "ShortHistory";

const LOW_CONFIDENCE_LEAD: &str = "Requests are raised but not lowered while history is short: ";
const LOW_CONFIDENCE_REMEDY: &str = ". The recommender's --low-confidence-* flags set how long.";

impl Recommendation {
    pub fn container(&self, name: &str) -> Option<&ContainerRecommendation> {
        self.containers.iter().find(|container| container.name == name)
    }

    /// The message of the `LowConfidence` condition, if it should be set.
    pub fn low_confidence_message(&self) -> Option<String> {
        let entries: Vec<_> = (self.containers.iter())
            .flat_map(|c| c.low_confidence.iter().map(|resource| format!("{resource} of {}", c.name)))
            .collect();
        (!entries.is_empty())
            .then(|| format!("{LOW_CONFIDENCE_LEAD}{}{LOW_CONFIDENCE_REMEDY}", entries.join(", ")))
    }

    /// Applies a true `LowConfidence` condition. Another recommender's wording covers everything.
    pub fn mark_low_confidence(&mut self, message: &str) {
        let entries = message.strip_prefix(LOW_CONFIDENCE_LEAD).and_then(|rest| rest.split('.').next());
        for container in &mut self.containers {
            container.low_confidence = entries.map_or(ResourceSet::BOTH, |entries| {
                (entries.split(", ").filter_map(|entry| entry.split_once(" of ")))
                    .filter(|(_, name)| *name == container.name)
                    .filter_map(|(resource, _)| Resource::named(resource))
                    .collect()
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recommendation(app: ResourceSet, proxy: ResourceSet) -> Recommendation {
        let container = |name: &str, low_confidence| ContainerRecommendation {
            name: name.into(),
            low_confidence,
            ..Default::default()
        };
        Recommendation { containers: vec![container("app", app), container("proxy", proxy)] }
    }

    #[test]
    fn low_confidence_travels_per_container_and_resource() {
        let written = recommendation(ResourceSet { cpu: false, memory: true }, ResourceSet::default());
        let mut read = recommendation(ResourceSet::default(), ResourceSet::default());
        assert_eq!(read.low_confidence_message(), None);
        read.mark_low_confidence(&written.low_confidence_message().unwrap());
        assert_eq!(read, written);
        read.mark_low_confidence("not enough data");
        assert_eq!(read, recommendation(ResourceSet::BOTH, ResourceSet::BOTH));
    }
}
