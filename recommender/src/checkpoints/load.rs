//! Reading a VPA's checkpoints when it is first seen, whichever recommender wrote them.

use crate::{
    backfill::Backfill,
    flags::Storage,
    recommender::Recommender,
    tracked::{Past, Tracked},
};
use jiff::Timestamp;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};
use vpa_api::{
    Vpa,
    checkpoint::{Slot, Stored},
    request::ApiError,
};
use vpa_cluster::watch::Key;
use vpa_model::{Name, history::History, tuning::Tuning};
use vpa_service::clock;

/// Past this many, one list of the cluster is cheaper than one of each namespace.
const MOST_NAMESPACE_LISTS: usize = 8;

/// A checkpoint, decoded.
pub struct Found {
    container: Name,
    pub history: History,
    /// Nothing if it must not be overwritten.
    pub slot: Option<Slot>,
    updated: Timestamp,
}

type Wanted = BTreeMap<Key, (Arc<Vpa>, Vec<Found>)>;

impl Recommender {
    pub async fn load_checkpoints(&self) {
        let mut wanted = Wanted::new();
        for entry in self.entries() {
            let tracked = entry.lock().await;
            if tracked.past != Past::Read {
                wanted.insert(Key::of(&tracked.vpa), (Arc::clone(&tracked.vpa), Vec::new()));
            }
        }
        let past = self.find_checkpoints(&mut wanted).await.unwrap_or_else(|error| {
            tracing::error!(vpas_affected = wanted.len(), "Failed to load history: {error}");
            if error.is_not_permitted() { Past::Unavailable } else { Past::Unread }
        });
        for (key, (_, found)) in wanted.into_iter().filter(|_| past != Past::Unread) {
            let Some(entry) = self.entry(&key) else { continue };
            let found = if past == Past::Read { found } else { Vec::new() };
            self.adopt(&mut *entry.lock().await, found, past);
        }
    }

    async fn find_checkpoints(&self, wanted: &mut Wanted) -> Result<Past, ApiError> {
        let Some(endpoint) = self.checkpoint_endpoint() else {
            return Ok(if self.flags.storage == Storage::Checkpoint {
                Past::Unavailable
            } else {
                Past::Read
            });
        };
        let mut namespaces: BTreeSet<_> = wanted.keys().map(|key| Some(key.namespace.clone())).collect();
        if namespaces.len() > MOST_NAMESPACE_LISTS {
            namespaces = [None].into();
        }
        for namespace in namespaces {
            self.list_checkpoints(endpoint, namespace, |stored| {
                if let Some((vpa, found)) = wanted.get_mut(&Key::owning(&stored)) {
                    // Spare room for every VPA would set the process's peak.
                    found.reserve_exact(1);
                    found.push(self.decode(&stored, vpa));
                }
            })
            .await?;
        }
        Ok(Past::Read)
    }

    /// Reports whatever is wrong with it.
    pub(super) fn decode(&self, stored: &Stored, vpa: &Vpa) -> Found {
        let container = stored.spec.container_name.clone();
        let loaded = stored.load(&Tuning::new(&self.flags.settings, &vpa.policy, &container), clock::now());
        let name = format_args!("{}/{}", stored.metadata.namespace, stored.metadata.name);
        let unknown = stored.unknown_version();
        if let Some(version) = &unknown {
            tracing::warn!(
                "Checkpoint {name} has the unknown {version} and is left as it is; saving under another name"
            );
            self.telemetry.count_bad_checkpoint("unknown_version");
        } else if !loaded.damage.is_empty() {
            tracing::warn!(
                "Checkpoint {name} is damaged, and what is readable is kept: {}",
                loaded.damage.join("; ")
            );
            self.telemetry.count_bad_checkpoint("damaged");
        }
        let slot = unknown.is_none().then(|| stored.slot());
        Found { container, history: loaded.history, slot, updated: stored.updated() }
    }

    fn adopt(&self, tracked: &mut Tracked, mut found: Vec<Found>, past: Past) {
        // Of two for one container, the later has taken over from the earlier.
        found.retain(|found| !found.container.is_empty());
        found.sort_by_key(|found| {
            std::cmp::Reverse((found.container.clone(), !found.history.is_empty(), found.updated))
        });
        found.dedup_by(|earlier, later| earlier.container == later.container);

        let has_history = found.iter().any(|found| !found.history.is_empty());
        let is_unfinished = found.iter().any(|found| found.history.notes.awaits_backfill);
        if has_history && !is_unfinished {
            tracked.backfill = Backfill::Done;
        } else if tracked.past == Past::Unread && self.backfills.is_some() {
            tracked.backfill = Backfill::Wanted;
        }
        tracked.past = past;

        let (vpa, now) = (Arc::clone(&tracked.vpa), clock::now());
        for Found { container: name, history, slot, updated } in found {
            let container = tracked.container(&name);
            (container.saving.slot, container.saving.saved) = (slot, updated);
            if container.history.is_empty() {
                container.history = history;
            } else if container.history.notes.reset.is_none()
                || container.history.notes.reset == history.notes.reset
            {
                container.history.prepend(history, &Tuning::new(&self.flags.settings, &vpa.policy, &name));
            }
        }
        tracked.apply_reset(now);
    }
}
