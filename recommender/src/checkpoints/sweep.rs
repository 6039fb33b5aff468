//! Deleting checkpoints that have outlived their VPA.

use crate::recommender::Recommender;
use tokio::time::Instant;
use vpa_api::request::ApiError;
use vpa_cluster::watch::Key;
use vpa_model::time::elapsed;
use vpa_service::clock;

impl Recommender {
    pub async fn sweep_orphans(&self) {
        if let Err(error) = self.delete_orphans().await {
            tracing::error!("Failed to delete the checkpoints of VPAs that are gone: {error}");
        }
    }

    /// A checkpoint is written once more when its VPA is deleted, so its age is the time since then.
    async fn delete_orphans(&self) -> Result<(), ApiError> {
        let Some(endpoint) = self.checkpoint_endpoint() else { return Ok(()) };
        let is_gone = |vpa: &Key| {
            self.entry(vpa).is_none() && self.cluster.read().vpa(&vpa.namespace, &vpa.name).is_none()
        };
        let (mut orphans, now) = (Vec::new(), clock::now());
        self.list_checkpoints(endpoint, None, |stored| {
            let vpa = Key::owning(&stored);
            if is_gone(&vpa) && elapsed(stored.updated(), now) >= self.flags.checkpoints_retention {
                orphans.push((vpa, stored.slot()));
            }
        })
        .await?;

        let deadline = Instant::now() + self.flags.checkpoints_timeout;
        for (vpa, slot) in orphans {
            if self.cluster.is_fresh() && is_gone(&vpa) {
                self.delete_checkpoint(&vpa.namespace, Some(&slot)).await?;
            }
            if Instant::now() > deadline {
                break;
            }
        }
        Ok(())
    }
}
