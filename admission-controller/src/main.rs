//! The admission webhook: a new pod in, a patch out. It also validates and defaults VPA objects.
//!
//! ```text
//! server -> endpoint -> pods: vpa-cluster (which VPA?) -> vpa-model (what size?) -> patch
//!                    -> vpas: vpa-api's field rules
//! beside it: tls (certificate and caBundle), heartbeat
//! ```

mod body;
mod endpoint;
mod flags;
mod heartbeat;
mod limits;
mod metrics;
mod object;
mod patch;
mod pods;
mod registration;
mod review;
mod server;
mod tls;
mod trouble;
mod vpas;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use vpa_cluster::{Cluster, Needs};
use vpa_service::{Component, Service};

use endpoint::Endpoint;
use flags::Flags;
use pods::Pods;
use registration::Registration;
use server::Server;
use tls::Keeper;

fn main() -> ExitCode {
    vpa_service::run(Component::AdmissionController, serve)
}

async fn serve(flags: Flags, service: Service) -> anyhow::Result<()> {
    let (address, sizing) = (flags.https_address(), flags.sizing());
    let namespace = &vpa_service::own_namespace();

    let registration =
        Registration::new(flags.registration, flags.tls.tls_secret.is_some(), &service, namespace)?;
    let serving = Arc::new(tls::Serving::default());
    let tls = flags.tls.policy.server_config(serving.clone())?;
    let keeper = Keeper::new(flags.tls, serving.clone(), registration, &service, namespace)?;
    let listener =
        vpa_service::listen(&address).await.with_context(|| format!("cannot listen on {address}"))?;

    let cluster = Cluster::start(service.client(), service.scope(), service.features(), Needs::Webhook);
    let pods = Pods { cluster: cluster.clone(), settings: sizing, features: service.features() };
    let server = Server {
        tls: Arc::new(tls).into(),
        endpoint: Endpoint::new(service.clone(), pods),
        leaving: service.shutdown().clone(),
        shutdown_delay: flags.shutdown_delay,
    };

    let (certificate, caches) = (serving.clone(), cluster.clone());
    service.ready_when("there is no valid certificate", move || certificate.has_valid_certificate());
    service.ready_when("the caches are not current", move || caches.is_fresh());
    let is_serving = || serving.has_valid_certificate() && serving.is_trusted() && cluster.is_fresh();
    let heartbeat = heartbeat::run(flags.heartbeat, service.client(), namespace, is_serving);
    let upkeep = service.shutdown().run_until_cancelled(async { tokio::join!(keeper.run(), heartbeat) });
    tokio::join!(upkeep, server.run(listener));
    Ok(())
}
