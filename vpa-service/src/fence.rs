//! The time until which this process may write.
//!
//! It is a deadline and not a flag, because a process that was paused past its Lease resumes in the middle of
//! a pass, before the election has had a chance to notice.

use tokio::{sync::watch, time::Instant};

#[derive(Clone, Copy)]
enum Open {
    Always,
    Until(Instant),
    No,
}

impl Open {
    fn now(&self) -> bool {
        match self {
            Self::Always => true,
            Self::Until(deadline) => Instant::now() < *deadline,
            Self::No => false,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Fence(watch::Sender<Open>);

impl Fence {
    pub fn always_open() -> Self {
        Self(watch::Sender::new(Open::Always))
    }

    pub fn closed() -> Self {
        Self(watch::Sender::new(Open::No))
    }

    pub fn open_until(&self, deadline: Instant) {
        self.0.send_replace(Open::Until(deadline));
    }

    pub fn close(&self) {
        self.0.send_replace(Open::No);
    }

    pub fn is_open(&self) -> bool {
        self.0.borrow().now()
    }

    pub async fn opened(&self) {
        // Fails only when every sender is gone, and `self` is one.
        let _ = self.0.subscribe().wait_for(Open::now).await;
    }
}
