//! One VPA, put through the updater's own decision.

use super::{BLOCKED, Survey, row::Row};
use std::{collections::BTreeSet, sync::Arc};
use vpa_api::Vpa;
use vpa_cluster::{Governed, Target, watch::Key};
use vpa_model::{
    Name,
    constraints::Constraints,
    pod::{Pod, Role},
    sizing::Sizer,
    update::{Action, Decision, Ledger, MemoryUse, Notice, Situation, plan},
    workload::Kind,
};
use vpa_service::Component;

pub struct Assessment {
    pub vpa: Arc<Vpa>,
    /// The target's live pods by name, whichever VPA governs them.
    pub pods: Vec<Arc<Pod>>,
    /// Whether `pods` is empty only because something could not be listed.
    pub is_blind: bool,
    /// For the pods that this VPA governs, by name.
    pub decisions: Vec<Decision>,
    /// What keeps the VPA as a whole from its work.
    pub obstacles: Vec<Notice>,
    pub constraints: Constraints,
    /// By container.
    pub rows: Vec<Row>,
}

impl Survey {
    pub fn assess(&self, vpa: &Arc<Vpa>) -> Assessment {
        let state = self.cluster.read();
        let (workload, mut governed) = (state.workload(vpa), state.governed(vpa));
        let is_blind = workload.pods.is_empty() && self.hides_pods_of(vpa);
        if is_blind {
            governed.target = Target::Unverified;
        }
        let mut pods: Vec<_> = workload.pods.into_iter().filter(|pod| pod.is_live()).collect();
        pods.sort_by(|a, b| a.name.cmp(&b.name));

        let decisions = self.decide(vpa, &governed);
        let mut obstacles = governed.notices(vpa);
        let evicts = decisions.iter().any(|decision| matches!(decision.action, Action::Evict(_)));
        if let Some(message) = self.blocked.get(&vpa.uid).filter(|_| evicts) {
            obstacles.push(Notice { reason: BLOCKED, warning: true, message: message.clone(), pods: 1 });
        }

        let running = pods.iter().flat_map(|pod| &pod.containers).filter(|c| c.role != Role::Init);
        let mut names: BTreeSet<Name> = running.map(|container| container.name.clone()).collect();
        if names.is_empty() {
            let template = workload.containers.into_iter().flatten();
            names.extend(template.filter(|(_, role)| *role != Role::Init).map(|(name, _)| name));
            names.extend(vpa.recommendation.containers.iter().map(|container| container.name.clone()));
        }
        // A VPA with no known container still gets a row, which says why.
        if names.is_empty() {
            names.insert(Name::default());
        }
        let (vpa, constraints) = (Arc::clone(vpa), governed.constraints);
        let mut assessment =
            Assessment { vpa, pods, is_blind, decisions, obstacles, constraints, rows: Vec::new() };
        assessment.rows = names.into_iter().map(|name| Row::new(self, &assessment, name)).collect();
        assessment
    }

    pub fn sizer<'a>(&'a self, vpa: &'a Vpa, constraints: &'a Constraints) -> Sizer<'a> {
        let settings = self.install.in_force(Component::Updater, Some(vpa)).settings;
        Sizer {
            policy: &vpa.policy,
            recommendation: &vpa.recommendation,
            constraints,
            settings: &settings.sizing,
            features: settings.features(),
        }
    }

    /// As an updater that has just started would: what it remembers and how busy it is are unknown here.
    fn decide(&self, vpa: &Vpa, governed: &Governed) -> Vec<Decision> {
        let metrics =
            governed.pods.iter().filter_map(|pod| self.usage.get(&Key::new(&vpa.namespace, &pod.name)));
        let memory_use: MemoryUse = metrics.flat_map(|metrics| metrics.memory(self.now)).collect();
        let mut decisions = plan(&Situation {
            sizer: self.sizer(vpa, &governed.constraints),
            settings: &self.install.in_force(Component::Updater, Some(vpa)).settings.update,
            pods: &governed.pods,
            replicas: &governed.replicas,
            active_since: governed.active_since,
            cluster: &self.facts,
            memory_use: &memory_use,
            ledger: &Ledger::default(),
            may_begin_disruption: true,
            now: self.now,
        });
        decisions.sort_by(|a, b| a.pod.name.cmp(&b.pod.name));
        decisions
    }

    /// Whether a list that links this VPA to its pods has failed.
    fn hides_pods_of(&self, vpa: &Vpa) -> bool {
        let Ok(target) = &vpa.target else { return false };
        let own = vpa_cluster::endpoint(&target.kind).map_or("pods", |(_, plural)| plural);
        let between = if target.kind == Kind::CronJob { "jobs" } else { "replicasets" };
        self.failures.iter().any(|error| ["pods", own, between].contains(&error.resource.as_str()))
    }
}

impl Assessment {
    /// Whether the updater reports that a PodDisruptionBudget refuses its evictions.
    pub fn is_blocked(&self) -> bool {
        self.obstacles.iter().any(|obstacle| obstacle.reason == BLOCKED)
    }
}

/// `Deployment/web`, or `-` for a VPA that names no target.
pub fn workload(vpa: &Vpa) -> String {
    vpa.target.as_ref().map_or("-".to_owned(), ToString::to_string)
}
