//! Validates and defaults a VPA that is being created or updated.

use std::collections::HashSet;

use json_patch::PatchOperation;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Status, StatusCause, StatusDetails};
use serde_json::json;
use vpa_api::rules::{self, Fault, Finding, Severity};
use vpa_api::wire::VerticalPodAutoscaler;
use vpa_model::features::Features;
use vpa_model::policy::UpdateMode;

use crate::patch::add;
use crate::review::{Request, Verdict};

/// More would not be read, and would make the answer many times larger than the review.
const MOST_FINDINGS: usize = 100;

pub fn review(request: &Request, mut features: Features) -> Verdict {
    let vpa: VerticalPodAutoscaler = match serde_json::from_str(request.object()) {
        Ok(vpa) => vpa,
        Err(error) => return deny(&request.name, vec![unreadable(&error)]),
    };

    // An object stored while the webhook was down, or under other gates, must stay updatable: its
    // finalizers and, on older CRDs, its status come through here too.
    let old = request.old_object.and_then(|old| serde_json::from_str(old.get()).ok());
    let read_old = |features: &Features| old.as_ref().map(|old| rules::read(old, features).1);
    for finding in read_old(&features).unwrap_or_default() {
        if let Severity::Gated(gate) = finding.severity {
            *gate.switch(&mut features) = true;
        }
    }
    let stored: HashSet<_> = read_old(&features).into_iter().flatten().collect();

    let (_, findings) = rules::read(&vpa, &features);
    let (tolerated, refused): (Vec<_>, Vec<_>) = (findings.into_iter())
        .partition(|finding| finding.severity == Severity::Advice || stored.contains(finding));
    if !refused.is_empty() {
        return deny(vpa.metadata.name.as_deref().unwrap_or(&request.name), refused);
    }
    Verdict::Allow {
        patch: default_mode(&vpa).into_iter().collect(),
        warnings: tolerated.iter().take(MOST_FINDINGS).map(Finding::to_string).collect(),
    }
}

fn default_mode(vpa: &VerticalPodAutoscaler) -> Option<PatchOperation> {
    // There may be no spec to patch. The schema refuses such an object next, in clearer words.
    vpa.spec.target_ref.as_ref()?;
    let mode = UpdateMode::default().name();
    match &vpa.spec.update_policy {
        None => Some(add(&["spec", "updatePolicy"], json!({"updateMode": mode}))),
        Some(policy) => {
            policy.update_mode.is_none().then(|| add(&["spec", "updatePolicy", "updateMode"], json!(mode)))
        }
    }
}

fn unreadable(error: &serde_json::Error) -> Finding {
    let detail = format!("cannot be read: {:.200}", error.to_string());
    Finding { field: "spec".into(), fault: Fault::Invalid, detail, severity: Severity::Invalid }
}

fn deny(name: &str, mut findings: Vec<Finding>) -> Verdict {
    findings.truncate(MOST_FINDINGS);
    let (kind, group) = ("VerticalPodAutoscaler", "autoscaling.k8s.io");
    let summary = findings.iter().map(Finding::to_string).collect::<Vec<_>>().join("; ");
    let causes = findings.into_iter().map(|finding| StatusCause {
        reason: Some(finding.fault.reason().into()),
        field: Some(finding.field),
        message: Some(finding.detail),
    });
    Verdict::Deny(Box::new(Status {
        status: Some("Failure".into()),
        code: Some(422),
        reason: Some("Invalid".into()),
        message: Some(format!("{kind}.{group} {name:?} is invalid: {summary}")),
        details: Some(StatusDetails {
            name: Some(name.into()),
            group: Some(group.into()),
            kind: Some(kind.into()),
            causes: Some(causes.collect()),
            ..Default::default()
        }),
        ..Default::default()
    }))
}
