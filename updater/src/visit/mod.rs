//! One visit to one VPA: plan, then carry the plan out.

mod act;

use crate::{
    metrics::Tally,
    pace::Pace,
    updater::{Memory, Updater},
};
use kube::Client;
use std::{sync::Arc, time::Duration};
use tokio::time::Instant;
use vpa_api::Vpa;
use vpa_cluster::Governed;
use vpa_model::{
    pod::Pod,
    sizing::Sizer,
    time::elapsed,
    update::{
        Action, Cause, ClusterFacts, Decision, Hold, KeptLimit, MemoryUse, Notice, Resizing, Situation,
        notices, plan,
    },
};
use vpa_service::clock;

/// For this long after an OOM kill, a changed recommendation is applied without waiting for a pass.
const AFTER_OOM: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    Routine,
    /// Only boosts that end, and the workloads of recent OOM kills.
    Pressing,
}

pub struct Report {
    pub tally: Tally,
    pub notices: Vec<Notice>,
}

/// Reasons to come back before the next pass.
#[derive(Default)]
pub struct Comebacks<'a> {
    pub boost_ends_in: Option<Duration>,
    pub paced_by: Option<&'a Pace>,
}

struct Visit<'a, 'm> {
    updater: &'a Updater,
    client: Client,
    vpa: Arc<Vpa>,
    governed: Governed,
    memory: &'m mut Memory,
    tally: Tally,
    comebacks: Comebacks<'a>,
}

fn had_recent_oom(pod: &Pod) -> bool {
    let mut kills = pod.containers.iter().filter_map(|container| container.last_oom.as_ref());
    kills.any(|kill| elapsed(kill.finished, clock::now()) < AFTER_OOM)
}

impl Updater {
    pub fn may_be_pressing(&self, vpa: &Vpa) -> bool {
        let pods = self.cluster.read().workload(vpa).pods;
        pods.iter().any(|pod| had_recent_oom(pod) || pod.containers.iter().any(|container| container.boosted))
    }

    /// `None` if the VPA is gone or the records cannot be trusted.
    pub async fn visit(
        &self,
        vpa: &Vpa,
        memory: &mut Memory,
        urgency: Urgency,
    ) -> Option<(Report, Comebacks<'_>)> {
        let (vpa, governed) = {
            let state = self.cluster.read();
            let latest = state.vpa(&vpa.namespace, &vpa.name).filter(|latest| latest.uid == vpa.uid)?;
            (Arc::clone(latest), state.governed(latest))
        };
        if !self.cluster.is_fresh() {
            return None;
        }
        memory.ledger.forget_old(&governed.pods, clock::now());
        let tally = Tally {
            mode: vpa.policy.mode,
            pods: governed.pods.iter().filter(|pod| pod.is_live()).count(),
            ..Default::default()
        };
        let client = self.service.client();
        let mut visit =
            Visit { updater: self, client, vpa, governed, memory, tally, comebacks: Comebacks::default() };

        let everything =
            urgency == Urgency::Routine || visit.governed.pods.iter().any(|pod| had_recent_oom(pod));
        let mut decisions = visit.decide(everything).await;
        // A definite refusal opens the way to an eviction in the same visit.
        if visit.carry_out(&mut decisions).await {
            decisions = visit.decide(everything).await;
            visit.carry_out(&mut decisions).await;
        }

        if decisions
            .iter()
            .any(|decision| matches!(decision.action, Action::Hold(Hold::ReplacementNotSized { .. })))
        {
            visit.note_trial(None).await;
        }

        let mut notices = notices(&decisions);
        notices.extend(visit.governed.notices(&visit.vpa));
        visit.tally.held = notices.iter().map(|notice| (notice.reason, notice.pods)).collect();
        Some((Report { tally: visit.tally, notices }, visit.comebacks))
    }
}

impl Visit<'_, '_> {
    async fn decide(&mut self, everything: bool) -> Vec<Decision> {
        let facts = self.updater.facts.recent().await;
        let mut decisions = self.plan(&facts, &MemoryUse::new(), everything);
        let lacks_use = |decision: &&Decision| match &decision.action {
            Action::Hold(Hold::LimitKept(kept)) | Action::Resize(Resizing { kept_limit: Some(kept), .. }) => {
                *kept == KeptLimit::UseUnknown
            }
            _ => false,
        };
        let pods: Vec<_> =
            decisions.iter().filter(lacks_use).map(|decision| decision.pod.name.clone()).collect();
        if !pods.is_empty() {
            let memory_use = self.updater.usage.memory(&self.vpa.namespace, &pods).await;
            decisions = self.plan(&facts, &memory_use, everything);
        }
        decisions
    }

    fn plan(&mut self, facts: &ClusterFacts, memory_use: &MemoryUse, everything: bool) -> Vec<Decision> {
        let Updater { flags, service, places, .. } = self.updater;
        let (vpa, governed) = (&self.vpa, &self.governed);
        let mut places = places.lock();
        let situation = Situation {
            sizer: Sizer {
                policy: &vpa.policy,
                recommendation: &vpa.recommendation,
                constraints: &governed.constraints,
                settings: &flags.sizing,
                features: service.features(),
            },
            settings: &flags.update,
            pods: &governed.pods,
            replicas: &governed.replicas,
            active_since: governed.active_since,
            cluster: facts,
            memory_use,
            ledger: &self.memory.ledger,
            may_begin_disruption: places.may_begin(&vpa.uid, Instant::now()),
            now: clock::now(),
        };
        let mut decisions = plan(&situation);
        decisions.retain(|decision| {
            everything
                || matches!(decision.action, Action::Resize(Resizing { cause: Cause::BoostEnded { .. }, .. }))
        });
        let disrupts = |d: &Decision| {
            matches!(d.action, Action::Evict(_) | Action::Resize(Resizing { restarts: true, .. }))
        };
        if situation.is_being_disrupted() || decisions.iter().any(disrupts) {
            places.take(&vpa.uid, Instant::now());
        } else {
            places.leave(&vpa.uid);
        }
        self.comebacks.boost_ends_in = situation.next_boost_end().map(|end| elapsed(situation.now, end));
        decisions
    }
}
