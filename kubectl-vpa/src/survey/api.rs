//! Single reads. Lists that may be long go through `vpa_cluster::watch::Source`.

use kube::{
    Client,
    core::params::{GetParams, ListParams},
};
use serde::{Deserialize, de::DeserializeOwned};
use vpa_api::{
    request::{ApiError, Call, send},
    served::collection,
};

/// An `apiVersion` and a plural.
#[derive(Clone, Copy)]
pub struct Collection<'a>(pub &'a str, pub &'a str);

#[derive(Deserialize)]
struct List<T> {
    items: Option<Vec<T>>,
}

impl Collection<'_> {
    pub async fn list<T: DeserializeOwned>(
        self,
        client: &Client,
        namespace: Option<&str>,
        params: ListParams,
    ) -> Result<Vec<T>, ApiError> {
        let request = collection(self.0, self.1, namespace).list(&params);
        let list: List<T> = send(client, Call { verb: "list", resource: self.1 }, request).await?;
        Ok(list.items.unwrap_or_default())
    }

    /// The keys of the objects that have these labels.
    pub async fn keys(
        self,
        client: &Client,
        namespace: Option<&str>,
        labels: &str,
    ) -> Result<Vec<vpa_cluster::watch::Key>, ApiError> {
        #[derive(Deserialize)]
        struct Object {
            metadata: vpa_cluster::watch::Key,
        }
        let params = ListParams::default().labels(labels);
        let request = collection(self.0, self.1, namespace).list_metadata(&params);
        let list: List<Object> = send(client, Call { verb: "list", resource: self.1 }, request).await?;
        Ok(list.items.into_iter().flatten().map(|object| object.metadata).collect())
    }

    pub async fn get<T: DeserializeOwned>(
        self,
        client: &Client,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<T, ApiError> {
        let request = collection(self.0, self.1, namespace).get(name, &GetParams::default());
        send(client, Call { verb: "get", resource: self.1 }, request).await
    }
}

/// Why a read failed, in few words.
pub fn cause(error: &ApiError) -> String {
    if error.is_not_permitted() {
        format!("no permission to {} {}", error.verb, error.resource)
    } else {
        error.to_string()
    }
}
