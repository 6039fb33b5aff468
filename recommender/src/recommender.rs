//! The state that the loops share, and the periodic pass.

use crate::{
    backfill::Backfills,
    flags::{Flags, Storage},
    plugins::Plugins,
    telemetry::Telemetry,
    tracked::{Context, Past, Presence, Tracked, kills},
};
use futures::{StreamExt, stream};
use parking_lot::RwLock;
use std::{collections::BTreeMap, fmt::Display, sync::Arc, time::Duration};
use tokio::{sync::Mutex, time::Instant};
use vpa_api::{Vpa, request::ApiError};
use vpa_cluster::{Cluster, Needs, watch::Key};
use vpa_model::{pod::Pod, time::human};
use vpa_service::{Service, Steps, clock};

/// With the pass's own grace, this fits the 30 seconds that a pod has to stop.
const LAST_SAVE: Duration = Duration::from_secs(20);

/// Held across a VPA's writes, so that two of them never race.
pub type Entry = Arc<Mutex<Tracked>>;

pub struct Recommender {
    pub flags: Flags,
    pub service: Service,
    pub cluster: Cluster,
    pub telemetry: Telemetry,
    pub backfills: Option<Backfills>,
    pub plugins: Plugins,
    entries: RwLock<BTreeMap<Key, Entry>>,
}

/// What one pass leaves for the next.
struct Schedule {
    /// Counts from the epoch, so that a restart does not put the same checkpoints last again.
    pass: u64,
    last_sweep: Instant,
    warned_of_no_crd: bool,
}

pub async fn run(flags: Flags, service: Service) -> anyhow::Result<()> {
    flags.check(&service)?;
    let backfills = Backfills::new(&flags, &service)?;
    let plugins = Plugins::new(&flags.estimators, service.metrics())?;
    let telemetry = Telemetry::new(service.metrics());
    if !service.lead().await {
        return Ok(());
    }
    let cluster = Cluster::start(service.client(), service.scope(), service.features(), Needs::Recommender);
    let watched = cluster.clone();
    service.ready_when("the caches do not follow the API server", move || watched.is_fresh());
    service
        .ready_when("the clock is over an hour from the API server's", || clock::unsettled_error().is_none());
    if flags.recommendation_gauges {
        crate::telemetry::export_recommendations(service.metrics(), cluster.clone(), flags.clone());
    }
    let started = async {
        cluster.synced().await;
        wait_for_the_clock(flags.recommender_interval).await;
    };
    if service.shutdown().run_until_cancelled(started).await.is_none() {
        return Ok(());
    }
    let recommender =
        Recommender { flags, service, cluster, telemetry, backfills, plugins, entries: RwLock::default() };
    recommender.serve().await;
    Ok(())
}

/// On a wrong clock, sound checkpoints would look expired or damaged, and be deleted or overwritten.
/// Discovery keeps asking the API server meanwhile, so a correction is noticed.
async fn wait_for_the_clock(interval: Duration) {
    while let Some(error) = clock::unsettled_error() {
        tracing::error!(
            "This node's clock is {} from the API server's; waiting until one of them is corrected",
            human(error)
        );
        tokio::time::sleep(interval).await;
    }
}

impl Recommender {
    async fn serve(&self) {
        let interval = self.flags.recommender_interval;
        let pass = clock::now().as_duration().unsigned_abs().div_duration_f64(interval) as u64;
        let mut schedule = Schedule { pass, last_sweep: Instant::now(), warned_of_no_crd: false };
        let loaded = tokio::sync::Notify::new();
        let passes = async {
            let mut ticker = self.service.ticker(interval);
            while ticker.tick().await {
                self.service.pass(async |steps| self.pass(steps, &mut schedule, &loaded).await).await;
            }
        };
        let evictions = async {
            // The events that already exist are delivered once, so their VPAs must be known by then.
            loaded.notified().await;
            self.follow_evictions().await
        };
        tokio::select! {
            () = passes => {}
            () = self.follow_changes() => {}
            () = evictions => {}
            () = self.work_on_backfills() => {}
        }
        let last_save = self.save_all();
        if tokio::time::timeout(LAST_SAVE, last_save).await.is_err() {
            tracing::warn!("Stopping with some checkpoints behind; a higher --kube-api-qps would save more");
        }
    }

    async fn pass(&self, steps: &mut Steps, schedule: &mut Schedule, loaded: &tokio::sync::Notify) {
        // A status sent to the wrong path is dropped without an error, so the shape is checked each pass.
        let reachable = self.cluster.rediscover().await.is_ok();
        let has_crd = self.cluster.served().checkpoints.is_some();
        if self.flags.storage == Storage::Checkpoint && !has_crd && !schedule.warned_of_no_crd {
            tracing::warn!(
                "The VerticalPodAutoscalerCheckpoint CRD is not installed, so a restart will lose all history. \
                 Saving starts when it appears"
            );
        }
        schedule.warned_of_no_crd = !has_crd;

        self.track_vpas().await;
        self.load_checkpoints().await;
        loaded.notify_one();
        steps.done("LoadVPAs");
        self.collect_usage().await;
        steps.done("LoadMetrics");
        for entry in self.entries() {
            self.observe(&mut *entry.lock().await);
        }
        steps.done("LoadPods");
        if reachable {
            self.for_each("forget a container", self.entries(), async |t| self.forget_expired(t).await).await;
            steps.done("DeleteRemovedPods");
            self.for_each("write the status", self.entries(), async |t| self.publish(t).await).await;
            self.consult_plugins().await;
            steps.done("UpdateVPAs");
            self.save_due(schedule.pass).await;
            steps.done("MaintainCheckpoints");
            self.forget_retired().await;
            if schedule.last_sweep.elapsed() >= self.flags.checkpoints_gc_interval {
                schedule.last_sweep = Instant::now();
                self.sweep_orphans().await;
            }
            steps.done("GarbageCollect");
        }
        self.telemetry.take_census(self.entries(), self.cluster.served()).await;
        schedule.pass += 1;
    }

