//! The Lease by which the updater knows that an evicted pod's replacement will be sized.
//!
//! It is not a lock: every replica renews it.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Client;
use tokio::time::sleep;
use vpa_model::time::parse_positive_duration;
use vpa_service::clock;

use crate::object::{Object, lost_race};
use crate::trouble::Trouble;

/// How soon the first renewal follows the moment that we begin to serve.
const WAITING_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct HeartbeatFlags {
    /// The name of the heartbeat Lease
    #[arg(long, value_name = "NAME", default_value = "vpa-admission-controller")]
    status_lease_name: String,

    /// The namespace of the heartbeat Lease. Without it, $NAMESPACE, or else kube-system
    #[arg(long, value_name = "NAMESPACE", default_value = "")]
    status_lease_namespace: String,

    /// How often to renew the heartbeat Lease
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_positive_duration)]
    status_lease_update_interval: Duration,
}

pub async fn run(flags: HeartbeatFlags, client: Client, own_namespace: &str, is_serving: impl Fn() -> bool) {
    let namespace = Some(flags.status_lease_namespace.as_str()).filter(|name| !name.is_empty());
    let lease = Object::new(client, namespace.or(Some(own_namespace)), flags.status_lease_name);
    let interval = flags.status_lease_update_interval;
    let holder = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let mut trouble = Trouble::about("the heartbeat Lease");
    loop {
        while !is_serving() {
            sleep(WAITING_INTERVAL).await;
        }
        let outcome = renew(&lease, interval, &holder).await;
        // If another replica has just renewed it, the job is done.
        trouble.note(outcome.or_else(|error| if lost_race(&error) { Ok(()) } else { Err(error) }));
        sleep(interval).await;
    }
}

async fn renew(object: &Object<Lease>, interval: Duration, holder: &str) -> anyhow::Result<()> {
    let found = object.find().await?;
    let exists = found.is_some();
    let mut lease = found.unwrap_or_default();
    lease.metadata.name = Some(object.name.clone());
    let spec = lease.spec.get_or_insert_default();
    spec.holder_identity = Some(holder.to_owned());
    spec.lease_duration_seconds = Some(interval.as_secs_f64().ceil() as i32);
    spec.renew_time = Some(MicroTime(clock::now()));
    if exists { object.update(&lease).await } else { object.create(&lease).await }.map(drop)
}
