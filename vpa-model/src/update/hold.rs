//! Why a pod that differs from its recommendation is left alone, and the way out.

use super::action::describe_changes;
use crate::{
    Name,
    amount::{Bytes, Resource, Resources},
    constraints::Violation,
    pod::{Pod, Qos, ResizeState},
    policy::UpdateMode,
    sizing::{Cap, Sizing},
    time::human,
};
use jiff::Timestamp;
use std::{fmt, time::Duration};

#[derive(Clone, Debug, PartialEq)]
pub enum Hold {
    Mode(UpdateMode),
    InPlaceGateOff,
    TooYoung {
        lifetime: Duration,
        until: Option<Timestamp>,
    },
    BelowThreshold {
        threshold: f64,
    },
    ChangeTooSmall {
        least: Resources,
    },
    OnlySidecars,
    /// A resize is not possible, and only the `adaptive` target calls for a change.
    OnlyInPlace,
    EvictionRequirements,
    Starting,
    JobPod,
    DoNotEvict {
        annotation: &'static str,
    },
    TooFewReplicas {
        live: u32,
        required: u32,
    },
    ToleranceSpent {
        ready: u32,
        desired: u32,
    },
    TooManyWorkloads {
        most: usize,
    },
    WebhookSilent,
    AwaitingReplacement,
    ReplacementNotSized {
        replacement: Name,
        until: Timestamp,
    },
    ReplacementInvalid(Violation),
    /// A cap that the replacement pod would not get, or would lose by.
    ReplacementAtRisk(Cap),
    NoNodeFits {
        lone: bool,
    },
    Resizing {
        state: ResizeState,
        message: String,
    },
    CannotResize(Refusal),
    LimitKept(KeptLimit),
    OomAtFixedLimit {
        container: Name,
        limit: Bytes,
    },
    /// The eviction was tried, and the API server said this.
    EvictionRefused {
        by_budget: bool,
        message: String,
    },
    /// The resize was tried, and will be again.
    ResizeFailed {
        message: String,
    },
    RateLimited,
}

/// Why a pod cannot be resized in place.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    Unsupported,
    QosChange {
        from: Qos,
        to: Qos,
    },
    /// The API server would add a LimitRange's default limit to the running container.
    DefaultLimit(Resource),
    /// The API server will not resize this pod.
    Server(String),
    /// An admission rule refused the new values, and would refuse a new pod with them.
    Admission(String),
    Kubelet {
        state: ResizeState,
        message: String,
    },
    OomKillsGoOn,
}

/// Why a memory limit is not lowered in place.
#[derive(Clone, Debug, PartialEq)]
pub enum KeptLimit {
    NearUse(Bytes),
    UseUnknown,
    Unsupported,
    OthersFirst,
}

