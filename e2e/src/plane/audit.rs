//! What each service account asked of the API server, from its audit log.

use std::{fs, path::Path};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Object;

const LOG: &str = "audit.log";

/// One request. A watch appears when it starts, anything else when it has been answered.
#[derive(Clone, Debug, PartialEq)]
pub struct ApiRequest {
    /// The service account's name.
    pub account: String,
    /// As in RBAC: `get`, `list`, `watch`, `create`, `patch` and so on.
    pub verb: String,
    /// Such as `pods` or `pods/eviction`; empty for discovery.
    pub resource: String,
    pub name: String,
    pub uri: String,
    pub code: u16,
    pub received: Timestamp,
}

impl ApiRequest {
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
    }

    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.code)
    }
}

pub(super) fn flags(folder: &Path) -> [String; 3] {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
        "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
    });
    fs::write(folder.join("audit.json"), policy.to_string()).unwrap();
    [
        "--audit-policy-file=audit.json".into(),
        format!("--audit-log-path={LOG}"),
        "--audit-log-maxsize=10000".into(),
    ]
}

pub(super) fn read(folder: &Path, account: &str) -> Vec<ApiRequest> {
    let user = format!("\"username\":\"system:serviceaccount:{account}");
    let log = fs::read_to_string(folder.join(LOG)).expect("this plane keeps no audit log");
    // The last line may be half written.
    let entries = log.lines().filter(|line| line.contains(&user)).flat_map(serde_json::from_str::<Value>);
    entries
        .filter(|entry| entry["verb"] != "watch" || entry["stage"] == "ResponseStarted")
        .map(request)
        .collect()
}

fn request(entry: Value) -> ApiRequest {
    let resource = format!("{}/{}", entry.text("/objectRef/resource"), entry.text("/objectRef/subresource"));
    ApiRequest {
        account: entry.text("/user/username").rsplit(':').next().unwrap().into(),
        verb: entry.text("/verb").into(),
        resource: resource.trim_end_matches('/').into(),
        name: entry.text("/objectRef/name").into(),
        uri: entry.text("/requestURI").into(),
        code: entry["responseStatus"]["code"].as_u64().unwrap_or(0) as u16,
        received: entry.text("/requestReceivedTimestamp").parse().unwrap(),
    }
}
