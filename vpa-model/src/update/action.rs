//! Decisions, and the words for them.

use super::{Hold, KeptLimit, Refusal};
use crate::{
    Name,
    amount::{Resource, Units},
    pod::{Pod, Trial},
    sizing::Sizing,
};
use jiff::Timestamp;
use std::{fmt, sync::Arc};

#[derive(Clone, Debug)]
pub struct Decision {
    pub pod: Arc<Pod>,
    /// What the pod should have, and the caps on the way there.
    pub sizing: Sizing,
    pub action: Action,
    /// Worth saying whatever the action.
    pub warning: Option<Hold>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// The pod is as it should be.
    None,
    Hold(Hold),
    Resize(Resizing),
    Evict(Eviction),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Resizing {
    pub cause: Cause,
    /// What to ask for now, which may be only a part of [`Decision::sizing`].
    pub sizing: Sizing,
    pub restarts: bool,
    pub lowers_memory_limit: bool,
    pub kept_limit: Option<KeptLimit>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Eviction {
    pub cause: Cause,
    /// Why a resize would not do.
    pub refusal: Option<Refusal>,
    /// Set on the first eviction of a workload, which the others wait for.
    pub trial: Option<Trial>,
    pub no_node_fits: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    OomKill {
        container: Name,
        finished: Timestamp,
    },
    NoRequest {
        container: Name,
        resource: Resource,
    },
    BelowBound {
        container: Name,
        resource: Resource,
        bound: Units,
    },
    AboveBound {
        container: Name,
        resource: Resource,
        bound: Units,
    },
    Drift {
        percent: u32,
    },
    Unschedulable,
    BoostEnded {
        containers: Vec<Name>,
    },
    /// An unfinished resize asks for more than is now wanted.
    Superseded,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OomKill { container, .. } => write!(f, "{container} was OOM-killed"),
            Self::NoRequest { container, resource } => write!(f, "{container} had no {resource} request"),
            Self::BelowBound { container, resource, bound } => {
                write!(
                    f,
                    "the {resource} request of {container} was below the lower bound of {}",
                    resource.human(*bound)
                )
            }
            Self::AboveBound { container, resource, bound } => {
                write!(
                    f,
                    "the {resource} request of {container} was above the upper bound of {}",
                    resource.human(*bound)
                )
            }
            Self::Drift { percent } => write!(f, "its requests were {percent}% from the target"),
            Self::Unschedulable => write!(f, "it could not be scheduled and the target has fallen"),
            Self::BoostEnded { .. } => write!(f, "the startup boost ended"),
            Self::Superseded => write!(f, "an unfinished resize was out of date"),
        }
    }
}

impl Decision {
    /// What is done or not done, and why, in whole sentences.
    pub fn message(&self) -> String {
        let name = &self.pod.name;
        match &self.action {
            Action::None => format!("{name} needs no change."),
            Action::Hold(hold) => hold.message(&self.pod, &self.sizing),
            Action::Resize(resize) => {
                let how = if resize.restarts { "with a container restart" } else { "in place" };
                let kept = resize.kept_limit.as_ref().map(|kept| format!(" The memory limit stays: {kept}"));
                let changes = describe_changes(&self.pod, &resize.sizing);
                format!(
                    "Resized {name} {how} ({changes}) because {}.{}",
                    resize.cause,
                    kept.unwrap_or_default()
                )
            }
            Action::Evict(eviction) => {
                let changes = describe_changes(&self.pod, &self.sizing);
                let mut message = format!("Evicted {name} ({changes}) because {}.", eviction.cause);
                if let Some(refusal) = &eviction.refusal {
                    message += &format!(" It was not resized: {refusal}.");
                }
                if eviction.no_node_fits {
                    message += " No present node can hold the new size, so only this pod tries, in case a node \
                                autoscaler adds one.";
                }
                message
            }
        }
    }
}

/// `app: cpu 100m -> 250m, cpu limit 200m -> 500m; proxy: memory 50Mi -> 80Mi`
pub fn describe_changes(pod: &Pod, sizing: &Sizing) -> String {
    let containers = pod.containers.iter().zip(sizing.resources()).filter_map(|(container, new)| {
        let old = container.current();
        let sides = [("", old.requests, new.requests), (" limit", old.limits, new.limits)];
        let changes: Vec<_> = (Resource::ALL.into_iter())
            .flat_map(|resource| {
                sides.map(|(side, old, new)| (resource, side, old.get(resource), new.get(resource)))
            })
            .filter(|(_, _, old, new)| old != new)
            .map(|(resource, side, old, new)| {
                let show =
                    |units: Option<Units>| units.map_or("none".to_owned(), |units| resource.human(units));
                format!("{resource}{side} {} -> {}", show(old), show(new))
            })
            .collect();
        (!changes.is_empty()).then(|| format!("{}: {}", container.name, changes.join(", ")))
    });
    containers.collect::<Vec<_>>().join("; ")
}
