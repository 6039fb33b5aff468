//! The items of a JSON list, one by one as its bytes arrive.
//!
//! metrics-server does not page, and even a page of pods is megabytes. This only finds where each item
//! ends; serde reads it.

use crate::request::{self, ApiError, Built, Call, DEADLINE, Failure};
use http_body_util::BodyExt;
use kube::{Client, client::Body};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

/// The API server stores no object above 1.5 MiB, but its JSON can be several times that.
const MAX_ITEM: usize = 32 << 20;

/// The answer to a list, which must arrive within [`DEADLINE`].
pub struct Items<'a> {
    call: Call<'a>,
    body: Body,
    splitter: Splitter,
    deadline: Instant,
}

impl<'a> Items<'a> {
    pub async fn list(client: &Client, call: Call<'a>, request: Built) -> Result<Self, ApiError> {
        let body = request::open(client, call, request).await?;
        Ok(Self { call, body, splitter: Splitter::default(), deadline: Instant::now() + DEADLINE })
    }

    /// Passes on the items that the next bytes complete. False once there are no more bytes.
    pub async fn read(&mut self, sink: impl FnMut(&[u8])) -> Result<bool, ApiError> {
        let call = self.call;
        let frame =
            timeout_at(self.deadline, self.body.frame()).await.map_err(|_| call.error(Failure::TimedOut))?;
        let Some(frame) = frame.transpose().map_err(|error| call.failed(&error))? else { return Ok(false) };
        let chunk = frame.into_data().unwrap_or_default();
        self.splitter.feed(&chunk, sink).map_err(|error| call.failed(&error))?;
        Ok(true)
    }

    /// The list with its items left out.
    pub fn finish<T: DeserializeOwned>(self) -> Result<T, ApiError> {
        let envelope = self.splitter.finish().map_err(|error| self.call.failed(&error))?;
        serde_json::from_slice(&envelope).map_err(|error| self.call.failed(&error))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum Error {
    #[error("an item of the list is larger than the limit of 32 MiB")]
    TooLarge,
    #[error("the answer is not a complete JSON object")]
    Incomplete,
}

/// Takes as an item every object in an array that is a field of the outer object.
#[derive(Default)]
struct Splitter {
    depth: usize,
    in_list: bool,
    in_string: bool,
    escaped: bool,
    has_closed: bool,
    /// The start of an item that began in an earlier chunk.
    partial: Vec<u8>,
    envelope: Vec<u8>,
}

impl Splitter {
    fn feed(&mut self, chunk: &[u8], mut sink: impl FnMut(&[u8])) -> Result<(), Error> {
        let mut start = (self.in_list && self.depth > 2).then_some(0);
        for (index, byte) in chunk.iter().enumerate() {
            let was_in_list = self.in_list && self.depth >= 2;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => self.escaped = *byte == b'\\',
                b'{' | b'[' => {
                    self.depth += 1;
                    match self.depth {
                        2 => self.in_list = *byte == b'[',
                        3 if self.in_list => start = Some(index),
                        _ => {}
                    }
                }
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    self.has_closed = self.depth == 0;
                    if let Some(start) = start.take_if(|_| self.depth == 2) {
                        self.partial.extend_from_slice(&chunk[start..=index]);
                        sink(&self.partial);
                        self.partial.clear();
                    }
                }
                _ => {}
            }
            if !was_in_list || self.depth < 2 {
                self.envelope.push(*byte);
            }
        }
        self.partial.extend_from_slice(&chunk[start.unwrap_or(chunk.len())..]);
        if self.partial.len().max(self.envelope.len()) > MAX_ITEM { Err(Error::TooLarge) } else { Ok(()) }
    }

    fn finish(self) -> Result<Vec<u8>, Error> {
        if self.has_closed { Ok(self.envelope) } else { Err(Error::Incomplete) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ITEMS: [&str; 3] = [r#"{"a":"}\"]\\","b":[{}]}"#, "{}", r#"{"c":"{["}"#];

    /// The items, and then the envelope.
    fn split(text: &str, chunk_size: usize) -> Result<Vec<String>, Error> {
        let (mut splitter, mut items) = (Splitter::default(), Vec::new());
        for chunk in text.as_bytes().chunks(chunk_size) {
            splitter.feed(chunk, |item| items.push(String::from_utf8_lossy(item).into_owned()))?;
        }
        items.push(String::from_utf8_lossy(&splitter.finish()?).into_owned());
        Ok(items)
    }

    #[test]
    fn items_come_out_whole_however_the_bytes_are_cut() {
        let list = format!(r#"{{"metadata":{{"x":{{}}}},"items":[{}],"kind":"[{{"}}"#, ITEMS.join(", "));
        for chunk_size in 1..=list.len() {
            let envelope = r#"{"metadata":{"x":{}},"items":[],"kind":"[{"}"#;
            assert_eq!(split(&list, chunk_size).unwrap(), [&ITEMS[..], &[envelope]].concat());
        }
    }

    #[test]
    fn a_cut_list_a_web_page_and_an_endless_item_are_errors() {
        assert_eq!(split(r#"{"items":[{}"#, 4), Err(Error::Incomplete));
        assert_eq!(split("<html>", 4), Err(Error::Incomplete));
        assert_eq!(split(&format!(r#"{{"items":[{}"#, "{".repeat(MAX_ITEM + 1)), 4096), Err(Error::TooLarge));
    }
}
