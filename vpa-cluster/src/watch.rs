//! Paged lists and watches in which each object is decoded on its own.
//!
//! kube's watcher fails a whole page for one bad object, logs that page, and does not tell when
//! it has reconnected, which the daemons must know before they trust their caches.

use http_body_util::BodyExt;
use kube::{
    Client,
    core::{
        Status,
        params::{ListParams, WatchParams},
    },
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use std::time::Duration;
use vpa_api::{
    Vpa,
    checkpoint::Stored,
    items::Items,
    request::{self, ApiError, Call, Failure},
    served::Endpoint,
};
use vpa_model::Name;

const PAGE_SIZE: u32 = 250;
/// The server sends a bookmark about once a minute, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(150);
const WATCH_SECONDS: u32 = 290;

/// A collection to list and watch.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub api_version: String,
    pub plural: &'static str,
    pub namespace: Option<Name>,
    pub field_selector: Option<&'static str>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(default)]
pub struct Key {
    pub namespace: Name,
    pub name: Name,
}

impl Key {
    pub fn new(namespace: &Name, name: &Name) -> Self {
        Self { namespace: namespace.clone(), name: name.clone() }
    }

    pub fn of(vpa: &Vpa) -> Self {
        Self::new(&vpa.namespace, &vpa.name)
    }

    /// The VPA that a checkpoint belongs to.
    pub fn owning(stored: &Stored) -> Self {
        Self::new(&stored.metadata.namespace, &stored.spec.vpa_object_name)
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// An object reduced to the fields that are read.
pub trait Wire: DeserializeOwned + Send {
    fn key(&self) -> Key;
    fn resource_version(&self) -> &str;
}

impl Wire for Stored {
    fn key(&self) -> Key {
        Key::new(&self.metadata.namespace, &self.metadata.name)
    }

    fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }
}

pub enum Event<W> {
    Applied(W),
    /// Also sent for an object that cannot be read.
    Deleted(Key),
}

/// The metadata of any object or list.
#[derive(Deserialize)]
struct Header {
    metadata: HeaderMeta,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HeaderMeta {
    namespace: Name,
    name: Name,
    resource_version: Name,
    #[serde(rename = "continue")]
    next_page: Option<String>,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    object: &'a RawValue,
}

impl Source {
    pub fn of(endpoint: Endpoint, namespace: Option<Name>) -> Self {
        Self { api_version: endpoint.api_version(), plural: endpoint.plural, namespace, field_selector: None }
    }

    fn collection(&self) -> kube::core::Request {
        vpa_api::served::collection(&self.api_version, self.plural, self.namespace.as_deref())
    }

    /// Passes on every object, and returns the resource version to watch from.
    pub async fn list<W: Wire>(
        &self,
        client: &Client,
        mut sink: impl FnMut(Event<W>),
    ) -> Result<Name, ApiError> {
        let call = Call { verb: "list", resource: self.plural };
        let mut params = ListParams::default().limit(PAGE_SIZE);
        params.field_selector = self.field_selector.map(str::to_owned);
        loop {
            let mut items = Items::list(client, call, self.collection().list(&params)).await?;
            let mut unreadable = None;
            let mut take = |item: &[u8]| match self.decode(item) {
                Ok((event, _)) => sink(event),
                Err(error) => unreadable = Some(call.failed(&error)),
            };
            while items.read(&mut take).await? {}
            let page: Header = unreadable.map_or_else(|| items.finish(), Err)?;
            params.continue_token = page.metadata.next_page.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(page.metadata.resource_version);
            }
        }
    }

    /// Passes on changes until the server ends the watch, moving `version` along. After an error
    /// that [`is_expired`], list again; after any other, watch again.
    pub async fn watch<W: Wire>(
        &self,
        client: &Client,
        version: &mut Name,
        connected: impl FnOnce(),
        mut sink: impl FnMut(Event<W>),
    ) -> Result<(), ApiError> {
        let call = Call { verb: "watch", resource: self.plural };
        let mut params = WatchParams::default().timeout(WATCH_SECONDS);
        params.field_selector = self.field_selector.map(str::to_owned);
        let mut body = request::open(client, call, self.collection().watch(&params, version)).await?;
        connected();
        let mut pending = Vec::new();
        while let Ok(Some(frame)) = tokio::time::timeout(SILENCE, body.frame()).await {
            let Ok(data) = frame.map_err(|error| call.failed(&error))?.into_data() else { continue };
            pending.extend_from_slice(&data);
            let Some(tail) = data.iter().rev().position(|byte| *byte == b'\n') else { continue };
            let rest = pending.split_off(pending.len() - tail);
            for line in serde_json::Deserializer::from_slice(&pending).into_iter::<Line>() {
                let line = line.map_err(|error| call.failed(&error))?;
                *version = self.deliver(call, &line, &mut sink)?;
            }
            pending = rest;
        }
        Ok(())
    }

    fn deliver<W: Wire>(
        &self,
        call: Call,
        line: &Line,
        sink: &mut impl FnMut(Event<W>),
    ) -> Result<Name, ApiError> {
        let unreadable = |error: serde_json::Error| call.failed(&error);
        match line.kind {
            "ADDED" | "MODIFIED" => {
                let (event, version) = self.decode(line.object.get().as_bytes()).map_err(unreadable)?;
                sink(event);
                Ok(version)
            }
            "ERROR" => {
                Err(call.refused(serde_json::from_str::<Status>(line.object.get()).map_err(unreadable)?))
            }
            kind => {
                let (key, version) = header(line.object.get().as_bytes()).map_err(unreadable)?;
                if kind == "DELETED" {
                    sink(Event::Deleted(key));
                }
                Ok(version)
            }
        }
    }

    fn decode<W: Wire>(&self, object: &[u8]) -> serde_json::Result<(Event<W>, Name)> {
        match serde_json::from_slice::<W>(object) {
            Ok(wire) => {
                let version = wire.resource_version().into();
                Ok((Event::Applied(wire), version))
            }
            Err(error) => {
                let (key, version) = header(object)?;
                tracing::warn!(
                    "Ignoring {} {}/{}, which cannot be read: {error}",
                    self.plural,
                    key.namespace,
                    key.name
                );
                Ok((Event::Deleted(key), version))
            }
        }
    }
}

fn header(object: &[u8]) -> serde_json::Result<(Key, Name)> {
    let HeaderMeta { namespace, name, resource_version, .. } =
        serde_json::from_slice::<Header>(object)?.metadata;
    Ok((Key { namespace, name }, resource_version))
}

/// Whether the server no longer has the version, or after a restore from backup not yet.
pub fn is_expired(error: &ApiError) -> bool {
    matches!(&error.failure, Failure::Refused(status) if status.code == 410 || status.code == 504)
}
