//! Logs a lasting failure once, and its end.

use tracing::{info, warn};

pub struct Trouble {
    subject: &'static str,
    last: Option<String>,
}

impl Trouble {
    pub fn about(subject: &'static str) -> Self {
        Self { subject, last: None }
    }

    pub fn note<T>(&mut self, outcome: anyhow::Result<T>) -> Option<T> {
        let now = outcome.as_ref().err().map(|error| format!("{error:#}"));
        match &now {
            _ if now == self.last => {}
            Some(cause) => warn!("Cannot keep {} up to date, and will keep trying: {cause}", self.subject),
            None => info!("Keeping {} up to date again", self.subject),
        }
        self.last = now;
        outcome.ok()
    }
}