    async fn track_vpas(&self) {
        let vpas: Vec<_> = self.cluster.read().vpas().filter(|vpa| self.flags.serves(vpa)).cloned().collect();
        let now = clock::now();
        self.edit_entries(|entries| {
            for vpa in vpas {
                entries.entry(Key::of(&vpa)).or_insert_with(|| Arc::new(Mutex::new(Tracked::new(vpa, now))));
            }
        });
        for entry in self.entries() {
            let tracked = &mut *entry.lock().await;
            if self.refresh(tracked) {
                tracked.retired_for = 0;
                tracked.apply_reset(now);
            } else {
                tracked.retired_for = tracked.retired_for.saturating_add(1);
            }
        }
    }

    /// Takes the latest record of the VPA. False if it is gone or no longer ours.
    pub fn refresh(&self, tracked: &mut Tracked) -> bool {
        let latest = self.cluster.read().vpa(&tracked.vpa.namespace, &tracked.vpa.name).cloned();
        latest.filter(|vpa| self.flags.serves(vpa)).map(|vpa| tracked.vpa = vpa).is_some()
    }

    pub fn observe(&self, tracked: &mut Tracked) {
        if tracked.retired_for == 0 {
            let workload = self.cluster.read().workload(&tracked.vpa);
            self.add_kills(tracked, &workload.pods);
            tracked.observe(&workload, self.context());
            self.queue_backfill(tracked);
        }
    }

    /// Says whether any was new.
    pub fn add_kills(&self, tracked: &mut Tracked, pods: &[Arc<Pod>]) -> bool {
        let mut any = false;
        for (pod, container, kill) in kills(pods) {
            if tracked.add_kill(pod, &container.name, kill, self.context()) {
                self.telemetry.count_resources_read(container);
                self.telemetry.note_kill(&tracked.vpa, pod, &container.name, kill);
                any = true;
            }
        }
        any
    }

    async fn forget_expired(&self, tracked: &mut Tracked) -> Result<(), ApiError> {
        let is_sure = tracked.past != Past::Unread && self.cluster.is_fresh();
        // One a pass, so that a VPA with thousands does not hold up everyone's status.
        if let Some(index) =
            tracked.containers.iter().position(|c| is_sure && c.presence == Presence::Expired)
        {
            self.delete_checkpoint(&tracked.vpa.namespace, tracked.containers[index].saving.slot.as_ref())
                .await?;
            tracked.containers.remove(index);
        }
        Ok(())
    }

    /// A VPA that has left is kept until its history is saved, for a few passes at most.
    async fn forget_retired(&self) {
        for entry in self.entries() {
            let tracked = entry.lock().await;
            let is_saved = tracked.containers.iter().all(|container| !container.saving.is_due());
            if tracked.retired_for > if is_saved { 0 } else { 3 } {
                self.edit_entries(|entries| entries.remove(&Key::of(&tracked.vpa)));
            }
        }
    }

    /// Works on several VPAs at once. A failure that strikes thousands of them makes one log line.
    pub async fn for_each<E: Display>(
        &self,
        what: &str,
        entries: Vec<Entry>,
        work: impl AsyncFn(&mut Tracked) -> Result<(), E>,
    ) {
        let outcomes = stream::iter(entries).map(async |entry| {
            let tracked = &mut *entry.lock().await;
            work(tracked).await.err().map(|error| (Key::of(&tracked.vpa), error))
        });
        let mut outcomes = outcomes.buffer_unordered(self.flags.workers());
        let (mut failures, mut first) = (0, None);
        while let Some(failure) = outcomes.next().await {
            failures += usize::from(failure.is_some());
            first = first.or(failure);
        }
        if let Some((vpa, error)) = first {
            tracing::error!(%vpa, vpas_affected = failures, "Failed to {what}: {error}");
        }
    }

    pub fn context(&self) -> Context<'_> {
        Context { settings: &self.flags.settings, features: self.service.features(), now: clock::now() }
    }

    pub fn entry(&self, key: &Key) -> Option<Entry> {
        self.entries.read().get(key).cloned()
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.entries.read().values().cloned().collect()
    }

    /// The VPAs of ours whose history this pod feeds.
    pub fn entries_over(&self, namespace: &str, pod: &Pod) -> Vec<Entry> {
        let state = self.cluster.read();
        let vpas = pod.owner.iter().flat_map(|owner| state.vpas_over(namespace, owner));
        vpas.filter(|vpa| self.flags.serves(vpa))
            .filter_map(|vpa: &Arc<Vpa>| self.entry(&Key::of(vpa)))
            .collect()
    }

    fn edit_entries<T>(&self, edit: impl FnOnce(&mut BTreeMap<Key, Entry>) -> T) -> T {
        edit(&mut self.entries.write())
    }
}
