//! The `admission.k8s.io/v1` protocol. Objects stay unparsed until we know that we want them.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use json_patch::PatchOperation;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub struct Review<'a> {
    #[serde(borrow)]
    pub request: Option<Request<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request<'a> {
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow)]
    resource: GroupResource<'a>,
    #[serde(borrow)]
    sub_resource: Cow<'a, str>,
    #[serde(borrow)]
    operation: Cow<'a, str>,
    #[serde(borrow)]
    pub namespace: Cow<'a, str>,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    pub old_object: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupResource<'a> {
    #[serde(borrow)]
    group: Cow<'a, str>,
    #[serde(borrow)]
    resource: Cow<'a, str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Pod,
    Vpa,
    Other,
}

impl<'a> Request<'a> {
    /// A configuration with wider rules than ours may send anything. Patching the resources of an
    /// existing pod would get its update refused.
    pub fn subject(&self) -> Subject {
        match (&*self.resource.group, &*self.resource.resource, &*self.sub_resource, &*self.operation) {
            (_, _, _, "DELETE" | "CONNECT") | ("", "pods", _, "UPDATE") => Subject::Other,
            ("", "pods", "", _) => Subject::Pod,
            ("autoscaling.k8s.io", "verticalpodautoscalers", "", _) => Subject::Vpa,
            _ => Subject::Other,
        }
    }

    pub fn object(&self) -> &'a str {
        self.object.map_or("null", RawValue::get)
    }
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Allow {
        patch: Vec<PatchOperation>,
        warnings: Vec<String>,
    },
    Deny(Box<Status>),
    /// We could not do our part. That is no reason to stop the object, so it is allowed as it is.
    Failed(String),
}

impl Verdict {
    pub const UNCHANGED: Self = Self::Allow { patch: Vec::new(), warnings: Vec::new() };

    /// The AdmissionReview that answers the request `uid`.
    pub fn to_json(&self, uid: &str) -> serde_json::Result<Vec<u8>> {
        let mut response = Response { uid, allowed: true, ..Default::default() };
        match self {
            Self::Allow { patch, warnings } => {
                response.warnings = warnings;
                if !patch.is_empty() {
                    response.patch_type = Some("JSONPatch");
                    response.patch = Some(STANDARD.encode(serde_json::to_vec(patch)?));
                }
            }
            Self::Deny(status) => (response.allowed, response.status) = (false, Some(Status::clone(status))),
            Self::Failed(cause) => {
                response.status = Some(Status { message: Some(cause.clone()), ..Default::default() });
            }
        }
        serde_json::to_vec(&Answer { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
}
