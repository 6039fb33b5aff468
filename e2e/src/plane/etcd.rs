//! Objects written straight into etcd, which is many times quicker than creating them and can backdate them.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::Request;
use http_body_util::{BodyExt, Full};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};

use crate::runtime::block_on;

/// Keeps a transaction of large pods under etcd's limit of 1.5 MiB.
const BATCH: usize = 64;

/// An object's place in etcd, and its JSON or `None` to delete it.
pub struct Record {
    pub key: String,
    pub json: Option<String>,
}

impl Record {
    /// `folder` is the plural of a built-in kind, or `group/plural`.
    pub fn new(folder: &str, namespace: &str, name: &str, json: String) -> Self {
        Self { key: format!("/registry/{folder}/{namespace}/{name}").replace("//", "/"), json: Some(json) }
    }

    pub fn deleted(self) -> Self {
        Self { json: None, ..self }
    }

    fn operation(self) -> String {
        let key = BASE64_STANDARD.encode(self.key);
        match self.json.map(|json| BASE64_STANDARD.encode(json)) {
            Some(value) => format!(r#"{{"requestPut":{{"key":"{key}","value":"{value}"}}}}"#),
            None => format!(r#"{{"requestDeleteRange":{{"key":"{key}"}}}}"#),
        }
    }
}

pub(super) fn write(address: &str, records: impl Iterator<Item = Record>) {
    let client = Client::builder(TokioExecutor::new()).build_http();
    let transaction = async |operations: Vec<String>| {
        let body = Full::new(Bytes::from(format!(r#"{{"success":[{}]}}"#, operations.join(","))));
        let request = Request::post(format!("http://{address}/v3/kv/txn")).body(body).unwrap();
        let (head, body) = client.request(request).await.unwrap().into_parts();
        let answer = body.collect().await.unwrap().to_bytes();
        assert!(head.status.is_success(), "etcd answered {answer:?}");
    };
    block_on(stream::iter(records.map(Record::operation)).chunks(BATCH).for_each(transaction));
}
