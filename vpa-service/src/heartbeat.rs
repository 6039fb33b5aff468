//! The admission controller's heartbeat, as the updater and the kubectl plugin read it.

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Client, core::params::GetParams};
use std::time::Duration;
use vpa_api::{
    request::{ApiError, Call, send},
    served::collection,
};
use vpa_model::time::{after, parse_positive_duration};

use crate::clock;

#[derive(Debug, clap::Args)]
pub struct HeartbeatFlags {
    /// Update pods only while the admission controller's heartbeat is fresh
    #[arg(long, default_value_t = true)]
    use_admission_controller_status: bool,

    /// Name of the heartbeat Lease
    #[arg(long, default_value = "vpa-admission-controller")]
    admission_controller_status_lease_name: String,

    /// Namespace of the heartbeat Lease; if empty, $NAMESPACE, else kube-system
    #[arg(long, default_value = "")]
    admission_controller_status_lease_namespace: String,

    /// Age at which the heartbeat is stale
    #[arg(long, default_value = "1m", value_parser = parse_positive_duration)]
    admission_controller_status_lease_timeout: Duration,
}

pub struct Heartbeat {
    pub namespace: String,
    pub name: String,
    timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Silence {
    #[error("the Lease {namespace}/{name} is stale")]
    Stale { namespace: String, name: String },
    #[error("{error} (in namespace {namespace})")]
    Unread { namespace: String, error: ApiError },
}

impl HeartbeatFlags {
    /// `None` if the updater does not wait for one.
    pub fn heartbeat(&self, own_namespace: &str) -> Option<Heartbeat> {
        let named = self.admission_controller_status_lease_namespace.as_str();
        self.use_admission_controller_status.then(|| Heartbeat {
            namespace: if named.is_empty() { own_namespace } else { named }.to_owned(),
            name: self.admission_controller_status_lease_name.clone(),
            timeout: self.admission_controller_status_lease_timeout,
        })
    }
}

impl Heartbeat {
    pub async fn silence(&self, client: &Client) -> Option<Silence> {
        let namespace = self.namespace.clone();
        match self.last_beat(client).await {
            Ok(Some(beat)) if after(beat, self.timeout) > clock::now() => None,
            Ok(_) => Some(Silence::Stale { namespace, name: self.name.clone() }),
            Err(error) => Some(Silence::Unread { namespace, error }),
        }
    }

    /// Upstream's admission controller creates its Lease without a renewal time.
    async fn last_beat(&self, client: &Client) -> Result<Option<Timestamp>, ApiError> {
        let request = collection("coordination.k8s.io/v1", "leases", Some(&self.namespace))
            .get(&self.name, &GetParams::default());
        let lease: Lease = send(client, Call { verb: "get", resource: "leases" }, request).await?;
        let renewed = lease.spec.and_then(|spec| spec.renew_time).map(|time| time.0);
        Ok(renewed.max(lease.metadata.creation_timestamp.map(|time| time.0)))
    }
}
