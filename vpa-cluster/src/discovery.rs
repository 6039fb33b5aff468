//! What the API server serves, which changes under a running process.

use k8s_openapi::apimachinery::pkg::version::Info;
use kube::Client;
use vpa_api::{
    request::{ApiError, Call, get, send},
    served::{Served, resources},
};
use vpa_model::update::ResizeSupport;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Apis {
    pub served: Served,
    pub resize: ResizeSupport,
    /// The `y` of Kubernetes 1.y.
    pub minor: u32,
}

impl Apis {
    /// Built-in APIs change only with the version, so `known` saves asking for them again.
    pub(crate) async fn discover(client: &Client, known: Option<Self>) -> Result<Self, ApiError> {
        let served = Served::discover(client).await?;
        if let Some(known) = known {
            return Ok(Self { served, ..known });
        }
        let version: Info = send(client, Call { verb: "get", resource: "/version" }, get("/version")).await?;
        // Vendors write `29+`.
        let minor = version.minor.trim_end_matches('+').parse().unwrap_or(u32::MAX);
        let resize =
            match resources(client, "v1").await?.iter().any(|resource| resource.name == "pods/resize") {
                false => ResizeSupport::None,
                true if minor < 34 => ResizeSupport::CannotLowerMemoryLimit,
                true => ResizeSupport::Full,
            };
        Ok(Self { served, resize, minor })
    }
}
