//! Usage history, as the checkpoints hold it.

use super::Survey;
use jiff::Timestamp;
use std::collections::{BTreeMap, HashMap};
use vpa_api::{Vpa, checkpoint::Stored, request::ApiError, served::Served};
use vpa_cluster::watch::{Event, Key, Source};
use vpa_model::{Name, history::History, tuning::Tuning, workload::Scope};
use vpa_service::Component;

/// By VPA, and not yet decoded: that takes the VPA's settings.
#[derive(Default)]
pub struct Checkpoints(HashMap<Key, Vec<Stored>>);

pub struct Saved {
    pub history: History,
    pub at: Timestamp,
    /// What could not be read, as clauses.
    pub damage: Vec<String>,
}

impl Checkpoints {
    /// None where their CRD is missing.
    pub async fn list(client: kube::Client, scope: Scope) -> Result<Self, ApiError> {
        let mut all = Self::default();
        let Some(endpoint) = Served::discover(&client).await?.checkpoints else { return Ok(all) };
        let source = Source::of(endpoint, scope.namespace().map(Name::from));
        let listed = source.list(&client, |event: Event<Stored>| {
            if let Event::Applied(stored) = event {
                all.0.entry(Key::owning(&stored)).or_default().push(stored);
            }
        });
        listed.await?;
        Ok(all)
    }

    /// By container. Of two for one container, the later has taken over.
    pub fn of(&self, survey: &Survey, vpa: &Vpa) -> BTreeMap<Name, Saved> {
        let settings = &survey.install.in_force(Component::Recommender, Some(vpa)).settings.recommender;
        let stored = self.0.get(&Key::of(vpa)).into_iter().flatten();
        let decode = |stored: &Stored| {
            let container = &stored.spec.container_name;
            let loaded = stored.load(&Tuning::new(settings, &vpa.policy, container), survey.now);
            (
                container.clone(),
                Saved { history: loaded.history, at: stored.updated(), damage: loaded.damage },
            )
        };
        let mut all: Vec<_> = stored.map(decode).filter(|(_, saved)| !saved.history.is_empty()).collect();
        all.sort_by_key(|(_, saved)| saved.at);
        all.into_iter().collect()
    }
}

impl Survey {
    /// [`Self::of_vpas`], with the checkpoints listed meanwhile.
    pub async fn with_checkpoints(
        connection: crate::connection::Connection,
        selection: &crate::connection::Selection,
    ) -> anyhow::Result<(Self, Checkpoints)> {
        let listing = tokio::spawn(Checkpoints::list(connection.client.clone(), connection.scope(selection)));
        let mut survey = Self::of_vpas(connection, selection).await?;
        let checkpoints = listing.await?.map_err(|error| survey.failures.push(error)).unwrap_or_default();
        Ok((survey, checkpoints))
    }
}
