//! Filling in a VPA's past from Prometheus, beside the passes.

use crate::{
    conditions::Finding,
    flags::Flags,
    prometheus::{Job, Outcome, Source},
    recommender::Recommender,
    tracked::Tracked,
};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use std::{collections::BTreeSet, sync::Arc};
use tokio::sync::{Mutex, mpsc};
use vpa_cluster::watch::Key;
use vpa_model::{
    history::History,
    time::{DAY, after},
    tuning::Tuning,
};
use vpa_service::{Service, clock};

/// Few, since these queries are heavy for Prometheus.
const JOBS_AT_ONCE: usize = 4;
const PASSES_BEFORE_RETRY: u32 = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backfill {
    Done,
    /// To be queued once the workload's containers are known.
    Wanted,
    Queued,
    /// `retry` is unset while the next try is queued.
    Failed {
        cause: String,
        retry: Option<Timestamp>,
    },
    FoundNothing {
        message: String,
        at: Timestamp,
    },
}

impl Backfill {
    pub fn is_pending(&self) -> bool {
        !matches!(self, Self::Done | Self::FoundNothing { .. })
    }

    /// The `FetchingHistory` condition. Upstream saves no checkpoint while that is true, so it is true
    /// only for as long as the work takes.
    pub fn finding(&self, now: Timestamp) -> Option<Finding> {
        match self {
            Self::Done | Self::Wanted => None,
            Self::Queued => Some((true, "", "Reading past usage from Prometheus.".into())),
            Self::Failed { cause, .. } => Some((false, "Failed", format!("Will try again: {cause}."))),
            Self::FoundNothing { message, at } => {
                (now < after(*at, DAY)).then(|| (false, "NothingFound", message.clone()))
            }
        }
    }
}

pub struct Backfills {
    source: Source,
    /// Holds each VPA once at most.
    queue: mpsc::UnboundedSender<Key>,
    queued: Mutex<mpsc::UnboundedReceiver<Key>>,
}

impl Backfills {
    /// Nothing if no Prometheus is to be used.
    pub fn new(flags: &Flags, service: &Service) -> anyhow::Result<Option<Self>> {
        let (queue, queued) = mpsc::unbounded_channel();
        Ok(Source::new(flags, service)?.map(|source| Self { source, queue, queued: Mutex::new(queued) }))
    }
}

impl Recommender {
    pub fn queue_backfill(&self, tracked: &mut Tracked) {
        let is_due = match &tracked.backfill {
            Backfill::Wanted => true,
            Backfill::Failed { retry: Some(at), .. } => *at <= clock::now(),
            _ => false,
        };
        let Some(backfills) = self.backfills.as_ref().filter(|_| is_due && self.job(tracked).is_some())
        else {
            return;
        };
        match &mut tracked.backfill {
            Backfill::Failed { retry, .. } => *retry = None,
            first => *first = Backfill::Queued,
        }
        // The receiver lives as long as the sender.
        let _ = backfills.queue.send(Key::of(&tracked.vpa));
    }

    pub async fn work_on_backfills(&self) {
        let Some(backfills) = &self.backfills else { return std::future::pending().await };
        let mut queued = backfills.queued.lock().await;
        let keys = stream::poll_fn(|context| queued.poll_recv(context));
        keys.for_each_concurrent(JOBS_AT_ONCE, async |key| self.backfill(&backfills.source, key).await).await;
    }

    async fn backfill(&self, source: &Source, key: Key) {
        let Some(entry) = self.entry(&key) else { return };
        let job = {
            let tracked = &mut *entry.lock().await;
            let job = self.job(tracked);
            if job.is_none() && tracked.backfill.is_pending() {
                tracked.backfill = Backfill::Wanted;
            }
            job
        };
        let Some(job) = job else { return };
        let outcome = source.fetch(&job).await;
        self.for_each("write the status", vec![entry], async |tracked| {
            // The history may have been reset, or found in a checkpoint, meanwhile.
            if tracked.backfill.is_pending() {
                tracked.backfill = self.conclude(tracked, &job, &outcome);
            }
            self.observe(tracked);
            self.publish(tracked).await
        })
        .await;
    }

    fn conclude(&self, tracked: &mut Tracked, job: &Job, outcome: &Outcome) -> Backfill {
        let (vpa, now) = (Key::of(&job.vpa), clock::now());
        let state = match outcome {
            Outcome::Failed(error) => {
                let said = error.servers_words().map(|words| format!("{words:.300}"));
                tracing::warn!(%vpa, said, "Failed to read past usage, and will try again: {error}");
                let retry = after(now, self.flags.recommender_interval.saturating_mul(PASSES_BEFORE_RETRY));
                return Backfill::Failed { cause: error.to_string(), retry: Some(retry) };
            }
            Outcome::Nothing(message) => {
                tracing::info!(%vpa, "{message}");
                Backfill::FoundNothing { message: message.clone(), at: now }
            }
            Outcome::Found(histories) => {
                tracing::info!(%vpa, samples = histories.iter().map(History::samples).sum::<u64>(), "Read past usage");
                for (name, past) in job.containers.iter().zip(histories).filter(|(_, past)| !past.is_empty())
                {
                    let tuning = Tuning::new(&self.flags.settings, &job.vpa.policy, name);
                    tracked.container(name).history.prepend(past.clone(), &tuning);
                }
                Backfill::Done
            }
        };
        // Saved even if nothing was found, so that a restart does not ask again.
        tracked.containers.iter_mut().filter(|c| !c.history.is_empty()).for_each(|c| c.saving.save_at_once());
        state
    }

    /// Nothing while no container of the workload is known.
    fn job(&self, tracked: &Tracked) -> Option<Job> {
        let (workload, context) = (self.cluster.read().workload(&tracked.vpa), self.context());
        let in_pods = workload.pods.iter().flat_map(|pod| &pod.containers).map(|c| (&c.name, c.role));
        let in_template = workload.containers.iter().flatten().map(|(name, role)| (name, *role));
        let sized = in_pods.chain(in_template).filter(|(_, role)| context.sizes(*role));
        let containers: BTreeSet<_> = sized.map(|(name, _)| name.clone()).collect();
        let first_sample = tracked.containers.iter().filter_map(|c| c.history.first_sample()).min();
        let job = Job {
            vpa: Arc::clone(&tracked.vpa),
            target: tracked.vpa.target.clone().ok()?,
            containers: containers.into_iter().collect(),
            until: first_sample.unwrap_or(context.now),
            workload,
        };
        Some(job).filter(|job| !job.containers.is_empty())
    }
}
