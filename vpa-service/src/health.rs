//! Liveness and readiness.
//!
//! A restart cures only a fault of our own, so liveness watches the pass and nothing else. What the daemon
//! depends on belongs to readiness.

use std::{
    future::poll_fn,
    pin::pin,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

/// Longer than the deadline of any one request, so that waiting for another component is never "stuck".
const LEAST_PATIENCE: Duration = Duration::from_secs(120);
const PATIENCE_IN_INTERVALS: u32 = 5;

type Check = Box<dyn Fn() -> bool + Send + Sync>;

#[derive(Default)]
pub(crate) struct Health {
    interval: Mutex<Duration>,
    /// When the running pass last moved; `None` between passes.
    progress: Mutex<Option<Instant>>,
    checks: Mutex<Vec<(&'static str, Check)>>,
    standing_by: AtomicBool,
}

impl Health {
    pub fn set_interval(&self, interval: Duration) {
        *self.interval.lock() = interval;
    }

    /// A pass whose requests fail or time out keeps being woken, however long it takes. A stuck one does not.
    pub async fn watch<T>(&self, pass: impl Future<Output = T>) -> T {
        let _idle_afterwards = Idle(self);
        let mut pass = pin!(pass);
        poll_fn(|context| {
            *self.progress.lock() = Some(Instant::now());
            pass.as_mut().poll(context)
        })
        .await
    }

    pub fn live(&self) -> Result<(), String> {
        let patience = self.interval.lock().saturating_mul(PATIENCE_IN_INTERVALS).max(LEAST_PATIENCE);
        match self.progress.lock().map(|moved| moved.elapsed()) {
            Some(still) if still > patience => {
                Err(format!("the current pass has not moved for {} s", still.as_secs()))
            }
            _ => Ok(()),
        }
    }

    pub fn add_check(&self, problem: &'static str, passes: Check) {
        self.checks.lock().push((problem, passes));
    }

    /// A standby that can read the Lease is ready; otherwise a rolling update would wait for it for ever.
    pub fn set_standing_by(&self, standing_by: bool) {
        self.standing_by.store(standing_by, Ordering::Relaxed);
    }

    pub fn is_standing_by(&self) -> bool {
        self.standing_by.load(Ordering::Relaxed)
    }

    pub fn ready(&self) -> Result<(), String> {
        let checks = self.checks.lock();
        if checks.is_empty() {
            return Err("starting".into());
        }
        let problems: Vec<_> =
            checks.iter().filter(|(_, passes)| !passes()).map(|(problem, _)| *problem).collect();
        if problems.is_empty() { Ok(()) } else { Err(problems.join("; ")) }
    }
}

struct Idle<'a>(&'a Health);

impl Drop for Idle<'_> {
    fn drop(&mut self) {
        *self.0.progress.lock() = None;
    }
}

#[cfg(test)]
mod tests {
    use futures::poll;

    use super::*;

    fn age_progress(health: &Health, by: Duration) {
        let mut progress = health.progress.lock();
        *progress = progress.map(|moved| moved - by);
    }

    #[tokio::test]
    async fn only_a_pass_that_has_stopped_moving_fails_liveness() {
        let health = Health::default();
        health.set_interval(Duration::from_secs(60));
        let mut pass = Box::pin(health.watch(std::future::pending::<()>()));
        assert!(poll!(&mut pass).is_pending());

        age_progress(&health, Duration::from_secs(200));
        assert_eq!(health.live(), Ok(()));
        age_progress(&health, Duration::from_secs(200));
        assert!(health.live().unwrap_err().starts_with("the current pass has not moved"));

        assert!(poll!(&mut pass).is_pending());
        assert_eq!(health.live(), Ok(()));

        drop(pass);
        age_progress(&health, Duration::from_secs(400));
        assert_eq!(health.live(), Ok(()));
    }

    #[test]
    fn readiness_names_each_failing_check() {
        let health = Health::default();
        assert_eq!(health.ready(), Err("starting".into()));
        health.add_check("no certificate", Box::new(|| true));
        assert_eq!(health.ready(), Ok(()));
        health.add_check("stale caches", Box::new(|| false));
        assert_eq!(health.ready(), Err("stale caches".into()));
    }
}
