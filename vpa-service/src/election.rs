//! Leader election on a Lease, compatible with client-go's, using only get, create and update.
//!
//! A candidate takes over once it has seen the Lease unchanged for its whole duration, and the leader stops
//! writing a shorter time after its last renewal began. Both count on their own monotonic clock, so the
//! nodes' wall clocks need not agree.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, Client, api::PostParams};
use prometheus::IntGauge;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};
use vpa_model::time::parse_positive_duration;

use crate::{Metrics, clock, fence::Fence, health::Health};

const LONGEST_LEASE: Duration = Duration::from_secs(24 * 3600);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);
/// The largest share of the retry period that is added at random, to keep candidates apart.
const JITTER: f64 = 0.2;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Leader election")]
pub(crate) struct ElectionFlags {
    /// Work only while holding a Lease, so that several replicas can run.
    #[arg(long = "leader-elect")]
    pub enabled: bool,

    /// How long a standby waits for a silent leader before it takes over.
    #[arg(long = "leader-elect-lease-duration", value_name = "DURATION", default_value = "15s", value_parser = parse_positive_duration)]
    lease_duration: Duration,

    /// How long the leader goes on writing after its last renewal.
    #[arg(long = "leader-elect-renew-deadline", value_name = "DURATION", default_value = "10s", value_parser = parse_positive_duration)]
    renew_deadline: Duration,

    /// Time between attempts to take or renew the Lease.
    #[arg(long = "leader-elect-retry-period", value_name = "DURATION", default_value = "2s", value_parser = parse_positive_duration)]
    retry_period: Duration,

    /// The kind of object that is locked.
    #[arg(long = "leader-elect-resource-lock", value_name = "KIND", default_value = "leases", value_parser = ["leases"])]
    _lock: String,

    /// Name of the Lease.
    #[arg(long = "leader-elect-resource-name", value_name = "NAME", required = false, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub lease_name: String,

    /// Namespace of the Lease.
    #[arg(long = "leader-elect-resource-namespace", value_name = "NAMESPACE", default_value = "kube-system", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    lease_namespace: String,
}

impl ElectionFlags {
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(self.lease_duration <= LONGEST_LEASE, "--leader-elect-lease-duration must be at most 24h");
        ensure!(
            self.lease_duration > self.renew_deadline,
            "--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline"
        );
        ensure!(
            self.renew_deadline.div_f64(1.0 + JITTER) > self.retry_period,
            "--leader-elect-renew-deadline must be longer than 1.2 times --leader-elect-retry-period"
        );
        Ok(())
    }
}

pub(crate) struct Election {
    flags: ElectionFlags,
    leases: Api<Lease>,
    identity: String,
    fence: Fence,
    health: Arc<Health>,
    leading: IntGauge,
    has_led: bool,
    rival: Option<Rival>,
}

/// Another holder's claim, as last seen.
struct Rival {
    claim: LeaseSpec,
    expires: Instant,
}

enum Outcome {
    Held,
    Taken { by: String },
}

impl Election {
    pub fn new(
        flags: ElectionFlags,
        client: Client,
        fence: Fence,
        health: Arc<Health>,
        metrics: &Metrics,
    ) -> Self {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let leading = metrics
            .gauge("leader_election_master_status", "1 while this replica holds the Lease.", &["name"])
            .with_label_values(&[&flags.lease_name]);
        Self {
            leases: Api::namespaced(client, &flags.lease_namespace),
            identity: format!("{}_{}", host.display(), random_uuid()),
            flags,
            fence,
            health,
            leading,
            has_led: false,
            rival: None,
        }
    }

    /// Takes the Lease and keeps it. Returns only once it has gone to another replica, when what this one
    /// remembers is out of date. An outage merely closes the fence: if the Lease is still ours afterwards,
    /// nobody else has written, and work resumes with nothing lost.
    pub async fn campaign(&mut self) -> anyhow::Error {
        let lease = format!("{}/{}", self.flags.lease_namespace, self.flags.lease_name);
        let mut reported = String::new();
        loop {
            let started = Instant::now();
            // Half the deadline, so that one hung request leaves time for another.
            let outcome = timeout(self.flags.renew_deadline / 2, self.attempt()).await;
            let outcome = outcome.context("no answer in time").and_then(|outcome| Ok(outcome?));
            let news = match &outcome {
                Ok(Outcome::Held) => {
                    self.has_led = true;
                    self.fence.open_until(started + self.flags.renew_deadline);
                    format!("Leading: holding Lease {lease} as {}", self.identity)
                }
                Ok(Outcome::Taken { by }) if self.has_led => {
                    self.fence.close();
                    return anyhow::anyhow!("lost Lease {lease} to {by}");
                }
                Ok(Outcome::Taken { by }) => format!("Standing by: Lease {lease} is held by {by}"),
                Err(error) => format!("Cannot take or renew Lease {lease}: {}", error.root_cause()),
            };
            self.health.set_standing_by(matches!(outcome, Ok(Outcome::Taken { .. })));
            self.leading.set(self.fence.is_open().into());
            match outcome {
                _ if news == reported => {}
                Ok(_) => info!("{news}"),
                Err(_) => warn!("{news}"),
            }
            reported = news;
            sleep(self.flags.retry_period.mul_f64(1.0 + JITTER * fastrand::f64())).await;
        }
    }

