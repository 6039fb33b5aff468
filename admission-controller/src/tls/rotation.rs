//! When to replace a self-made certificate. Pure: the time and what is trusted are arguments.
//!
//! ```text
//! two thirds through its life: stage the next -> its CA is in the caBundle -> wait -> serve it
//! ```

use std::time::Duration;

use jiff::Timestamp;
use vpa_model::time::elapsed;

use super::Identity;

/// What the replicas share through the Secret.
#[derive(Clone, PartialEq)]
pub struct Keyring {
    pub current: Identity,
    pub next: Option<Identity>,
}

pub struct Rotation {
    /// The name that the API server checks.
    pub host: String,
    pub lifetime: Duration,
}

impl Keyring {
    pub fn identities(&self) -> impl Iterator<Item = &Identity> {
        [&self.current].into_iter().chain(&self.next)
    }
}

impl Rotation {
    /// What the Secret should hold, given what it holds and what this replica serves. `is_trusted`
    /// says whether every API server has had time to learn of an identity's CA.
    pub fn advance(
        &self,
        stored: Option<&Keyring>,
        served: Option<&Identity>,
        is_trusted: impl Fn(&Identity) -> bool,
        now: Timestamp,
    ) -> anyhow::Result<Keyring> {
        let is_valid = |identity: &&Identity| identity.is_valid_at(now);
        let current = stored.map(|stored| &stored.current).filter(is_valid);
        let next = stored.and_then(|stored| stored.next.as_ref()).filter(is_valid);
        let next = next.filter(|next| next.is_for(&self.host));
        let staging = |current: &Identity| {
            anyhow::Ok(Keyring { current: current.clone(), next: Some(self.issue(Some(current), now)?) })
        };
        match (current, next, served.filter(is_valid)) {
            (Some(current), Some(next), _) if !is_trusted(next) => {
                Ok(Keyring { current: current.clone(), next: Some(next.clone()) })
            }
            (_, Some(next), _) => Ok(Keyring { current: next.clone(), next: None }),
            (Some(current), None, _) if self.is_due(current, now) => staging(current),
            (Some(current), None, _) => Ok(Keyring { current: current.clone(), next: None }),
            // Someone emptied the Secret, by mistake or to be rid of the key. This serves both.
            (None, None, Some(served)) => staging(served),
            (None, None, None) => Ok(Keyring { current: self.issue(None, now)?, next: None }),
        }
    }

    fn is_due(&self, identity: &Identity, now: Timestamp) -> bool {
        let lifetime = elapsed(identity.issued(), identity.expires).min(self.lifetime);
        elapsed(identity.issued(), now) >= lifetime / 3 * 2 || !identity.is_for(&self.host)
    }

    /// After the Service is renamed, replicas of the old name are still about. Were their name
    /// dropped, the two sets would replace each other's certificates in turn.
    fn issue(&self, previous: Option<&Identity>, now: Timestamp) -> anyhow::Result<Identity> {
        let mut hosts = vec![self.host.clone()];
        hosts.extend(
            previous.filter(|previous| !previous.is_for(&self.host)).into_iter().flat_map(Identity::hosts),
        );
        Identity::issue(&hosts, now, self.lifetime)
    }
}

#[cfg(test)]
mod tests {
    use vpa_model::time::{DAY, after};

    use super::*;

    const HOST: &str = "vpa-webhook.kube-system.svc";

    fn day(number: u32) -> Timestamp {
        after("2026-01-01T00:00:00Z".parse().unwrap(), DAY * number)
    }

    fn rotation() -> Rotation {
        Rotation { host: HOST.into(), lifetime: DAY * 90 }
    }

    fn first() -> Keyring {
        rotation().advance(None, None, |_| false, day(0)).unwrap()
    }

    fn advance(keyring: &Keyring, trusted: bool, now: Timestamp) -> Keyring {
        rotation().advance(Some(keyring), Some(&keyring.current), |_| trusted, now).unwrap()
    }

    #[test]
    fn the_next_certificate_is_staged_at_two_thirds_and_served_only_once_trusted() {
        let first = first();
        assert!(first.current.is_for(HOST) && first.current.expires == day(90));
        assert!(advance(&first, true, day(59)) == first);

        let staged = advance(&first, true, day(60));
        let next = staged.next.clone().unwrap();
        assert!(staged.current == first.current && next.authority() != first.current.authority());
        assert!(advance(&staged, false, day(89)) == staged);
        assert!(advance(&staged, true, day(61)) == Keyring { current: next, next: None });
    }

    #[test]
    fn an_expired_certificate_is_replaced_at_once() {
        let staged = advance(&first(), true, day(60));
        assert_eq!(advance(&staged, false, day(90)).current.expires, day(150));
        assert_eq!(advance(&staged, false, day(200)).current.expires, day(290));
    }

    #[test]
    fn an_emptied_secret_gets_the_served_certificate_back_and_a_new_one_staged() {
        let served = first().current;
        let refilled = rotation().advance(None, Some(&served), |_| true, day(1)).unwrap();
        assert!(refilled.current == served);
        assert_eq!(refilled.next.unwrap().expires, day(91));
    }

    #[test]
    fn a_renamed_service_gets_a_certificate_for_both_names() {
        let renamed = Rotation { host: "other.kube-system.svc".into(), ..rotation() };
        let staged = renamed.advance(Some(&first()), None, |_| true, day(1)).unwrap();
        assert_eq!(staged.next.as_ref().unwrap().hosts(), ["other.kube-system.svc", HOST]);
        assert!(advance(&staged, false, day(1)) == staged);
    }

    #[test]
    fn a_shorter_lifetime_applies_to_the_certificate_in_use() {
        let shorter = Rotation { lifetime: DAY * 3, ..rotation() };
        assert_eq!(
            shorter.advance(Some(&first()), None, |_| true, day(2)).unwrap().next.unwrap().expires,
            day(5)
        );
    }
}
