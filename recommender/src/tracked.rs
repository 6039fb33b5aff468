//! What the recommender remembers of one VPA.

use crate::{backfill::Backfill, checkpoints::Saving, plugins::Answer};
use jiff::Timestamp;
use std::{collections::HashSet, sync::Arc};
use vpa_api::Vpa;
use vpa_cluster::{Target, Workload, watch::Key};
use vpa_model::{
    Name,
    features::Features,
    history::{History, PodKey, Sample},
    oom::Kill,
    pod::{self, Phase, Pod, Role},
    time::{MINUTE, after, elapsed},
    tuning::{RecommenderSettings, Tuning},
};

/// How far ahead of our clock a node's may be.
pub const CLOCK_SKEW: std::time::Duration = MINUTE.saturating_mul(5);

pub struct Tracked {
    pub vpa: Arc<Vpa>,
    /// Sorted by name.
    pub containers: Vec<Container>,
    pub past: Past,
    pub backfill: Backfill,
    /// Why the target cannot be found.
    pub missing_target: Option<String>,
    /// How many pods are past `Pending`.
    pub pods: usize,
    /// Some container restarts when it is resized.
    pub restarts: bool,
    pub answer: Option<Box<Answer>>,
    /// When this process first saw the VPA, if another had recommended for it by then.
    pub inherited: Option<Timestamp>,
    /// For how many passes the VPA has been deleted, or another recommender's.
    pub retired_for: u8,
}

/// What has come of reading the VPA's checkpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Past {
    /// Nothing may be written.
    Unread,
    /// There is no CRD or no permission. The status may be written, but no checkpoint.
    Unavailable,
    Read,
}

#[derive(Default)]
pub struct Container {
    pub name: Name,
    pub history: History,
    pub presence: Presence,
    pub saving: Saving,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    /// In a pod or the template, or there is nothing to tell by.
    #[default]
    Present,
    /// Left out of the status, but its history is kept in case it returns.
    Departed,
    /// To be forgotten, checkpoint and all.
    Expired,
}

/// What is the same for every VPA at one moment.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub settings: &'a RecommenderSettings,
    pub features: Features,
    pub now: Timestamp,
}

impl Context<'_> {
    /// Upstream's updater and webhook know nothing of native sidecars.
    pub fn sizes(&self, role: Role) -> bool {
        role == Role::Regular || (role == Role::Sidecar && self.features.all_ours())
    }
}

impl Tracked {
    pub fn new(vpa: Arc<Vpa>, now: Timestamp) -> Self {
        Self {
            inherited: (!vpa.recommendation.containers.is_empty()).then_some(now),
            vpa,
            containers: Vec::new(),
            past: Past::Unread,
            backfill: Backfill::Done,
            missing_target: None,
            pods: 0,
            restarts: false,
            answer: None,
            retired_for: 0,
        }
    }

    /// Begins a history on first mention.
    pub fn container(&mut self, name: &Name) -> &mut Container {
        let index = self.containers.binary_search_by(|known| known.name.cmp(name)).unwrap_or_else(|index| {
            let mut container = Container { name: name.clone(), ..Default::default() };
            container.history.notes.reset = self.vpa.policy.overrides.reset_history.clone();
            self.containers.reserve_exact(1);
            self.containers.insert(index, container);
            index
        });
        &mut self.containers[index]
    }

    /// Whether history that exists elsewhere may be missing here.
    pub fn is_provisional(&self) -> bool {
        self.past != Past::Read || self.backfill.is_pending()
    }

    /// Says whether the sample was new.
    pub fn add_sample(&mut self, pod: &Pod, name: &Name, sample: Sample, context: Context) -> bool {
        let vpa = Arc::clone(&self.vpa);
        let tuning = Tuning::new(context.settings, &vpa.policy, name);
        let container = self.container(name);
        let added = container.history.add(PodKey::new(&pod.name), sample, &tuning);
        container.saving.unsaved |= added;
        added
    }

