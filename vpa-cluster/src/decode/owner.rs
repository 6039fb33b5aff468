//! The seven built-in workload kinds, which one lenient shape covers.

use super::pod::init_role;
use super::{Meta, controller};
use k8s_openapi::apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString};
use serde::Deserialize;
use std::collections::BTreeMap;
use vpa_model::pod::Role;
use vpa_model::{
    Name,
    workload::{Kind, WorkloadRef},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Owner {
    pub parent: Option<WorkloadRef>,
    pub replicas: Option<u32>,
    /// Extra pods during a rollout.
    pub surge: u32,
    /// Left out of the many ReplicaSets and Jobs that another owner stands for.
    pub template: Option<Box<Template>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Template {
    pub selector: Option<String>,
    /// Regular and init containers; `None` for a custom kind.
    pub containers: Option<Vec<(Name, Role)>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WireOwner {
    pub metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(alias = "parallelism")]
    replicas: Option<u32>,
    selector: Option<Selector>,
    #[serde(alias = "updateStrategy")]
    strategy: Strategy,
    template: PodTemplate,
    job_template: Option<Box<WireOwner>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Selector {
    /// A ReplicationController's.
    Labels(BTreeMap<String, String>),
    Full(LabelSelector),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RollingUpdate {
    max_surge: Option<IntOrString>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodTemplate {
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    containers: Vec<Named>,
    init_containers: Vec<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Named {
    name: Name,
    restart_policy: Name,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    desired_number_scheduled: Option<u32>,
}

impl WireOwner {
    pub fn into_owner(self) -> Owner {
        let parent = controller(&self.metadata.owner_references);
        let mut spec = self.spec;
        let spec = spec.job_template.take().map_or(spec, |job| job.spec);
        let replicas = spec.replicas.or(self.status.desired_number_scheduled);
        let surge = match spec.strategy.rolling_update.max_surge {
            Some(IntOrString::Int(pods)) => pods.unsigned_abs(),
            Some(IntOrString::String(percent)) => {
                let percent: u32 = percent.trim_end_matches('%').parse().unwrap_or(0);
                replicas.unwrap_or(0).saturating_mul(percent).div_ceil(100)
            }
            None => 0,
        };
        let is_stood_for =
            parent.as_ref().is_some_and(|parent| matches!(parent.kind, Kind::Deployment | Kind::CronJob));
        let template = (!is_stood_for).then(|| {
            let PodSpec { containers, init_containers } = spec.template.spec;
            let init = init_containers.into_iter().map(|c| (c.name, init_role(&c.restart_policy)));
            Box::new(Template {
                selector: spec.selector.and_then(Selector::into_text),
                containers: Some(
                    containers.into_iter().map(|c| (c.name, Role::Regular)).chain(init).collect(),
                ),
            })
        });
        Owner { parent, replicas, surge, template }
    }
}

impl Selector {
    fn into_text(self) -> Option<String> {
        let full = match self {
            Self::Labels(labels) => LabelSelector { match_labels: Some(labels), ..Default::default() },
            Self::Full(full) => full,
        };
        kube::core::Selector::try_from(full).ok().map(|selector| selector.to_string())
    }
}
