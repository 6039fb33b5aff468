//! The names and defaults that differ between the daemons.

/// One of the three daemons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    Recommender,
    Updater,
    AdmissionController,
}

impl Component {
    pub fn name(self) -> &'static str {
        match self {
            Self::Recommender => "recommender",
            Self::Updater => "updater",
            Self::AdmissionController => "admission-controller",
        }
    }

    pub(crate) fn about(self) -> &'static str {
        match self {
            Self::Recommender => "Turns container usage into the recommendations of VerticalPodAutoscalers",
            Self::Updater => "Resizes and evicts pods that differ from their recommendation",
            Self::AdmissionController => "Sizes new pods and validates VerticalPodAutoscalers",
        }
    }

    pub(crate) fn metric_prefix(self) -> String {
        format!("vpa_{}", self.name().replace('-', "_"))
    }

    pub(crate) fn default_address(self) -> &'static str {
        match self {
            Self::Recommender => ":8942",
            Self::Updater => ":8943",
            Self::AdmissionController => ":8944",
        }
    }

    /// `None` for the admission controller, whose replicas all serve.
    pub fn default_lease(self) -> Option<&'static str> {
        match self {
            Self::Recommender => Some("vpa-recommender-lease"),
            Self::Updater => Some("vpa-updater"),
            Self::AdmissionController => None,
        }
    }
}
