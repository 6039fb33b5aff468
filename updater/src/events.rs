//! Events: one for each action, and one that is kept current for each reason to hold back.

use kube::{
    Client,
    core::params::{Patch, PatchParams, PostParams},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::Instant;
use vpa_api::{
    Vpa,
    request::{ApiError, Call, send},
    served::{GROUP, collection},
};
use vpa_model::{pod::Pod, update::Notice};
use vpa_service::clock;

/// The API server drops an event an hour after its last write.
const REFRESH: Duration = Duration::from_secs(50 * 60);
/// Routine messages drift with the target, which is not worth a write each time.
const ROUTINE_REWRITE: Duration = Duration::from_secs(10 * 60);
/// The limit of `events.k8s.io`, through which the same events are read.
const MAX_MESSAGE: usize = 1024;

pub struct Events<'a> {
    pub client: &'a Client,
    pub vpa: &'a Vpa,
}

/// A notice as it stands in the cluster.
pub struct Shown {
    notice: Notice,
    written: Instant,
    count: u32,
}

/// Whether [`Events::show`] would write anything.
pub fn is_outdated(shown: &[Shown], notices: &[Notice]) -> bool {
    shown.len() != notices.len() || notices.iter().any(|notice| is_due(shown, notice))
}

fn is_due(shown: &[Shown], notice: &Notice) -> bool {
    shown.iter().find(|shown| shown.notice.reason == notice.reason).is_none_or(|shown| {
        let age = shown.written.elapsed();
        age > REFRESH || (shown.notice != *notice && (notice.warning || age > ROUTINE_REWRITE))
    })
}

impl Events<'_> {
    pub async fn on_pod(&self, pod: &Pod, reason: &str, message: &str) {
        let object = json!({"apiVersion": "v1", "kind": "Pod", "namespace": self.vpa.namespace, "name": pod.name, "uid": pod.uid});
        self.report(
            self.create(json!({"generateName": prefix(&pod.name)}), object, reason, body(message, false, 1))
                .await,
        );
    }

    pub async fn on_vpa(&self, reason: &str, message: &str) {
        let metadata = json!({"generateName": prefix(&self.vpa.name)});
        self.report(self.create(metadata, self.vpa_reference(), reason, body(message, false, 1)).await);
    }

    /// Brings the VPA's standing events in line with `notices`.
    pub async fn show(&self, shown: &mut Vec<Shown>, notices: Vec<Notice>) -> Result<(), ApiError> {
        let is_over = |shown: &Shown| notices.iter().all(|notice| notice.reason != shown.notice.reason);
        while let Some((index, over)) = shown.iter().enumerate().find(|(_, shown)| is_over(shown)) {
            let message = format!("No longer applies: {}", over.notice.message);
            match self.patch(over.notice.reason, body(&message, false, over.count)).await {
                Err(error) if !error.is_not_found() => return Err(error),
                _ => shown.swap_remove(index),
            };
        }
        for notice in notices {
            if is_due(shown, &notice) {
                let index = shown.iter().position(|shown| shown.notice.reason == notice.reason);
                let count = index.and_then(|index| shown.get(index)).map_or(1, |shown| shown.count + 1);
                self.upsert(&notice, count).await?;
                shown.retain(|shown| shown.notice.reason != notice.reason);
                shown.push(Shown { notice, written: Instant::now(), count });
            }
        }
        Ok(())
    }

    async fn upsert(&self, notice: &Notice, count: u32) -> Result<(), ApiError> {
        let message = match notice.pods {
            ..2 => notice.message.clone(),
            pods => format!("{} ({pods} pods)", notice.message),
        };
        let body = body(&message, notice.warning, count);
        let metadata = json!({"name": self.standing_name(notice.reason)});
        let create = || self.create(metadata.clone(), self.vpa_reference(), notice.reason, body.clone());
        let patch = || self.patch(notice.reason, body.clone());
        match if count == 1 { create().await } else { patch().await } {
            Err(error) if error.code() == Some(409) => patch().await,
            Err(error) if error.is_not_found() => create().await,
            result => result,
        }
    }

    /// The same after a restart, so that no second event appears.
    fn standing_name(&self, reason: &str) -> String {
        let uid = self.vpa.uid.get(..8).unwrap_or_default();
        format!("{}{uid}-{}", prefix(&self.vpa.name), reason.to_ascii_lowercase())
    }

    fn vpa_reference(&self) -> Value {
        let Vpa { namespace, name, uid, .. } = self.vpa;
        json!({"apiVersion": format!("{GROUP}/v1"), "kind": "VerticalPodAutoscaler", "namespace": namespace, "name": name, "uid": uid})
    }

    fn api(&self) -> kube::core::Request {
        collection("v1", "events", Some(&self.vpa.namespace))
    }

    async fn create(
        &self,
        metadata: Value,
        object: Value,
        reason: &str,
        mut event: Value,
    ) -> Result<(), ApiError> {
        json_patch::merge(
            &mut event,
            &json!({
                "metadata": metadata,
                "involvedObject": object,
                "reason": reason,
                "source": {"component": "vpa-updater"},
                "firstTimestamp": now(),
            }),
        );
        let request = self.api().create(&PostParams::default(), event.to_string().into());
        send(self.client, Call { verb: "create", resource: "events" }, request).await.map(|IgnoredAny| ())
    }

    async fn patch(&self, reason: &str, body: Value) -> Result<(), ApiError> {
        let request =
            self.api().patch(&self.standing_name(reason), &PatchParams::default(), &Patch::Merge(body));
        send(self.client, Call { verb: "patch", resource: "events" }, request).await.map(|IgnoredAny| ())
    }

    fn report(&self, result: Result<(), ApiError>) {
        if let Err(error) = result {
            tracing::warn!("No event for VPA {}/{}: {error}", self.vpa.namespace, self.vpa.name);
        }
    }
}

fn body(message: &str, warning: bool, count: u32) -> Value {
    json!({
        "type": if warning { "Warning" } else { "Normal" },
        "message": message.get(..message.floor_char_boundary(MAX_MESSAGE)),
        "count": count,
        "lastTimestamp": now(),
    })
}

/// Short enough to leave room for a suffix, and still a valid name.
fn prefix(name: &str) -> String {
    format!("{}-", name.get(..name.len().min(50)).unwrap_or_default().trim_end_matches(['.', '-']))
}

fn now() -> String {
    format!("{:.0}", clock::now())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_reason() {
        let sources = [
            include_str!("../../vpa-model/src/update/hold.rs"),
            include_str!("../../vpa-model/src/sizing/cap.rs"),
            include_str!("../../vpa-cluster/src/query.rs"),
        ];
        let is_reason =
            |text: &&str| text.starts_with(char::is_uppercase) && text.chars().all(char::is_alphabetic);
        let reasons: Vec<_> = sources.iter().flat_map(|source| source.split('"')).filter(is_reason).collect();
        assert!(reasons.len() > 40, "{reasons:?}");
        let manual = include_str!("../../docs/reasons.md");
        let is_listed = |reason: &&str| manual.contains(&format!("\n| `{reason}` |"));
        let missing =
            reasons.into_iter().filter(|reason| *reason != "RecommendationProvided" && !is_listed(reason));
        assert_eq!(missing.collect::<Vec<_>>(), [""; 0]);
    }
}
