//! When checkpoints are read, written and deleted.

mod load;
mod save;
mod sweep;

pub use save::Saving;

use crate::{flags::Storage, recommender::Recommender};
use vpa_api::{
    checkpoint::{Slot, Store, Stored},
    request::ApiError,
    served::Endpoint,
};
use vpa_cluster::watch::{Event, Source};
use vpa_model::Name;

impl Recommender {
    /// Nothing if checkpoints are not in use, or their CRD is missing.
    fn checkpoint_endpoint(&self) -> Option<Endpoint> {
        self.cluster.served().checkpoints.filter(|_| self.flags.storage == Storage::Checkpoint)
    }

    /// A page at a time. With no namespace, all that are served.
    async fn list_checkpoints(
        &self,
        endpoint: Endpoint,
        namespace: Option<Name>,
        mut sink: impl FnMut(Stored),
    ) -> Result<(), ApiError> {
        let scope = self.service.scope();
        let namespace = namespace.or(scope.namespace().map(Name::from));
        let source = Source::of(endpoint, namespace);
        let client = self.service.client();
        let listed = source.list(&client, |event: Event<Stored>| match event {
            Event::Applied(stored) if scope.contains(&stored.metadata.namespace) => sink(stored),
            _ => {}
        });
        listed.await.map(drop)
    }

    pub async fn delete_checkpoint(&self, namespace: &str, slot: Option<&Slot>) -> Result<(), ApiError> {
        let Some((endpoint, slot)) = self.checkpoint_endpoint().zip(slot) else { return Ok(()) };
        Store { client: &self.service.client(), endpoint, namespace }.delete(slot).await?;
        tracing::info!("Deleted checkpoint {namespace}/{}", slot.name);
        Ok(())
    }
}