impl Hold {
    /// The event reason and metric label.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Mode(_) => "UpdateModeLeavesPods",
            Self::InPlaceGateOff => "FeatureGateOff",
            Self::TooYoung { .. } | Self::BelowThreshold { .. } => "WithinBounds",
            Self::ChangeTooSmall { .. } => "ChangeTooSmall",
            Self::OnlySidecars => "OnlySidecarsDiffer",
            Self::OnlyInPlace => "NotWorthEviction",
            Self::EvictionRequirements => "EvictionRequirementsNotMet",
            Self::Starting => "PodStarting",
            Self::JobPod => "JobPod",
            Self::DoNotEvict { .. } => "DoNotEvict",
            Self::TooFewReplicas { .. } => "TooFewReplicas",
            Self::ToleranceSpent { .. } => "EvictionToleranceSpent",
            Self::TooManyWorkloads { .. } => "TooManyWorkloadsDisrupted",
            Self::WebhookSilent => "WebhookHeartbeatStale",
            Self::AwaitingReplacement => "AwaitingReplacement",
            Self::ReplacementNotSized { .. } => "ReplacementNotSized",
            Self::ReplacementInvalid(_) | Self::ReplacementAtRisk(_) => "ReplacementAtRisk",
            Self::NoNodeFits { .. } => "NoNodeFits",
            Self::Resizing { state: ResizeState::InProgress, .. } => "ResizeInProgress",
            Self::Resizing { state: ResizeState::Deferred, .. } => "ResizeDeferred",
            Self::Resizing { state: ResizeState::Infeasible, .. } => "ResizeInfeasible",
            Self::Resizing { state: ResizeState::Error, .. } | Self::ResizeFailed { .. } => "ResizeFailed",
            Self::CannotResize(_) => "CannotResize",
            Self::LimitKept(_) => "MemoryLimitKept",
            Self::OomAtFixedLimit { .. } => "OomAtFixedLimit",
            Self::EvictionRefused { by_budget: true, .. } => "BlockedByDisruptionBudget",
            Self::EvictionRefused { .. } => "EvictionFailed",
            Self::RateLimited => "RateLimited",
        }
    }

    /// Whether this passes by itself or is what the user asked for.
    pub fn is_routine(&self) -> bool {
        matches!(
            self,
            Self::Mode(_)
                | Self::TooYoung { .. }
                | Self::BelowThreshold { .. }
                | Self::ChangeTooSmall { .. }
                | Self::OnlySidecars
                | Self::EvictionRequirements
                | Self::Starting
                | Self::JobPod
                | Self::DoNotEvict { .. }
                | Self::ToleranceSpent { .. }
                | Self::TooManyWorkloads { .. }
                | Self::AwaitingReplacement
                | Self::Resizing { state: ResizeState::InProgress, .. }
                | Self::LimitKept(_)
                | Self::RateLimited
        )
    }

    /// Names the pod, the change, the cause and the way out.
    pub fn message(&self, pod: &Pod, sizing: &Sizing) -> String {
        let name = &pod.name;
        match (self, describe_changes(pod, sizing)) {
            (Self::OomAtFixedLimit { .. }, _) => format!("In {name}, {self}"),
            (_, changes) if changes.is_empty() => format!("Not updating {name}: {self}"),
            (_, changes) => format!("Not updating {name} ({changes}): {self}"),
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const RESIZE_INSTEAD: &str = "use updateMode InPlaceOrRecreate";
        match self {
            Self::Mode(mode) => write!(
                f,
                "updateMode {mode} leaves running pods alone. Set spec.updatePolicy.updateMode to InPlaceOrRecreate or Recreate."
            ),
            Self::InPlaceGateOff => {
                write!(f, "updateMode InPlace is off in the updater. Set --feature-gates=InPlace=true.")
            }
            Self::TooYoung { lifetime, until } => {
                write!(f, "its requests are inside the bounds and it is younger than {}", human(*lifetime))?;
                if let Some(until) = until {
                    write!(f, " until {until:.0}")?;
                }
                write!(f, ". --in-recommendation-bounds-eviction-lifetime-threshold sets that age.")
            }
            Self::BelowThreshold { threshold } => write!(
                f,
                "its requests are inside the bounds and within {:.0}% of the target. --pod-update-threshold sets that share.",
                threshold * 100.0
            ),
            Self::ChangeTooSmall { least } => write!(
                f,
                "a change under {least} is not worth a disruption. --min-cpu-change and --min-memory-change set those."
            ),
            Self::OnlyInPlace => write!(
                f,
                "it cannot be resized now, and the adaptive estimator evicts only an old pod that is short by \
                 the classic one too. If it can never be resized, annotate the VPA with {}: classic.",
                crate::overrides::ESTIMATOR
            ),
            Self::OnlySidecars => {
                write!(
                    f,
                    "a sidecar alone never causes an eviction. Wait for the next rollout, or {RESIZE_INSTEAD}."
                )
            }
            Self::EvictionRequirements => {
                write!(
                    f,
                    "the change does not meet spec.updatePolicy.evictionRequirements. Relax them to apply it."
                )
            }
            Self::Starting => write!(f, "it has not started yet. It is resized once it runs."),
            Self::JobPod => write!(
                f,
                "stopping a Job's pod throws its work away. The next run is sized; to change this one, {RESIZE_INSTEAD}."
            ),
            Self::DoNotEvict { annotation } => write!(
                f,
                "its annotation {annotation} forbids eviction. Remove that, set --respect-do-not-evict=false, or {RESIZE_INSTEAD}."
            ),
            Self::TooFewReplicas { live, required } => write!(
                f,
                "{live} {} running and minReplicas is {required}. Set spec.updatePolicy.minReplicas to {live}, or {RESIZE_INSTEAD}.",
                if *live == 1 { "replica is" } else { "replicas are" }
            ),
            Self::ToleranceSpent { ready, desired } => write!(
                f,
                "only {ready} of {desired} replicas are Ready and staying. It goes when more are; --eviction-tolerance sets how many may be down."
            ),
            Self::TooManyWorkloads { most } => write!(
                f,
                "{most} other workloads are being disrupted. It goes after them; --max-disrupted-workloads sets how many."
            ),
            Self::WebhookSilent => write!(
                f,
                "the admission controller's heartbeat Lease is stale or missing, so a new pod might not be sized. \
                 Repair the admission controller, or set --use-admission-controller-status=false."
            ),
            Self::AwaitingReplacement => write!(
                f,
                "one pod goes first, and the rest follow once its replacement is sized and Ready. If this lasts, \
                 find out why the newest pod is not Ready."
            ),
            Self::ReplacementNotSized { replacement, until } => write!(
                f,
                "{replacement} was created without the new values, so evicting is useless until the webhook works. \
                 Check that it is reachable, covers this namespace and is not overridden by another. The next try \
                 is at {until:.0} (--useless-eviction-backoff)."
            ),
            Self::ReplacementInvalid(violation) => {
                write!(
                    f,
                    "its replacement would be refused for {violation}. Change the pod template or that rule."
                )
            }
            Self::ReplacementAtRisk(cap) => {
                write!(f, "its replacement could be refused or come back smaller. {cap}")
            }
            Self::NoNodeFits { lone } => write!(
                f,
                "no present node can hold the new size, and {}. Add a larger node, or set maxAllowed.",
                if *lone {
                    "a lone replica is not risked on a node autoscaler"
                } else {
                    "one pod has already gone to try"
                }
            ),
            Self::Resizing { state: ResizeState::InProgress, .. } => {
                write!(f, "the kubelet is still resizing it.")
            }
            Self::Resizing { state, message } => write!(
                f,
                "the kubelet reports its resize as {state:?} ({message}). Make room on the node, set maxAllowed, \
                 or {RESIZE_INSTEAD}, which evicts after --resize-deferred-timeout."
            ),
            Self::CannotResize(refusal @ Refusal::Admission(_)) => {
                write!(f, "{refusal}. Relax that rule, or set maxAllowed.")
            }
            Self::CannotResize(refusal) => {
                write!(f, "{refusal}. Restart the workload, or {RESIZE_INSTEAD}, which evicts in that case.")
            }
            Self::LimitKept(kept) => write!(f, "its memory limit stays: {kept}"),
            Self::OomAtFixedLimit { container, limit } => write!(
                f,
                "{container} was OOM-killed at its limit of {}, which RequestsOnly does not move. Raise the limit \
                 in the pod template, or set controlledValues to RequestsAndLimits.",
                Resource::Memory.human(limit.0)
            ),
            Self::EvictionRefused { by_budget: true, message } => write!(
                f,
                "a PodDisruptionBudget refuses the eviction ({message}). Relax it, add replicas, or {RESIZE_INSTEAD}."
            ),
            Self::EvictionRefused { message, .. } => {
                write!(f, "the eviction failed and will be tried again: {message}")
            }
            Self::ResizeFailed { message } => {
                write!(f, "the resize failed and will be tried again: {message}")
            }
            Self::RateLimited => write!(f, "it is waiting its turn under --eviction-rate-limit."),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsupported => write!(f, "this cluster does not serve pods/resize"),
            Self::QosChange { from, to } => {
                write!(f, "a resize cannot change its QoS class from {from} to {to}")
            }
            Self::DefaultLimit(resource) => {
                write!(
                    f,
                    "any resize would add the default {resource} limit of a LimitRange that is newer than the pod"
                )
            }
            Self::Server(message) | Self::Admission(message) => {
                write!(f, "the API server refused the resize ({message})")
            }
            Self::Kubelet { state, message } => {
                write!(f, "the kubelet left the resize {state:?} ({message})")
            }
            Self::OomKillsGoOn => write!(f, "OOM kills went on after a resize"),
        }
    }
}

impl fmt::Display for KeptLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NearUse(bytes) => {
                write!(
                    f,
                    "{} is in use, too near the new one. It falls once use does.",
                    Resource::Memory.human(bytes.0)
                )
            }
            Self::UseUnknown => write!(f, "its use is unknown. Let the updater read pods in metrics.k8s.io."),
            Self::Unsupported => write!(
                f,
                "Kubernetes 1.33 cannot lower it without a restart. Upgrade, or wait for the next rollout."
            ),
            Self::OthersFirst => {
                write!(f, "other replicas go first. --eviction-tolerance sets how many at once.")
            }
        }
    }
}
