//! What a webhook's `caBundle` should hold.

use jiff::Timestamp;
use rustls::pki_types::CertificateDer;

use vpa_service::pem;

/// Enough for replicas that are a few changes apart, and a bound on the bundle's growth.
const MOST_OTHERS: usize = 4;

/// The bundle to write, or `None` if `present` has every wanted CA.
///
/// Other CAs stay while they are valid. Another replica may still serve from one, and replicas that
/// each removed the other's would never settle.
pub fn including(wanted: &[CertificateDer<'static>], present: &[u8], now: Timestamp) -> Option<Vec<u8>> {
    let present = pem::certificates(present).unwrap_or_default();
    if wanted.iter().all(|authority| present.contains(authority)) {
        return None;
    }
    let others = (present.iter().filter(|other| !wanted.contains(other)))
        .filter(|other| pem::validity(other).is_some_and(|(_, expires)| now < expires));
    Some(pem::write(wanted.iter().chain(others.take(MOST_OTHERS))))
}

#[cfg(test)]
mod tests {
    use vpa_model::time::{DAY, after};

    use super::*;
    use crate::tls::Identity;

    fn authority(days: u32) -> CertificateDer<'static> {
        let identity = Identity::issue(&["localhost".into()], Timestamp::UNIX_EPOCH, DAY * days).unwrap();
        identity.authority().unwrap().clone()
    }

    #[test]
    fn a_missing_ca_is_added_and_only_expired_ones_leave() {
        let (expired, other, wanted) = (authority(1), authority(9), [authority(9)]);
        let now = after(Timestamp::UNIX_EPOCH, DAY * 2);
        let bundle = including(&wanted, &pem::write([&expired, &other]), now).unwrap();
        assert_eq!(bundle, pem::write([&wanted[0], &other]));
        assert_eq!(including(&wanted, &bundle, now), None);
        assert_eq!(including(&[other], &bundle, now), None);
        assert_eq!(including(&wanted, b"placeholder", now), Some(pem::write(&wanted)));
    }
}
