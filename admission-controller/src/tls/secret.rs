//! Self-made certificates, which the replicas share through one Secret.
//!
//! Every write names the version it read. Of two replicas that act at once, one loses and takes the
//! other's result, so no leader is needed.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use tracing::info;
use vpa_service::clock;

use super::rotation::{Keyring, Rotation};
use super::{Identity, Offer};
use crate::object::{Object, retry_lost_race};

const CURRENT: [&str; 2] = ["tls.crt", "tls.key"];
const NEXT: [&str; 2] = ["next.crt", "next.key"];

type Data = BTreeMap<String, ByteString>;

pub struct SharedSecret {
    pub object: Object<Secret>,
    pub rotation: Rotation,
}

impl SharedSecret {
    /// Takes the Secret one step on, if one is due.
    pub async fn advance(
        &self,
        served: Option<&Identity>,
        is_trusted: impl Fn(&Identity) -> bool,
    ) -> anyhow::Result<Offer> {
        let keyring = retry_lost_race(async || self.try_advance(served, &is_trusted).await).await?;
        let authorities = keyring.identities().filter_map(Identity::authority).cloned().collect();
        Ok(Offer { identity: keyring.current, authorities })
    }

    async fn try_advance(
        &self,
        served: Option<&Identity>,
        is_trusted: impl Fn(&Identity) -> bool,
    ) -> anyhow::Result<Keyring> {
        let mut secret = self.object.get().await?;
        let data = secret.data.get_or_insert_default();
        let stored = read(data, CURRENT).map(|current| Keyring { current, next: read(data, NEXT) });
        let keyring = self.rotation.advance(stored.as_ref(), served, is_trusted, clock::now())?;
        if stored.as_ref() != Some(&keyring) {
            write(data, CURRENT, Some(&keyring.current));
            write(data, NEXT, keyring.next.as_ref());
            self.object.update(&secret).await?;
            let which = if keyring.next.is_some() { "next" } else { "current" };
            info!("Stored a new {which} certificate in Secret {}", self.object.name);
        }
        Ok(keyring)
    }
}

fn read(data: &Data, [chain, key]: [&str; 2]) -> Option<Identity> {
    Identity::parse(&data.get(chain)?.0, &data.get(key)?.0).ok()
}

fn write(data: &mut Data, keys: [&str; 2], identity: Option<&Identity>) {
    data.retain(|key, _| !keys.contains(&key.as_str()));
    if let Some(identity) = identity {
        let values = [&identity.chain_pem, &identity.key_pem].map(|pem| ByteString(pem.clone()));
        data.extend(keys.map(String::from).into_iter().zip(values));
    }
}
