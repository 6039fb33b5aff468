//! An object's JSON with holes in it.

use serde_json::Value;
use vpa_model::{amount::Resources, hash::stable_hash};

use crate::{Object, plane::Record};

/// What stands in each hole of a prototype. All pass the API server's validation.
pub mod holes {
    pub const NAMESPACE: &str = "nnnnn";
    pub const WORKLOAD: &str = "wwwww";
    pub const HASH: &str = "hhhhh";
    pub const SUFFIX: &str = "sssss";
    pub const NODE: &str = "ooooo";
    pub const TIME: &str = "@time";
    pub const MODE: &str = "Initial";
    pub const UID: &str = "@uid";
    pub const OWNER_UID: &str = "@owner";
    /// The CPU and memory of each container.
    pub const AMOUNTS: [[&str; 2]; 2] = [["7001m", "7002Ki"], ["7003m", "7004Ki"]];
}

type Fill = fn(&Fields) -> String;

const FILLS: [(&str, Fill); 13] = [
    (holes::NAMESPACE, |fields| fields.namespace.clone()),
    (holes::WORKLOAD, |fields| fields.workload.clone()),
    (holes::HASH, |fields| fields.hash.clone()),
    (holes::SUFFIX, |fields| fields.suffix.clone()),
    (holes::NODE, |fields| fields.node.clone()),
    (holes::TIME, |fields| fields.time.clone()),
    (holes::MODE, |fields| fields.mode.into()),
    (holes::UID, |fields| uid(&[&*fields.workload, &fields.hash, &fields.suffix].concat())),
    (holes::OWNER_UID, |fields| uid(&[&*fields.workload, &fields.hash].concat())),
    (holes::AMOUNTS[0][0], |fields| fields.amounts[0].cpu.unwrap().to_string()),
    (holes::AMOUNTS[0][1], |fields| fields.amounts[0].memory.unwrap().to_string()),
    (holes::AMOUNTS[1][0], |fields| fields.amounts[1].cpu.unwrap().to_string()),
    (holes::AMOUNTS[1][1], |fields| fields.amounts[1].memory.unwrap().to_string()),
];

#[derive(Default)]
pub struct Fields {
    pub namespace: String,
    pub workload: String,
    pub hash: String,
    pub suffix: String,
    pub node: String,
    pub time: String,
    pub mode: &'static str,
    pub amounts: [Resources; 2],
}

/// Pieces of text, each with the hole that follows it.
struct Text(Vec<(String, Fill)>);

impl Text {
    fn new(mut rest: &str) -> Self {
        let mut pieces = Vec::new();
        let first_hole = |text: &str| {
            let found = FILLS.iter().filter_map(|(hole, fill)| Some((text.find(hole)?, hole.len(), *fill)));
            found.min_by_key(|(at, ..)| *at)
        };
        while let Some((at, length, fill)) = first_hole(rest) {
            pieces.push((rest[..at].to_owned(), fill));
            rest = &rest[at + length..];
        }
        pieces.push((rest.to_owned(), |_| String::new()));
        Self(pieces)
    }

    fn render(&self, fields: &Fields) -> String {
        self.0.iter().fold(String::new(), |text, (piece, fill)| text + piece + &fill(fields))
    }
}

pub struct Template {
    key: Text,
    json: Text,
}

impl Template {
    /// `folder` is as for [`Record::new`].
    pub fn new(folder: &str, object: &Value) -> Self {
        let Record { key, json } = Record::new(folder, object.namespace(), object.name(), object.to_string());
        Self { key: Text::new(&key), json: Text::new(&json.unwrap()) }
    }

    pub fn render(&self, fields: &Fields) -> String {
        self.json.render(fields)
    }

    pub fn record(&self, fields: &Fields) -> Record {
        Record { key: self.key.render(fields), json: Some(self.render(fields)) }
    }
}

pub fn uid(seed: &str) -> String {
    let hash = stable_hash(seed.as_bytes());
    format!("{:08x}-0000-4000-8000-{:012x}", hash >> 32, hash & 0xffff_ffff)
}