    /// Says whether the kill was new.
    pub fn add_kill(&mut self, pod: &Pod, name: &Name, kill: Kill, context: Context) -> bool {
        let sized = pod.container(name).is_some_and(|container| context.sizes(container.role));
        if !sized || self.past == Past::Unread || kill.at > after(context.now, CLOCK_SKEW) {
            return false;
        }
        let (vpa, inherited) = (Arc::clone(&self.vpa), self.inherited);
        let container = self.container(name);
        // Whoever made the inherited recommendation has acted on earlier kills, and left no record of which.
        if container.saving.slot.is_none() && Some(kill.at) < inherited {
            return false;
        }
        let tuning = Tuning::new(context.settings, &vpa.policy, name);
        let added = container.history.add_kill(PodKey::new(&pod.name), kill, &tuning, context.now);
        if added {
            container.saving.save_at_once();
        }
        added
    }

    /// Discards each history that began under another value of `vpa-rs/reset-history`.
    pub fn apply_reset(&mut self, now: Timestamp) {
        let Some(token) = self.vpa.policy.overrides.reset_history.clone() else { return };
        self.backfill = Backfill::Done;
        for container in self.containers.iter_mut().filter(|c| c.history.notes.reset.as_ref() != Some(&token))
        {
            tracing::info!(vpa = %Key::of(&self.vpa), container = %container.name, "Discarding history as asked");
            container.history.discard(token.clone(), now);
            container.saving.save_at_once();
        }
    }

    /// Follows the workload: which containers it has, and which pods are gone.
    pub fn observe(&mut self, workload: &Workload, context: Context) {
        self.pods = workload.pods.iter().filter(|pod| pod.phase != Phase::Pending).count();
        self.restarts = workload.pods.iter().any(|pod| pod.restarts_on_resize());
        self.missing_target = None;
        if let Target::Missing(cause) = &workload.target {
            // It may be back in a moment, so nothing is concluded from its absence.
            self.missing_target = Some(cause.clone());
            return;
        }
        // A finished pod can linger for ever, so it has a say only when no other does.
        let any_unfinished = workload.pods.iter().any(|pod| !pod.is_finished());
        let current = workload.pods.iter().filter(|pod| !any_unfinished || !pod.is_finished());
        let mut roles: Vec<(&Name, Role)> = Vec::new();
        for pod::Container { name, role, .. } in current.flat_map(|pod| &pod.containers) {
            if !roles.contains(&(name, *role)) {
                roles.push((name, *role));
            }
        }
        for (name, role) in roles.iter().filter(|(_, role)| context.sizes(*role)) {
            self.container(name).history.notes.sidecar = *role == Role::Sidecar;
        }
        let has_pods = !roles.is_empty();
        roles.extend(workload.containers.iter().flatten().map(|(name, role)| (name, *role)));

        let pods: HashSet<_> = workload.pods.iter().map(|pod| PodKey::new(&pod.name)).collect();
        for container in &mut self.containers {
            let tuning = Tuning::new(context.settings, &self.vpa.policy, &container.name);
            container.history.retain_pods(|pod| pods.contains(&pod), &tuning);

            let mut found = roles.iter().filter(|(name, _)| **name == container.name).map(|(_, role)| *role);
            let is_named = found.clone().next().is_some();
            let idle_for = elapsed(container.history.last_seen().unwrap_or_default(), context.now);
            container.presence = if roles.is_empty() || found.any(|role| context.sizes(role)) {
                Presence::Present
            } else if idle_for >= tuning.memory_window() {
                Presence::Expired
            } else if has_pods || is_named {
                Presence::Departed
            } else {
                // Perhaps an injected sidecar, which the next pod will need a size for.
                Presence::Present
            };
        }
    }
}

/// The kills that these pods show, oldest first, so that none hides an earlier one.
pub fn kills(pods: &[Arc<Pod>]) -> Vec<(&Pod, &pod::Container, Kill)> {
    let containers =
        pods.iter().flat_map(|pod| pod.containers.iter().map(move |container| (&**pod, container)));
    let mut kills: Vec<_> = containers
        .filter_map(|(pod, container)| {
            let at = container.last_oom.as_ref()?.finished;
            let had = container.current().requests.memory.unwrap_or_default();
            Some((pod, container, Kill { at, had, original_limit: container.original().limits.memory }))
        })
        .collect();
    kills.sort_by_key(|(.., kill)| (kill.at, std::cmp::Reverse(kill.had)));
    kills
}
