//! A daemon's life, from its arguments to its exit status.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::{error, info};

use crate::{
    Component, Service, admin,
    election::Election,
    fence::Fence,
    flags::{self, Common},
    health::Health,
    logs,
};

/// For watches and servers; passes run on the main thread. A thread for each core of a large node would
/// cost memory and gain nothing.
const WORKER_THREADS: usize = 2;
/// Inside Kubernetes' default grace period of 30 s.
const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(25);

/// Runs `daemon` as the whole process. It should return soon after [`Service::shutdown`] is cancelled,
/// having made its last writes; only then is the leader's Lease released.
pub fn run<Flags: clap::Args>(
    component: Component,
    daemon: impl AsyncFnOnce(Flags, Service) -> anyhow::Result<()>,
) -> ExitCode {
    let arguments: Vec<_> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let (flags, common) = flags::parse::<Flags>(component, &arguments).unwrap_or_else(|error| error.exit());
    logs::start(common.logging_format, common.verbosity);
    info!("Starting vpa-rs {} {} {}", component.name(), env!("CARGO_PKG_VERSION"), common.summary);
    common.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));

    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(WORKER_THREADS).enable_all().build();
    let outcome = runtime.context("cannot start threads").and_then(|runtime| {
        let outcome =
            runtime.block_on(supervise(component, common, async |service| daemon(flags, service).await));
        // Dropping the runtime would wait for a hung DNS lookup.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => {
            info!("Stopped");
            ExitCode::SUCCESS
        }
        Err(error) => {
            error!("Stopped: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn supervise(
    component: Component,
    flags: Common,
    daemon: impl AsyncFnOnce(Service) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let fence = if flags.election.is_some() { Fence::closed() } else { Fence::always_open() };
    let health = Arc::new(Health::default());
    let service = Service::new(component, &flags, fence.clone(), health.clone()).await?;
    let overdue = tokio::spawn(shut_down_on_signal(service.shutdown().clone())?);
    let listener = admin::listen(&flags.address)
        .await
        .with_context(|| format!("cannot listen on --address={}", flags.address))?;
    tokio::spawn(admin::serve(listener, service.clone()));

    let work = async {
        tokio::select! {
            outcome = daemon(service.clone()) => outcome,
            reason = overdue => Err(reason?),
        }
    };
    let Some(election) = flags.election else { return work.await };

    // A task of its own, so that a pass busy computing cannot delay a renewal.
    let mut election = Election::new(election, service.client(), fence, health, service.metrics());
    let resign = CancellationToken::new();
    let resigned = resign.clone();
    let mut campaign = tokio::spawn(async move {
        match resigned.run_until_cancelled(election.campaign()).await {
            Some(lost) => return Err(lost),
            None => election.release().await,
        }
        Ok(())
    });
    let outcome = tokio::select! {
        biased;
        lost = &mut campaign => return lost?,
        outcome = work => outcome,
    };
    resign.cancel();
    outcome.and(campaign.await?)
}

/// The future cancels `shutdown` at the first signal, and ends when waiting any longer is pointless.
fn shut_down_on_signal(shutdown: CancellationToken) -> std::io::Result<impl Future<Output = anyhow::Error>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        info!("Shutting down");
        shutdown.cancel();
        tokio::select! {
            _ = interrupt.recv() => anyhow!("interrupted while shutting down"),
            () = tokio::time::sleep(SHUTDOWN_DEADLINE) => anyhow!("shutdown took over {SHUTDOWN_DEADLINE:?}"),
        }
    })
}
