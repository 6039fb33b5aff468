//! What a running daemon holds.

use std::{sync::Arc, time::Duration};

use kube::Client;
use prometheus::HistogramVec;
use tokio::time::{Interval, MissedTickBehavior, interval, sleep};
use tokio_util::sync::CancellationToken;
use vpa_model::{features::Features, workload::Scope};

use crate::{Component, Metrics, Steps, client, fence::Fence, flags::Common, health::Health};

/// How long a pass may run on after SIGTERM. The rest of the grace period is for the daemon's last writes.
const PASS_GRACE: Duration = Duration::from_secs(5);

/// A cheap handle on the process's client, settings, metrics and health.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    client: Client,
    scope: Scope,
    features: Features,
    uses_default_lease: bool,
    metrics: Metrics,
    step_latency: HistogramVec,
    health: Arc<Health>,
    fence: Fence,
    shutdown: CancellationToken,
}

impl Service {
    pub(crate) async fn new(
        component: Component,
        flags: &Common,
        fence: Fence,
        health: Arc<Health>,
    ) -> anyhow::Result<Self> {
        let metrics = Metrics::default();
        let lease = flags.election.as_ref().map(|election| election.lease_name.as_str());
        Ok(Self(Arc::new(Shared {
            client: client::connect(&flags.client, component, fence.clone(), &metrics).await?,
            scope: flags.scope.clone(),
            features: flags.features,
            uses_default_lease: lease.is_some() && lease == component.default_lease(),
            step_latency: metrics.describe_process(component),
            metrics,
            health,
            fence,
            shutdown: CancellationToken::new(),
        })))
    }

    /// Throttled and without retries. Under leader election, its writes fail unless this replica leads.
    pub fn client(&self) -> Client {
        self.0.client.clone()
    }

    pub fn scope(&self) -> Scope {
        self.0.scope.clone()
    }

    pub fn features(&self) -> Features {
        self.0.features
    }

    pub fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }

    /// Cancelled by SIGTERM or SIGINT.
    pub fn shutdown(&self) -> &CancellationToken {
        &self.0.shutdown
    }

    /// Whether leader election is on with the default Lease name, which every other install shares.
    pub fn uses_default_lease(&self) -> bool {
        self.0.uses_default_lease
    }

    /// Waits until this replica may write: at once without leader election. False if told to stop first.
    pub async fn lead(&self) -> bool {
        self.shutdown().run_until_cancelled(self.0.fence.opened()).await.is_some()
    }

    /// Makes `/ready` answer 503 with `problem` while `passes` is false. A daemon is not ready before its
    /// first check has been added.
    pub fn ready_when(&self, problem: &'static str, passes: impl Fn() -> bool + Send + Sync + 'static) {
        self.0.health.add_check(problem, Box::new(passes));
    }

    /// Ticks now and then every `period`, which must not be zero.
    pub fn ticker(&self, period: Duration) -> Ticker {
        self.0.health.set_interval(period);
        let mut interval = interval(period);
        interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Ticker { interval, service: self.clone() }
    }

    /// Runs one pass, timed and watched by `/health-check`. `None` if shutdown cut it short.
    pub async fn pass<T>(&self, pass: impl AsyncFnOnce(&mut Steps) -> T) -> Option<T> {
        let mut steps = self.steps();
        let cut_short = async {
            self.shutdown().cancelled().await;
            sleep(PASS_GRACE).await;
        };
        let outcome = tokio::select! {
            outcome = self.0.health.watch(pass(&mut steps)) => outcome,
            () = cut_short => return None,
        };
        steps.finish();
        Some(outcome)
    }

    /// Starts timing work that is not a pass.
    pub fn steps(&self) -> Steps {
        Steps::start(self.0.step_latency.clone())
    }

    pub(crate) fn live(&self) -> Result<(), String> {
        self.0.health.live()
    }

    pub(crate) fn ready(&self) -> Result<(), String> {
        if self.shutdown().is_cancelled() {
            Err("shutting down".into())
        } else if self.0.health.is_standing_by() {
            Ok(())
        } else if !self.0.fence.is_open() {
            Err("cannot take or renew the leader's Lease".into())
        } else {
            self.0.health.ready()
        }
    }
}

/// Paces a daemon's passes.
pub struct Ticker {
    interval: Interval,
    service: Service,
}

impl Ticker {
    /// Waits until a pass is due and this replica may write. False once told to stop. Safe to cancel.
    pub async fn tick(&mut self) -> bool {
        let due = self.service.shutdown().run_until_cancelled(self.interval.tick()).await;
        due.is_some() && self.service.lead().await
    }
}
