//! What bounds a pod's size: LimitRanges, ResourceQuotas, HPAs and nodes.

use super::{Meta, Reference};
use serde::Deserialize;
use std::collections::BTreeMap;
use vpa_model::{
    Name,
    amount::{Quantities, Resource, Resources, Stored},
    constraints::{HpaMetric, LimitRanges, Quota, QuotaScope, Range, Ratio},
    pod::Requirements,
    quantity::Rounding,
    workload::WorkloadRef,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WireLimitRange {
    pub metadata: Meta,
    spec: LimitRangeSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LimitRangeSpec {
    limits: Option<Vec<Limit>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Limit {
    #[serde(rename = "type")]
    kind: Name,
    min: Quantities,
    max: Resources,
    default: Resources,
    default_request: Resources,
    max_limit_request_ratio: Ratios,
}

#[derive(Default, Deserialize)]
struct Ratios {
    cpu: Option<Stored>,
    memory: Option<Stored>,
}

impl WireLimitRange {
    pub fn into_ranges(self) -> LimitRanges {
        let ranges = self.spec.limits.into_iter().flatten().map(|limit| {
            let ratio = |ratio: Option<Stored>| ratio.map(|ratio| Ratio(ratio.0.millis(Rounding::Up)));
            let range = Range {
                min: limit.min.rounded(Rounding::Up),
                max: limit.max,
                max_cpu_ratio: ratio(limit.max_limit_request_ratio.cpu),
                max_memory_ratio: ratio(limit.max_limit_request_ratio.memory),
            };
            let defaults = Requirements { requests: limit.default_request, limits: limit.default };
            match limit.kind.as_str() {
                "Container" => LimitRanges { container: range, defaults, ..Default::default() },
                "Pod" => LimitRanges { pod: range, ..Default::default() },
                _ => LimitRanges::default(),
            }
        });
        ranges.fold(LimitRanges::default(), LimitRanges::intersect)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WireQuota {
    pub metadata: Meta,
    spec: QuotaSpec,
    status: QuotaStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct QuotaSpec {
    hard: BTreeMap<Name, Stored>,
    scopes: Vec<Name>,
    scope_selector: ScopeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct QuotaStatus {
    used: BTreeMap<Name, Stored>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeSelector {
    match_expressions: Vec<ScopeTerm>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeTerm {
    scope_name: Name,
    operator: Name,
    values: Vec<Name>,
}

impl WireQuota {
    pub fn into_quota(self) -> Quota {
        let plain =
            self.spec.scopes.into_iter().map(|scope_name| ScopeTerm { scope_name, ..Default::default() });
        Quota {
            name: self.metadata.name,
            hard: quota_amounts(&self.spec.hard, Rounding::Down),
            used: quota_amounts(&self.status.used, Rounding::Up),
            scopes: plain
                .chain(self.spec.scope_selector.match_expressions)
                .filter_map(ScopeTerm::into_scope)
                .collect(),
        }
    }
}

/// A bare `cpu` or `memory` means the request.
fn quota_amounts(list: &BTreeMap<Name, Stored>, rounding: Rounding) -> Requirements {
    let under = |prefix: &str| {
        Resources::from_fn(|resource| {
            Some(resource.units(list.get(format!("{prefix}{resource}").as_str())?.0, rounding))
        })
    };
    Requirements { requests: under("requests.").merge(under(""), Ord::min), limits: under("limits.") }
}

impl ScopeTerm {
    /// Other scopes are taken to match, which errs on the side of not raising.
    fn into_scope(self) -> Option<QuotaScope> {
        Some(match (self.scope_name.as_str(), self.operator.as_str()) {
            ("Terminating", _) => QuotaScope::HasDeadline(true),
            ("NotTerminating", _) => QuotaScope::HasDeadline(false),
            ("PriorityClass", "In") => QuotaScope::PriorityClassIn(self.values),
            ("PriorityClass", "NotIn") => QuotaScope::PriorityClassNotIn(self.values),
            ("PriorityClass", operator) => QuotaScope::HasPriorityClass(operator != "DoesNotExist"),
            _ => return None,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WireHpa {
    pub metadata: Meta,
    spec: HpaSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HpaSpec {
    scale_target_ref: Reference,
    metrics: Vec<Metric>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metric {
    #[serde(alias = "containerResource")]
    resource: Option<ResourceMetric>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourceMetric {
    name: Name,
    container: Option<Name>,
    target: MetricTarget,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MetricTarget {
    average_utilization: Option<i64>,
}

/// An HPA's target, and its metrics that depend on requests.
#[derive(Clone, Debug, PartialEq)]
pub struct Hpa {
    pub target: WorkloadRef,
    pub metrics: Vec<HpaMetric>,
}

impl WireHpa {
    pub fn into_hpa(self) -> Option<Hpa> {
        let metrics = self.spec.metrics.into_iter().filter_map(|metric| {
            let metric = metric.resource.filter(|metric| metric.target.average_utilization.is_some())?;
            let resource = Resource::named(&metric.name)?;
            Some(HpaMetric { hpa: self.metadata.name.clone(), resource, container: metric.container })
        });
        let hpa = Hpa { target: self.spec.scale_target_ref.workload(), metrics: metrics.collect() };
        (!hpa.metrics.is_empty()).then_some(hpa)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WireNode {
    pub metadata: Meta,
    pub status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeStatus {
    pub allocatable: Resources,
}
