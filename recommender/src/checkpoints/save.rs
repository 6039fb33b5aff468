//! Writing checkpoints: at once when it matters, and otherwise a few in each pass.

use crate::{
    recommender::Recommender,
    tracked::{Container, Past, Tracked},
};
use jiff::Timestamp;
use std::cell::Cell;
use tokio::time::Instant;
use vpa_api::{
    Vpa,
    checkpoint::{Owner, Slot, Store, Written},
    request::{ApiError, Call, Failure},
};
use vpa_model::{
    checkpoint,
    hash::stable_hash,
    time::{HOUR, elapsed},
    tuning::Tuning,
};
use vpa_service::clock;

/// How one container's checkpoint stands to its history.
#[derive(Debug, Default)]
pub struct Saving {
    pub slot: Option<Slot>,
    pub saved: Timestamp,
    pub unsaved: bool,
    need: Need,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    #[default]
    None,
    /// In this pass, or the next that has time.
    Due,
    /// Before the status.
    Pressing,
}

impl Saving {
    pub fn save_at_once(&mut self) {
        (self.unsaved, self.need) = (true, Need::Pressing);
    }

    pub fn save_soon(&mut self) {
        self.need = self.need.max(Need::Due);
    }

    pub fn is_due(&self) -> bool {
        self.need >= Need::Due
    }
}

impl Recommender {
    pub async fn save_due(&self, pass: u64) {
        let (every, now) = (self.flags.checkpoints_every_passes, clock::now());
        // Retention counts from the last write, so even an idle history is written now and then.
        let idle_limit = (self.flags.checkpoints_retention / 4).max(HOUR);
        let deadline = Instant::now() + self.flags.checkpoints_timeout;
        self.save_oldest_first(Some(deadline), |tracked| {
            let Vpa { namespace, name, .. } = &*tracked.vpa;
            let turn = stable_hash(namespace.as_bytes()) ^ (stable_hash(name.as_bytes()) >> 8);
            let has_turn = pass % every == turn % every;
            let just_left = tracked.retired_for == 1;
            let just_deleted = just_left && self.cluster.read().vpa(namespace, name).is_none();
            for Container { saving, .. } in &mut tracked.containers {
                let is_due = match saving.slot {
                    None => saving.unsaved,
                    Some(_) if saving.unsaved => has_turn || just_left,
                    Some(_) => just_deleted || (has_turn && elapsed(saving.saved, now) > idle_limit),
                };
                if is_due {
                    saving.save_soon();
                }
            }
        })
        .await;
    }

    pub async fn save_all(&self) {
        self.save_oldest_first(None, mark_unsaved).await;
    }

    pub async fn save_unsaved(&self, tracked: &mut Tracked) -> Result<(), ApiError> {
        mark_unsaved(tracked);
        self.save(tracked, Need::Due).await
    }

    pub async fn save_pressing(&self, tracked: &mut Tracked) -> Result<(), ApiError> {
        self.save(tracked, Need::Pressing).await
    }

    async fn save_oldest_first(&self, deadline: Option<Instant>, mark: impl Fn(&mut Tracked)) {
        let mut due = Vec::new();
        for entry in self.entries() {
            let mut tracked = entry.lock().await;
            mark(&mut tracked);
            let oldest =
                tracked.containers.iter().filter(|c| c.saving.is_due()).map(|c| c.saving.saved).min();
            due.extend(oldest.map(|saved| (saved, entry.clone())));
        }
        due.sort_by_key(|(saved, _)| *saved);

        let (started, left) = (Cell::new(0), Cell::new(0));
        self.for_each(
            "save a checkpoint",
            due.into_iter().map(|(_, entry)| entry).collect(),
            async |tracked| {
                // Each worker saves one VPA at least, so that even the shortest timeout makes progress.
                if started.get() >= self.flags.workers() && deadline.is_some_and(|end| Instant::now() > end) {
                    left.update(|left| left + 1);
                    return Ok(());
                }
                started.update(|started| started + 1);
                self.save(tracked, Need::Due).await
            },
        )
        .await;
        if left.get() > 0 {
            tracing::warn!(
                "--checkpoints-timeout has passed; {} VPAs are saved in the next pass",
                left.get()
            );
        }
    }

    async fn save(&self, tracked: &mut Tracked, need: Need) -> Result<(), ApiError> {
        let Some(endpoint) = self.checkpoint_endpoint().filter(|_| tracked.past == Past::Read) else {
            return Ok(());
        };
        let store = Store { client: &self.service.client(), endpoint, namespace: &tracked.vpa.namespace };
        let mut outcome = Ok(());
        for container in tracked.containers.iter_mut().filter(|container| container.saving.need >= need) {
            container.history.notes.awaits_backfill = tracked.backfill.is_pending();
            outcome = outcome.and(self.write(&store, &tracked.vpa, container, tracked.retired_for > 0).await);
        }
        outcome
    }

    async fn write(
        &self,
        store: &Store<'_>,
        vpa: &Vpa,
        container: &mut Container,
        retired: bool,
    ) -> Result<(), ApiError> {
        let Container { name, history, saving, .. } = container;
        let (tuning, now) = (Tuning::new(&self.flags.settings, &vpa.policy, name), clock::now());
        // The second round is for a checkpoint that someone else has written meanwhile.
        for _ in 0..2 {
            let saved = checkpoint::save(history, &tuning, now);
            let updated = match &saving.slot {
                Some(slot) => store.update(slot, &saved).await?,
                None => None,
            };
            let former = saving.slot.as_ref().map(|slot| slot.name.clone());
            let written = match updated {
                Some(slot) => Written::Done(slot),
                // It was deleted along with its VPA, or the next recommender has taken over.
                None if retired && former.is_some() => {
                    *saving = Saving::default();
                    return Ok(());
                }
                None => store.create(Owner { vpa: &vpa.name, container: name }, former, &saved).await?,
            };
            match written {
                Written::Done(slot) => {
                    *saving = Saving { slot: Some(slot), saved: now, ..Default::default() };
                    return Ok(());
                }
                Written::Found(stored) => {
                    let found = self.decode(&stored, vpa);
                    // One that was restored just after its VPA, rather than our own whose answer was lost.
                    let began =
                        [&found.history, &*history].map(|h| h.first_sample().unwrap_or(now).as_second());
                    match &saving.slot {
                        _ if found.history.notes.reset != history.notes.reset => {}
                        // In a rolling restart, our predecessor saves after we have loaded.
                        Some(_) => history.unite(found.history, &tuning),
                        None if began[0] < began[1] => history.prepend(found.history, &tuning),
                        None => {}
                    }
                    saving.slot = found.slot;
                }
            }
        }
        let cause =
            format!("the checkpoint of container {name} keeps changing, or the server finds it invalid");
        Err(Call { verb: "patch", resource: store.endpoint.plural }.error(Failure::Other(cause)))
    }
}

fn mark_unsaved(tracked: &mut Tracked) {
    tracked.containers.iter_mut().filter(|c| c.saving.unsaved).for_each(|c| c.saving.save_soon());
}
