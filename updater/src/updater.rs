//! When VPAs are visited: every pass, and sooner for what cannot wait.

use crate::{
    events::{self, Events, Shown},
    facts::Facts,
    flags::Flags,
    metrics::{Metrics, Series},
    pace::Pace,
    places::Places,
    usage::Usage,
    visit::{Report, Urgency},
};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};
use tokio::{sync::broadcast::error::RecvError, time::Instant};
use vpa_api::Vpa;
use vpa_cluster::{Change, Cluster, Needs, watch::Key};
use vpa_model::{
    Name,
    update::{Ledger, Notice},
};
use vpa_service::{Service, Steps};

const VISITS_AT_ONCE: usize = 8;

pub struct Updater {
    pub service: Service,
    pub flags: Flags,
    pub cluster: Cluster,
    pub facts: Facts,
    pub usage: Usage,
    pub metrics: Metrics,
    pub evictions: Pace,
    pub resizes: Pace,
    pub places: Mutex<Places>,
    /// The UIDs of the VPAs that a pressing visit is waiting for. One is enough, however many pods change.
    awaited: Mutex<HashSet<Name>>,
    /// By VPA UID. The inner lock lets only one visit to a VPA run at a time.
    memories: Mutex<HashMap<Name, Arc<tokio::sync::Mutex<Memory>>>>,
}

/// What is remembered of one VPA between visits.
#[derive(Default)]
pub struct Memory {
    pub ledger: Ledger,
    pub series: Series,
    shown: Vec<Shown>,
    wake_at: [Option<Instant>; 2],
}

pub async fn run(flags: Flags, service: Service) -> anyhow::Result<()> {
    let metrics = Metrics::new(&service);
    if !service.lead().await {
        return Ok(());
    }
    let cluster = Cluster::start(service.client(), service.scope(), service.features(), Needs::Updater);
    let watched = cluster.clone();
    service.ready_when("the caches do not follow the API server", move || watched.is_fresh());
    let updater = Arc::new(Updater {
        facts: Facts::new(service.client(), cluster.clone(), &flags),
        usage: Usage::new(service.client(), flags.updater_interval),
        evictions: Pace::new(&flags),
        resizes: Pace::new(&flags),
        places: Mutex::new(Places::new(flags.update.max_disrupted_workloads)),
        awaited: Mutex::default(),
        memories: Mutex::default(),
        service: service.clone(),
        metrics,
        cluster,
        flags,
    });
    if service.shutdown().run_until_cancelled(updater.cluster.synced()).await.is_none() {
        return Ok(());
    }
    tokio::spawn(Arc::clone(&updater).react());
    let mut ticker = service.ticker(updater.flags.updater_interval);
    while ticker.tick().await {
        service.pass(async |steps| updater.pass(steps).await).await;
    }
    Ok(())
}

impl Updater {
    async fn pass(self: &Arc<Self>, steps: &mut Steps) {
        let deadline = Instant::now() + self.flags.updater_interval.max(Duration::from_secs(10));
        if !self.cluster.is_fresh() {
            tracing::warn!("Skipping a pass: the caches do not follow the API server");
            return self.metrics.publish(&[]);
        }
        let mut vpas: Vec<_> = self.cluster.read().vpas().cloned().collect();
        steps.done("ListVPAs");
        self.forget_all_but(&vpas);
        steps.done("ListPods");
        // A pass that runs out of time must not always leave out the same VPAs.
        fastrand::shuffle(&mut vpas);
        // Those under way go first: they may free a place for another.
        vpas.sort_by_cached_key(|vpa| !self.places.lock().is_held_by(&vpa.uid));
        steps.done("FilterPods");
        self.facts.no_older_than(Duration::ZERO).await;
        steps.done("AdmissionInit");

        let (mut tallies, mut outdated) = (Vec::with_capacity(vpas.len()), Vec::new());
        let in_time = |_: &Arc<Vpa>| {
            std::future::ready(Instant::now() < deadline && !self.service.shutdown().is_cancelled())
        };
        let visit = async |vpa: Arc<Vpa>| {
            let memory = self.memory(&vpa);
            let mut memory = memory.lock().await;
            let Report { tally, notices } =
                self.visit_and_plan_next(&vpa, &mut memory, Urgency::Routine).await?;
            let notices = Some(notices).filter(|notices| events::is_outdated(&memory.shown, notices));
            Some((vpa, tally, notices))
        };
        let mut visits = std::pin::pin!(
            stream::iter(vpas).take_while(in_time).map(visit).buffer_unordered(VISITS_AT_ONCE)
        );
        while let Some(visited) = visits.next().await {
            let Some((vpa, tally, notices)) = visited else { continue };
            tallies.push((Key::of(&vpa), tally));
            outdated.extend(notices.map(|notices| (vpa, notices)));
        }
        self.metrics.publish(&tallies);
        self.show(outdated, deadline).await;
        steps.done("EvictPods");
    }

