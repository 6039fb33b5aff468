//! What cannot wait for the next pass: an OOM kill, and a VPA that moves to another recommender.

use crate::recommender::Recommender;
use tokio::sync::broadcast::error::RecvError;
use vpa_cluster::Change;

impl Recommender {
    pub async fn follow_changes(&self) {
        let mut changes = self.cluster.changes();
        loop {
            match changes.recv().await {
                Ok(Change::Pod { namespace, pod }) => {
                    self.for_each("write the status", self.entries_over(&namespace, &pod), async |tracked| {
                        if !self.add_kills(tracked, std::slice::from_ref(&pod)) {
                            return Ok(());
                        }
                        self.observe(tracked);
                        self.publish(tracked).await
                    })
                    .await;
                }
                Ok(Change::Vpa(key)) => {
                    let has_left = self
                        .cluster
                        .read()
                        .vpa(&key.namespace, &key.name)
                        .is_some_and(|vpa| !self.flags.serves(vpa));
                    // The next recommender reads the checkpoints at its next pass.
                    let entries = self.entry(&key).filter(|_| has_left).into_iter().collect();
                    self.for_each("save a checkpoint", entries, async |t| self.save_unsaved(t).await).await;
                }
                // The next pass sees whatever was missed.
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return,
            }
        }
    }
}
