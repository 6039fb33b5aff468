//! Which shape of the CRDs the API server serves now.

use crate::request::{ApiError, Call, get, send};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use kube::Client;

pub const GROUP: &str = "autoscaling.k8s.io";
pub const VPAS: &str = "verticalpodautoscalers";
pub const CHECKPOINTS: &str = "verticalpodautoscalercheckpoints";
/// In order of preference: a write through `v1beta2` drops the newer fields.
const VERSIONS: [&str; 2] = ["v1", "v1beta2"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Served {
    pub vpas: Option<Endpoint>,
    pub checkpoints: Option<Endpoint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub plural: &'static str,
    pub version: &'static str,
    pub has_status: bool,
}

impl Endpoint {
    pub fn api_version(&self) -> String {
        format!("{GROUP}/{}", self.version)
    }

    /// The collection in one namespace, or in all.
    pub fn collection(&self, namespace: Option<&str>) -> kube::core::Request {
        collection(&self.api_version(), self.plural, namespace)
    }
}

/// A request builder for any collection.
pub fn collection(api_version: &str, plural: &str, namespace: Option<&str>) -> kube::core::Request {
    let namespace = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    kube::core::Request::new(format!("{}{namespace}/{plural}", root(api_version)))
}

fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

/// The resources and subresources of a group version; none if it is not served.
pub async fn resources(client: &Client, api_version: &str) -> Result<Vec<APIResource>, ApiError> {
    let path = root(api_version);
    match send::<APIResourceList>(client, Call { verb: "get", resource: &path }, get(&path)).await {
        Err(error) if error.is_not_found() => Ok(Vec::new()),
        answer => Ok(answer?.resources),
    }
}

impl Served {
    pub async fn discover(client: &Client) -> Result<Self, ApiError> {
        let mut served = Self::default();
        for version in VERSIONS {
            let resources = resources(client, &format!("{GROUP}/{version}")).await?;
            let has = |name: &str| resources.iter().any(|resource| resource.name == name);
            let endpoint = |plural| {
                has(plural).then(|| Endpoint {
                    plural,
                    version,
                    has_status: has(&format!("{plural}/status")),
                })
            };
            served.vpas = served.vpas.or(endpoint(VPAS));
            served.checkpoints = served.checkpoints.or(endpoint(CHECKPOINTS));
            if served.vpas.is_some() && served.checkpoints.is_some() {
                break;
            }
        }
        Ok(served)
    }
}
