//! Evictions by a kubelet short of memory, which count as OOM kills. Only an Event tells the usage.

use crate::recommender::Recommender;
use jiff::Timestamp;
use serde::Deserialize;
use std::time::Duration;
use tokio::sync::mpsc;
use vpa_cluster::watch::{Event, Key, Source, Wire, is_expired};
use vpa_model::{Name, amount::Bytes, oom::Kill};

const RETRY: Duration = Duration::from_secs(2);
const RETRY_WITHOUT_PERMISSION: Duration = Duration::from_secs(300);

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Eviction {
    metadata: Metadata,
    involved_object: Involved,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: Name,
    name: Name,
    resource_version: Name,
    creation_timestamp: Timestamp,
    annotations: Offenders,
}

/// Lists split by commas.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Offenders {
    offending_containers: String,
    offending_containers_usage: String,
    starved_resource: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Involved {
    name: Name,
}

impl Wire for Eviction {
    fn key(&self) -> Key {
        Key { namespace: self.metadata.namespace.clone(), name: self.metadata.name.clone() }
    }

    fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }
}

impl Offenders {
    /// The kubelet names the resource once, however many containers it lists.
    fn memory_usage(&self) -> impl Iterator<Item = (Name, Bytes)> {
        let usage = self.offending_containers.split(',').zip(self.offending_containers_usage.split(','));
        let starved = usage.zip(self.starved_resource.split(',').cycle()).filter(|(_, of)| *of == "memory");
        starved.filter_map(|((name, usage), _)| Some((name.into(), usage.parse().ok()?)))
    }
}

impl Recommender {
    pub async fn follow_evictions(&self) {
        let (sender, mut evictions) = mpsc::channel(1024);
        let count = async {
            while let Some(eviction) = evictions.recv().await {
                self.count_eviction(eviction).await;
            }
        };
        tokio::join!(self.watch_evictions(sender), count);
    }

    async fn watch_evictions(&self, sender: mpsc::Sender<Eviction>) {
        let source = Source {
            api_version: "v1".into(),
            plural: "events",
            namespace: self.service.scope().namespace().map(Name::from),
            field_selector: Some("reason=Evicted,involvedObject.kind=Pod"),
        };
        let sink = |event: Event<Eviction>| match event {
            Event::Applied(eviction) if eviction.metadata.annotations.memory_usage().next().is_some() => {
                // A thousand waiting means that the same workloads are being evicted over and over.
                let _ = sender.try_send(eviction);
            }
            _ => {}
        };
        let (client, mut version, mut failing) = (self.service.client(), Name::default(), false);
        loop {
            let outcome = if version.is_empty() {
                source.list(&client, sink).await.map(|listed| version = listed)
            } else {
                source.watch(&client, &mut version, || {}, sink).await
            };
            let Err(error) = outcome else {
                failing = false;
                tokio::time::sleep(RETRY / 20).await;
                continue;
            };
            if is_expired(&error) {
                version = Name::default();
            } else if !std::mem::replace(&mut failing, true) {
                tracing::warn!("Evictions for lack of memory go unnoticed for now: {error}");
            }
            tokio::time::sleep(if error.is_not_permitted() { RETRY_WITHOUT_PERMISSION } else { RETRY }).await;
        }
    }

    async fn count_eviction(&self, Eviction { metadata, involved_object }: Eviction) {
        // The Event's own namespace, since that is the one its author had rights in.
        let Some(pod) = self.cluster.read().pod(&metadata.namespace, &involved_object.name).cloned() else {
            return;
        };
        self.for_each("write the status", self.entries_over(&metadata.namespace, &pod), async |tracked| {
            for (name, had) in metadata.annotations.memory_usage() {
                let original_limit =
                    pod.container(&name).and_then(|container| container.original().limits.memory);
                let kill = Kill { at: metadata.creation_timestamp, had, original_limit };
                if tracked.add_kill(&pod, &name, kill, self.context()) {
                    self.telemetry.note_kill(&tracked.vpa, &pod, &name, kill);
                }
            }
            self.observe(tracked);
            self.publish(tracked).await
        })
        .await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starved_of(resources: &str) -> Vec<(Name, Bytes)> {
        let offenders = Offenders {
            offending_containers: "app,proxy".into(),
            offending_containers_usage: "2Ki,3Ki".into(),
            starved_resource: resources.into(),
        };
        offenders.memory_usage().collect()
    }

    #[test]
    fn one_starved_resource_applies_to_every_container() {
        assert_eq!(starved_of("memory"), [("app".into(), Bytes(2048)), ("proxy".into(), Bytes(3072))]);
        assert_eq!(starved_of("ephemeral-storage,memory"), [("proxy".into(), Bytes(3072))]);
        assert_eq!(starved_of(""), []);
    }
}
