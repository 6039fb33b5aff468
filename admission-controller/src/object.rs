//! One named object that several replicas read and write.

use std::marker::PhantomData;

use kube::api::{GetParams, Patch, PatchParams, PostParams};
use kube::core::Request;
use kube::{Client, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use vpa_api::request::{ApiError, Built, Call, send};

const ATTEMPTS: usize = 3;

pub struct Object<K> {
    pub name: String,
    client: Client,
    collection: Request,
    /// As errors name it.
    resource: String,
    kind: PhantomData<K>,
}

impl<K: Resource<DynamicType = ()> + Serialize + DeserializeOwned> Object<K> {
    pub fn new(client: Client, namespace: Option<&str>, name: String) -> Self {
        let collection = Request::new(K::url_path(&(), namespace));
        Self { resource: format!("{} {name}", K::plural(&())), name, client, collection, kind: PhantomData }
    }

    pub async fn get(&self) -> Result<K, ApiError> {
        self.send("get", self.collection.get(&self.name, &GetParams::default())).await
    }

    pub async fn find(&self) -> Result<Option<K>, ApiError> {
        self.get().await.map(Some).or_else(|error| if error.is_not_found() { Ok(None) } else { Err(error) })
    }

    pub async fn create(&self, object: &impl Serialize) -> anyhow::Result<K> {
        let request = self.collection.create(&PostParams::default(), serde_json::to_vec(object)?);
        Ok(self.send("create", request).await?)
    }

    pub async fn update(&self, object: &K) -> anyhow::Result<K> {
        let request =
            self.collection.replace(&self.name, &PostParams::default(), serde_json::to_vec(object)?);
        Ok(self.send("update", request).await?)
    }

    pub async fn merge(&self, patch: Value) -> Result<K, ApiError> {
        let request = self.collection.patch(&self.name, &PatchParams::default(), &Patch::Strategic(patch));
        self.send("patch", request).await
    }

    async fn send(&self, verb: &'static str, request: Built) -> Result<K, ApiError> {
        send(&self.client, Call { verb, resource: &self.resource }, request).await
    }
}

/// Whether another replica wrote between our read and our write.
pub fn lost_race(error: &anyhow::Error) -> bool {
    error.downcast_ref::<ApiError>().is_some_and(|error| error.code() == Some(409))
}

/// Reads, decides and writes again after a lost race.
pub async fn retry_lost_race<T>(attempt: impl AsyncFn() -> anyhow::Result<T>) -> anyhow::Result<T> {
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if lost_race(&error) => {}
            outcome => return outcome,
        }
    }
    attempt().await
}
