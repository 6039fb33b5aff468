//! The loop that keeps one collection's records current.

use crate::{
    Apis,
    cluster::Shared,
    feeds::{Feed, Health},
    watch::{Event, Key, Source, Wire, is_expired},
};
use backon::{BackoffBuilder, ExponentialBuilder};
use std::{sync::Arc, time::Duration};
use vpa_api::request::ApiError;
use vpa_model::Name;

type Store<W> = Box<dyn Fn(&Shared, Key, Option<W>) + Send + Sync>;

pub struct Follower<W> {
    pub feed: Feed,
    pub shared: Arc<Shared>,
    pub store: Store<W>,
}

impl<W: Wire> Follower<W> {
    fn source(&self, apis: Option<Apis>) -> Option<Source> {
        self.feed.source(&apis?, self.shared.scope.namespace())
    }

    fn apply(&self, event: Event<W>) -> Key {
        let (key, wire) = match event {
            Event::Applied(wire) => (wire.key(), Some(wire)),
            Event::Deleted(key) => (key, None),
        };
        if key.namespace.is_empty() || self.shared.scope.contains(&key.namespace) {
            (self.store)(&self.shared, key.clone(), wire);
        }
        key
    }

    /// Records are replaced one by one, so that memory does not double and readers see no gap.
    async fn list(&self, source: &Source) -> Result<Name, ApiError> {
        let mut unseen = self.feed.keys(&self.shared.state.read());
        let version = source.list(&self.shared.client, |event| _ = unseen.remove(&self.apply(event))).await?;
        unseen.into_iter().for_each(|key| drop(self.apply(Event::Deleted(key))));
        Ok(version)
    }

    pub async fn list_once(&self) -> Result<(), ApiError> {
        let apis = *self.shared.apis.borrow();
        match self.source(apis) {
            Some(source) => self.list(&source).await.map(drop),
            None => Ok(()),
        }
    }

    /// Starts over whenever the collection is served in another way.
    pub async fn follow(&self) -> Result<(), ApiError> {
        let mut apis = self.shared.apis.subscribe();
        let shape = |apis: Option<Apis>| {
            (self.source(apis), apis.and_then(|apis| apis.served.vpas).filter(|_| self.feed == Feed::Vpas))
        };
        loop {
            let current = shape(*apis.borrow_and_update());
            let keep_up = async {
                match &current.0 {
                    Some(source) => self.keep_up(source).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                () = keep_up => {}
                _ = async { apis.wait_for(|apis| shape(*apis) != current).await.map(drop) } => {}
            }
            self.shared.mark_stale(&self.feed);
        }
    }

    async fn keep_up(&self, source: &Source) {
        let shared = &self.shared;
        let longest = Duration::from_secs(if self.feed.optional().is_some() { 20 } else { 5 });
        let retries = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(longest)
            .with_jitter()
            .without_max_times();
        let mut delays = retries.build();
        let (mut version, mut complaint) = (None, None);
        loop {
            let began = tokio::time::Instant::now();
            let result = async {
                let version = match &mut version {
                    Some(version) => version,
                    unknown => unknown.insert(self.list(source).await?),
                };
                let connected = || {
                    shared.set_health(&self.feed, Health::Live);
                    if complaint.take().is_some() {
                        tracing::info!("Watching {} again", source.plural);
                    }
                };
                tokio::select! {
                    ended = source.watch(&shared.client, version, connected, |event| drop(self.apply(event))) => ended,
                    () = shared.reconnect.notified() => Ok(()),
                }
            };
            let result = result.await;
            if began.elapsed() > longest {
                delays = retries.build();
            }
            if let Err(error) = result {
                if is_expired(&error) || error.is_not_permitted() || error.is_not_found() {
                    version = None;
                }
                self.handle(&error, &mut complaint);
            }
            tokio::time::sleep(delays.next().unwrap_or(longest)).await;
        }
    }

    /// Says each problem once.
    fn handle(&self, error: &ApiError, complaint: &mut Option<String>) {
        let message = match self.feed.optional().filter(|_| error.is_not_permitted()) {
            Some(loss) => {
                let keys = self.feed.keys(&self.shared.state.read());
                keys.into_iter().for_each(|key| drop(self.apply(Event::Deleted(key))));
                self.shared.set_health(&self.feed, Health::Off);
                format!("No permission to list and watch {}, so {loss}", error.resource)
            }
            None => {
                self.shared.mark_stale(&self.feed);
                format!("Retrying: {error}")
            }
        };
        if !is_expired(error) && complaint.as_ref() != Some(&message) {
            tracing::warn!("{message}");
            *complaint = Some(message);
        }
    }
}