    /// Lets a standby take over at once.
    pub async fn release(&self) {
        self.fence.close();
        let release = async {
            let mut lease = self.leases.get(&self.flags.lease_name).await?;
            if let Some(claim) = lease.spec.as_mut().filter(|claim| holder(claim) == self.identity) {
                claim.holder_identity = Some(String::new());
                claim.lease_duration_seconds = Some(1);
                self.leases.replace(&self.flags.lease_name, &PostParams::default(), &lease).await?;
                info!("Released the Lease");
            }
            anyhow::Ok(())
        };
        if self.has_led
            && let Err(error) = timeout(RELEASE_TIMEOUT, release).await.context("no answer in time").flatten()
        {
            warn!(
                "Cannot release the Lease, so a standby will wait for it to expire: {}",
                error.root_cause()
            );
        }
    }

    async fn attempt(&mut self) -> kube::Result<Outcome> {
        loop {
            match self.claim().await {
                // Someone wrote between our read and our write; the next read says who.
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                outcome => return outcome,
            }
        }
    }

    async fn claim(&mut self) -> kube::Result<Outcome> {
        let name = self.flags.lease_name.clone();
        let mut lease = self.leases.get_opt(&name).await?.unwrap_or_default();
        let exists = lease.metadata.resource_version.is_some();
        let mut claim = lease.spec.take().unwrap_or_default();
        let is_ours = holder(&claim) == self.identity;
        if !is_ours && let Some(by) = self.rival_holding(exists.then_some(&claim)) {
            return Ok(Outcome::Taken { by });
        }

        let now = MicroTime(clock::now());
        if !is_ours {
            let transitions = claim.lease_transitions.unwrap_or(0);
            claim.lease_transitions = Some(transitions.saturating_add(exists.into()));
            claim.holder_identity = Some(self.identity.clone());
            claim.acquire_time = Some(now.clone());
        }
        claim.lease_duration_seconds = Some(self.flags.lease_duration.as_secs_f64().ceil() as i32);
        claim.renew_time = Some(now);
        lease.spec = Some(claim);
        lease.metadata.name = Some(name.clone());
        if exists {
            self.leases.replace(&name, &PostParams::default(), &lease).await?;
        } else {
            self.leases.create(&PostParams::default(), &lease).await?;
        }
        self.rival = None;
        Ok(Outcome::Held)
    }

    /// Who stands in our way, given a claim that is not ours, or `None` for a missing Lease.
    fn rival_holding(&mut self, claim: Option<&LeaseSpec>) -> Option<String> {
        match claim {
            // Even a released Lease shows that another replica has led since we did.
            Some(claim) if self.has_led => {
                return Some(
                    Some(holder(claim)).filter(|name| !name.is_empty()).unwrap_or("another replica").into(),
                );
            }
            Some(claim) if holder(claim).is_empty() => self.rival = None,
            Some(claim) if self.rival.as_ref().is_none_or(|rival| rival.claim != *claim) => {
                self.rival = Some(Rival { claim: claim.clone(), expires: Instant::now() + duration(claim) });
            }
            Some(_) => {}
            // Deleting a Lease does not stop its holder, who may have renewed since we last looked.
            None => {
                if let Some(rival) = self.rival.as_mut().filter(|rival| rival.claim.renew_time.is_some()) {
                    rival.claim.renew_time = None;
                    rival.expires = Instant::now() + duration(&rival.claim);
                }
            }
        }
        let rival = self.rival.as_ref().filter(|rival| Instant::now() < rival.expires)?;
        Some(holder(&rival.claim).to_owned())
    }
}

fn holder(claim: &LeaseSpec) -> &str {
    claim.holder_identity.as_deref().unwrap_or_default()
}

fn duration(claim: &LeaseSpec) -> Duration {
    Duration::from_secs(claim.lease_duration_seconds.unwrap_or(0).try_into().unwrap_or(0))
}

fn random_uuid() -> String {
    let digits = |count| (0..count).map(|_| fastrand::digit(16)).collect::<String>();
    [8, 4, 4, 4, 12].map(digits).join("-")
}
