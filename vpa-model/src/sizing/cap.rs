//! Why a container does not simply get its target at its original ratio.

use crate::{
    Name,
    amount::{Resource, Units},
    constraints::Violation,
    overrides,
};
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Cap {
    pub container: Name,
    pub resource: Resource,
    pub kind: CapKind,
    pub wanted: Units,
    pub got: Units,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CapKind {
    MinAllowed,
    MaxAllowed,
    LimitRangeMin,
    LimitRangeMax,
    LimitRangeRatio,
    PodLimitRange,
    PodBudget,
    /// The limit does not move, and the request cannot pass it.
    ContainerLimit,
    /// `--max-limit-request-ratio` held the limit.
    LimitCeiling,
    /// A `vpa-rs/max-*-limit` annotation held it.
    MaxLimit,
    LowConfidence,
    /// Each move would restart or replace the container, so `classic` sizes it.
    NotFree,
    /// The limit is the request, and does not go below the `classic` target.
    TiedLimit,
    StartUp,
    Hpa {
        hpa: Name,
    },
    Quota {
        quota: Name,
        short_by: Units,
        replicas: u32,
    },
    Unobserved,
    WouldBeInvalid(Violation),
}

impl CapKind {
    /// The event reason and metric label.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::MinAllowed => "RaisedToMinAllowed",
            Self::MaxAllowed => "CappedByMaxAllowed",
            Self::LimitRangeMin | Self::LimitRangeMax | Self::LimitRangeRatio | Self::PodLimitRange => {
                "CappedByLimitRange"
            }
            Self::PodBudget => "CappedByPodResources",
            Self::ContainerLimit => "CappedByContainerLimit",
            Self::LimitCeiling | Self::MaxLimit => "LimitCapped",
            Self::LowConfidence => "LowConfidence",
            Self::NotFree | Self::TiedLimit => "SizedByClassic",
            Self::StartUp => "SizedForStartUp",
            Self::Hpa { .. } => "HpaConflict",
            Self::Quota { .. } => "ExceedsQuota",
            Self::Unobserved => "ContainerNotSeenByWebhook",
            Self::WouldBeInvalid(_) => "WouldBeRejected",
        }
    }

    /// Whether upstream's components would size the container without regard to this.
    pub fn is_unknown_upstream(&self) -> bool {
        matches!(self, Self::LimitRangeRatio | Self::PodBudget | Self::WouldBeInvalid(_))
    }
}

impl fmt::Display for Cap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { container, resource, .. } = self;
        let (wanted, got) = (resource.human(self.wanted), resource.human(self.got));
        let what = if self.kind == CapKind::LimitCeiling { " limit" } else { "" };
        write!(f, "The {resource}{what} of container {container} is {got}, not {wanted}: ")?;
        match &self.kind {
            CapKind::MinAllowed => write!(f, "minAllowed is higher. Lower it in spec.resourcePolicy."),
            CapKind::MaxAllowed => write!(
                f,
                "maxAllowed holds it back. Raise it in spec.resourcePolicy or, if it has none, raise the \
                 recommender's --container-recommendation-max-allowed-{resource}."
            ),
            CapKind::LimitRangeMin => write!(f, "a LimitRange's min is higher. Change the LimitRange."),
            CapKind::LimitRangeMax => {
                write!(f, "more would take it or its limit past a LimitRange's max. Change the LimitRange.")
            }
            CapKind::LimitRangeRatio => {
                write!(f, "a LimitRange's maxLimitRequestRatio ties request to limit. Change the LimitRange.")
            }
            CapKind::PodLimitRange => {
                write!(f, "the pod's total must fit a LimitRange of type Pod. Change the LimitRange.")
            }
            CapKind::PodBudget => {
                write!(f, "the containers must fit the pod's spec.resources. Raise that in the pod template.")
            }
            CapKind::ContainerLimit => write!(
                f,
                "a request cannot pass its limit, which RequestsOnly leaves alone. Raise the limit in the \
                 pod template, or set controlledValues to RequestsAndLimits."
            ),
            CapKind::LimitCeiling => write!(
                f,
                "the template's ratio of limit to request is above --max-limit-request-ratio. Set \
                 controlledValues to RequestsOnly to keep limits as they are written."
            ),
            CapKind::MaxLimit => {
                let key = if *resource == Resource::Cpu {
                    overrides::MAX_CPU_LIMIT
                } else {
                    overrides::MAX_MEMORY_LIMIT
                };
                write!(f, "neither limit nor request may pass the annotation {key}. Raise or remove it.")
            }
            CapKind::LowConfidence => write!(
                f,
                "history is too short to go below the original request. Wait, or shorten the recommender's \
                 --low-confidence-* flags."
            ),
            CapKind::NotFree => write!(
                f,
                "to follow the adaptive target would restart it often, so it follows the classic one. Set its \
                 resizePolicy to NotRequired, and updateMode to InPlaceOrRecreate or InPlace."
            ),
            CapKind::TiedLimit => write!(
                f,
                "its limit equals its request, so it keeps the classic target as room for a burst. Set the \
                 limit above the request in the pod template, or remove it."
            ),
            CapKind::StartUp => write!(
                f,
                "a new pod gets what recent start-ups needed, and at least the classic target. It shrinks \
                 after {}.",
                crate::time::human(crate::adaptive::STARTUP)
            ),
            CapKind::Hpa { hpa } => write!(
                f,
                "HorizontalPodAutoscaler {hpa} scales on {resource} utilisation, and the two would fight. Give \
                 it an AverageValue target, or annotate the VPA with {}: \"true\".",
                overrides::IGNORE_HPA
            ),
            CapKind::Quota { quota, short_by, replicas } => write!(
                f,
                "ResourceQuota {quota} is {} short for {replicas} pods of that size, surge included. Raise the quota.",
                resource.human(*short_by)
            ),
            CapKind::Unobserved => write!(
                f,
                "it was added after the VPA webhook saw the pod. Set reinvocationPolicy: IfNeeded on the \
                 webhook, and restart the workload."
            ),
            CapKind::WouldBeInvalid(violation) => {
                write!(f, "the change would break {violation}. Relax that rule.")
            }
        }
    }
}
