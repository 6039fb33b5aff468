//! From a VPA's histories to its status.

use crate::{
    conditions::conditions,
    plugins,
    recommender::Recommender,
    tracked::{Context, Past, Presence, Tracked},
};
use vpa_api::{request::ApiError, status::Status};
use vpa_cluster::watch::Key;
use vpa_model::{
    amount::Resource,
    estimate::{Shares, Subject},
    estimator::{Choice, Estimator, Setting, choose},
    policy::Policy,
    recommendation::{ContainerRecommendation, Recommendation},
    tuning::Tuning,
};

impl Recommender {
    /// Writes the status if it has changed in a way that matters.
    pub async fn publish(&self, tracked: &mut Tracked) -> Result<(), ApiError> {
        // Saved first: were a kill forgotten after the pod has been resized for it, it would count twice.
        if let Err(error) = self.save_pressing(tracked).await {
            tracing::error!(vpa = %Key::of(&tracked.vpa), "Failed to save a checkpoint: {error}");
        }
        let may_write = tracked.past != Past::Unread && self.cluster.is_fresh() && self.refresh(tracked);
        let Some(endpoint) = self.cluster.served().vpas.filter(|_| may_write) else { return Ok(()) };

        let context = self.context();
        let subjects = subjects(tracked, context);
        let choice = self.choice(tracked);
        let mut recommendation = recommend(tracked, &choice.estimator, &subjects);
        if tracked.inherited.is_some() && tracked.is_provisional() {
            hold_up(&mut recommendation, &tracked.vpa.recommendation, &tracked.vpa.policy);
        }
        let conditions = conditions(tracked, &choice, &subjects, &recommendation, context.now);
        let status = Status { recommendation, conditions };
        if !status.is_news(&tracked.vpa, endpoint) {
            return Ok(());
        }
        match status.write(&self.service.client(), endpoint, &tracked.vpa).await {
            // The VPA or its /status has just been removed; the next pass will know which.
            Err(error) if error.is_not_found() => Ok(()),
            written => written.inspect(|()| self.telemetry.note_status(tracked, &status, context.now)),
        }
    }

    pub fn choice(&self, tracked: &Tracked) -> Choice {
        let setting = Setting {
            flag: self.flags.estimators.estimator.as_ref(),
            features: self.service.features(),
            serves_resize: self.cluster.apis().serves_resize(),
            restarts: tracked.restarts,
        };
        choose(&tracked.vpa.policy, setting)
    }
}

/// The containers that belong in the status, measured or not.
pub fn subjects<'a>(tracked: &'a Tracked, context: Context<'a>) -> Vec<Subject<'a>> {
    let present = tracked.containers.iter().filter(|container| container.presence == Presence::Present);
    let present = present.map(|c| (&c.history, Tuning::new(context.settings, &tracked.vpa.policy, &c.name)));
    let mut shares = Shares::default();
    present.clone().for_each(|(history, tuning)| shares.count(history, &tuning));
    present.map(|(history, tuning)| Subject { history, tuning, shares, now: context.now }).collect()
}

fn recommend(tracked: &Tracked, estimator: &Estimator, subjects: &[Subject]) -> Recommendation {
    let recommend = |subject: &Subject| match estimator {
        Estimator::Classic => subject.classic(),
        Estimator::Adaptive => subject.adaptive(),
        Estimator::Plugin(_) => plugins::recommend(tracked, subject),
    };
    Recommendation { containers: subjects.iter().filter_map(recommend).collect() }
}

/// Keeps a few minutes of samples from lowering what was worked out from a history that we lack.
fn hold_up(new: &mut Recommendation, old: &Recommendation, policy: &Policy) {
    for old in old.containers.iter().filter(|old| !policy.container(&old.name).off) {
        let index = new.containers.binary_search_by(|new| new.name.cmp(&old.name)).unwrap_or_else(|index| {
            new.containers
                .insert(index, ContainerRecommendation { name: old.name.clone(), ..Default::default() });
            index
        });
        let new = &mut new.containers[index];
        let policy = policy.container(&old.name);
        for resource in Resource::ALL.into_iter().filter(|resource| policy.controls(*resource)) {
            let is_unsure = new.target.get(resource).is_none() || new.low_confidence.contains(resource);
            if is_unsure && new.target.get(resource) < old.target.get(resource) {
                let capped = |units: Option<_>| units.map(|units| policy.clamp(resource, units));
                new.target.set(resource, capped(old.target.get(resource)));
                new.lower_bound.set(resource, capped(old.lower_bound.get(resource)));
                new.upper_bound.set(resource, capped(old.upper_bound.get(resource)));
                new.uncapped_target.set(resource, old.uncapped_target.get(resource));
                if let Some(companions) = &mut new.adaptive {
                    companions.copy_from(old, resource);
                }
            }
        }
    }
}
