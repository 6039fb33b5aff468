//! The items of a JSON list, one by one as its bytes arrive.
//!
//! metrics-server does not page, and its list of a large cluster is larger than the rest of the
//! recommender. This only finds where each item ends; serde reads it.

/// A pod's metrics take about a kilobyte.
const MAX_ITEM: usize = 1 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("an item of the list is larger than the limit of 1 MiB")]
    TooLarge,
    #[error("the answer is not a complete JSON object")]
    Incomplete,
}

/// Takes as an item every object in an array that is a field of the outer object.
#[derive(Default)]
pub struct Splitter {
    depth: usize,
    in_list: bool,
    in_string: bool,
    escaped: bool,
    has_closed: bool,
    /// The start of an item that began in an earlier chunk.
    partial: Vec<u8>,
}

impl Splitter {
    pub fn feed(&mut self, chunk: &[u8], mut sink: impl FnMut(&[u8])) -> Result<(), Error> {
        let mut start = (self.in_list && self.depth > 2).then_some(0);
        for (index, byte) in chunk.iter().enumerate() {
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
        }
        self.partial.extend_from_slice(&chunk[start.unwrap_or(chunk.len())..]);
        if self.partial.len() > MAX_ITEM { Err(Error::TooLarge) } else { Ok(()) }
    }

    pub fn finish(self) -> Result<(), Error> {
        if self.has_closed { Ok(()) } else { Err(Error::Incomplete) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ITEMS: [&str; 3] = [r#"{"a":"}\"]\\","b":[{}]}"#, "{}", r#"{"c":"{["}"#];

    fn split(text: &str, chunk_size: usize) -> Result<Vec<String>, Error> {
        let (mut splitter, mut items) = (Splitter::default(), Vec::new());
        for chunk in text.as_bytes().chunks(chunk_size) {
            splitter.feed(chunk, |item| items.push(String::from_utf8_lossy(item).into_owned()))?;
        }
        splitter.finish().map(|()| items)
    }

    #[test]
    fn items_come_out_whole_however_the_bytes_are_cut() {
        let list = format!(r#"{{"metadata":{{"x":{{}}}},"items":[{}],"kind":"[{{"}}"#, ITEMS.join(", "));
        for chunk_size in 1..=list.len() {
            assert_eq!(split(&list, chunk_size).unwrap(), ITEMS);
        }
    }

    #[test]
    fn a_cut_list_a_web_page_and_an_endless_item_are_errors() {
        assert_eq!(split(r#"{"items":[{}"#, 4), Err(Error::Incomplete));
        assert_eq!(split("<html>", 4), Err(Error::Incomplete));
        assert_eq!(split(&format!(r#"{{"items":[{}"#, "{".repeat(2 << 20)), 4096), Err(Error::TooLarge));
    }
}