    /// Events come after every action, warnings first. What time does not allow waits for the next pass.
    async fn show(&self, mut outdated: Vec<(Arc<Vpa>, Vec<Notice>)>, deadline: Instant) {
        outdated.sort_by_key(|(_, notices)| !notices.iter().any(|notice| notice.warning));
        let mut failure = None;
        for (vpa, notices) in outdated {
            if Instant::now() >= deadline || self.service.shutdown().is_cancelled() {
                break;
            }
            let memory = self.memory(&vpa);
            let events = Events { client: &self.service.client(), vpa: &vpa };
            if let Err(error) = events.show(&mut memory.lock().await.shown, notices).await
                && failure.insert(error).is_not_permitted()
            {
                break;
            }
        }
        if let Some(error) = failure {
            tracing::warn!("Some reasons are not shown as events: {error}");
        }
    }

    /// Visits VPAs whose pods have a boost or an OOM kill as soon as they or their pods change.
    async fn react(self: Arc<Self>) {
        let mut changes = self.cluster.changes();
        loop {
            let vpas: Vec<_> = match changes.recv().await {
                Ok(Change::Vpa(key)) => {
                    self.cluster.read().vpa(&key.namespace, &key.name).into_iter().cloned().collect()
                }
                Ok(Change::Pod { namespace, pod }) => {
                    let state = self.cluster.read();
                    pod.owner.iter().flat_map(|owner| state.vpas_over(&namespace, owner)).cloned().collect()
                }
                // The next pass covers what was missed.
                Err(RecvError::Lagged(_)) => continue,
                Err(RecvError::Closed) => return,
            };
            for vpa in vpas.into_iter().filter(|vpa| self.may_be_pressing(vpa)) {
                tokio::spawn(Arc::clone(&self).visit_between_passes(vpa, Urgency::Pressing));
            }
        }
    }

    fn visit_between_passes(
        self: Arc<Self>,
        vpa: Arc<Vpa>,
        urgency: Urgency,
    ) -> futures::future::BoxFuture<'static, ()> {
        Box::pin(async move {
            let is_pressing = urgency == Urgency::Pressing;
            if is_pressing && !self.awaited.lock().insert(vpa.uid.clone()) {
                return;
            }
            let memory = self.memory(&vpa);
            let mut memory = memory.lock().await;
            if is_pressing {
                self.awaited.lock().remove(&vpa.uid);
            }
            self.visit_and_plan_next(&vpa, &mut memory, urgency).await;
        })
    }

    async fn visit_and_plan_next(
        self: &Arc<Self>,
        vpa: &Arc<Vpa>,
        memory: &mut Memory,
        urgency: Urgency,
    ) -> Option<Report> {
        let (report, comebacks) = self.visit(vpa, memory, urgency).await?;
        let now = Instant::now();
        let [boost, turn] = &mut memory.wake_at;
        let wake = |slot: &mut Option<Instant>, at: Instant, urgency| {
            *slot = Some(at);
            let visit = Arc::clone(self).visit_between_passes(Arc::clone(vpa), urgency);
            tokio::spawn(async move {
                tokio::time::sleep_until(at).await;
                visit.await;
            });
        };
        // A boost that outlasts this pass is scheduled by a later one.
        if let Some(wait) = comebacks.boost_ends_in.filter(|wait| *wait < 2 * self.flags.updater_interval)
            && boost.is_none_or(|planned| planned <= now || planned > now + wait + Duration::from_secs(1))
        {
            wake(boost, now + wait, Urgency::Pressing);
        }
        if let Some(pace) = comebacks.paced_by.filter(|_| turn.is_none_or(|planned| planned <= now)) {
            wake(turn, pace.next_turn(), Urgency::Routine);
        }
        Some(report)
    }

    fn memory(&self, vpa: &Vpa) -> Arc<tokio::sync::Mutex<Memory>> {
        Arc::clone(self.memories.lock().entry(vpa.uid.clone()).or_default())
    }

    fn forget_all_but(&self, vpas: &[Arc<Vpa>]) {
        let present: HashSet<_> = vpas.iter().map(|vpa| &vpa.uid).collect();
        self.memories.lock().retain(|uid, memory| present.contains(uid) || Arc::strong_count(memory) > 1);
        self.places.lock().retain(|uid| present.contains(uid));
    }
}
