//! A VPA as the API server sends it, and the source of the CRD's schema.
//!
//! These types accept more than the schema does: the webhook sees objects before the schema is
//! checked, and a vendor's CRD may allow values that ours does not. Words and quantities stay text
//! until [`crate::Vpa::decode`] judges them. A field's doc comment is its description in the CRD.

mod metadata;
mod quantity;
mod spec;
mod status;
pub(crate) mod words;

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::{ApiResource, NamespaceResourceScope};
use schemars::JsonSchema;
use serde::Deserialize;

pub use quantity::{Quantity, ResourceList};
pub use spec::*;
pub use status::*;

/// Keeps the CPU and memory requests of a workload's containers in step with what they use.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["spec"]))]
pub struct VerticalPodAutoscaler {
    #[serde(deserialize_with = "metadata::read_what_we_use")]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// Which workload to size, and within what rules.
    pub spec: Spec,
    /// What the recommender last concluded.
    pub status: Option<Status>,
}

/// The served version is only known at run time, so it is passed in as an [`ApiResource`].
impl kube::Resource for VerticalPodAutoscaler {
    type DynamicType = ApiResource;
    type Scope = NamespaceResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.kind)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.group)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.version)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.plural)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
