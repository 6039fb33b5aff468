//! `--eviction-rate-limit`, without holding up a pass.

use crate::flags::Flags;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use std::time::Duration;
use tokio::time::Instant;

pub struct Pace {
    limiter: Option<(DefaultDirectRateLimiter, Duration)>,
    last_turn: Mutex<Instant>,
}

impl Pace {
    pub fn new(flags: &Flags) -> Self {
        let period = Duration::try_from_secs_f64(flags.eviction_rate_limit.recip()).ok();
        let quota =
            period.and_then(Quota::with_period).map(|quota| quota.allow_burst(flags.eviction_rate_burst));
        Self { limiter: quota.map(RateLimiter::direct).zip(period), last_turn: Mutex::new(Instant::now()) }
    }

    pub fn allows_one(&self) -> bool {
        self.limiter.as_ref().is_none_or(|(limiter, _)| limiter.check().is_ok())
    }

    /// When to come back. Each caller gets a later turn, so that they do not all wake at once.
    pub fn next_turn(&self) -> Instant {
        let mut last = self.last_turn.lock();
        *last =
            Instant::now().max(*last) + self.limiter.as_ref().map_or(Duration::ZERO, |(_, period)| *period);
        *last
    }
}
