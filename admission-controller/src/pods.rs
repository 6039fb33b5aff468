//! Sizes a pod that is being created. A pod is never denied.

use std::time::Duration;

use anyhow::Context;
use tokio::time::timeout;
use vpa_cluster::{Cluster, WirePod};
use vpa_model::features::Features;
use vpa_model::sizing::{Purpose, Sizer, SizingSettings};

use crate::patch;
use crate::review::{Request, Verdict};

/// Upstream's manifests send us reviews from the moment we start. With the time that an owner may take
/// to look up, this stays under a webhook timeout of 5 s.
const LONGEST_WAIT_FOR_CACHES: Duration = Duration::from_secs(2);

pub struct Pods {
    pub cluster: Cluster,
    pub settings: SizingSettings,
    pub features: Features,
}

impl Pods {
    pub async fn review(&self, request: &Request<'_>) -> anyhow::Result<Verdict> {
        let pod = serde_json::from_str::<WirePod>(request.object()).context("it cannot be read")?.into_pod();
        let Some(owner) = &pod.owner else { return Ok(Verdict::UNCHANGED) };
        // Without the CRD the caches never fill, and there is no VPA to wait for.
        if !self.cluster.lacks_crd() {
            let synced = timeout(LONGEST_WAIT_FOR_CACHES, self.cluster.synced()).await;
            synced.ok().context("the caches are not filled")?;
        }
        let Some(vpa) = self.cluster.governing(&request.namespace, owner).await? else {
            return Ok(Verdict::UNCHANGED);
        };

        let constraints = self.cluster.read().constraints(&vpa);
        let sizer = Sizer {
            policy: &vpa.policy,
            recommendation: &vpa.recommendation,
            constraints: &constraints,
            settings: &self.settings,
            features: self.features,
        };
        let sizing = sizer.size(&pod, Purpose::Admit);
        tracing::debug!("Sized a pod of {}/{owner} by VPA {}: {sizing:?}", vpa.namespace, vpa.name);
        let shape = serde_json::from_str(request.object()).context("it cannot be read")?;
        let patch = patch::for_pod(&shape, &pod, &sizing, sizer.annotations(&pod, &sizing, &vpa.name));
        Ok(Verdict::Allow { patch, warnings: Vec::new() })
    }
}
