//! A webhook's settings, opened and ready for use.

use std::rc::Rc;

use crate::address::Destination;
use crate::handover::{Config, Retired};
use crate::signing::Key;
use crate::vault::Vault;
use crate::{Millis, Result, redact};

pub(super) struct Credentials {
    pub destination: Rc<Destination>,
    /// The master key that sealed the secrets is not set. That is the operator's fault, and passes.
    pub key_missing: bool,
    /// `None` where the present secret or a header cannot be opened.
    pub opened: Option<Opened>,
    /// Text to hide in excerpts.
    pub secret_spellings: Vec<String>,
}

pub(super) struct Opened {
    keys: Vec<(Key, Option<Retired>)>,
    pub headers: Vec<(String, String)>,
}

impl Credentials {
    pub fn open(config: &Config, vault: &Vault) -> Result<Self> {
        let (endpoint, profile) = (&config.endpoint, config.profile.profile());
        let mut secret_spellings = Vec::new();
        let mut keys = Vec::new();
        for secret in &endpoint.secrets {
            let text = vault.open(&secret.sealed).unwrap_or_default();
            secret_spellings.extend(redact::spellings(&text));
            keys.extend(profile.scheme.key(&text).map(|key| (key, secret.retired)));
        }
        let headers = vault.open_headers(&endpoint.headers);
        for (_, value) in headers.iter().flatten() {
            secret_spellings.extend(redact::spellings(value));
        }
        let can_sign = keys.iter().any(|(_, retired)| retired.is_none());
        Ok(Self {
            destination: Rc::new(Destination::parse(
                "url",
                &endpoint.url,
                profile.strict_urls,
            )?),
            key_missing: !vault.has(&config.key_id),
            opened: headers
                .filter(|_| can_sign)
                .map(|headers| Opened { keys, headers }),
            secret_spellings,
        })
    }
}

impl Opened {
    pub fn signing_keys(&self, now: Millis) -> impl Iterator<Item = &Key> {
        self.keys_while(move |retired| now < retired.signs_until)
    }

    /// The present key, and the retired ones that are still `current`.
    pub fn keys_while(&self, current: impl Fn(Retired) -> bool) -> impl Iterator<Item = &Key> {
        let keys = self
            .keys
            .iter()
            .filter(move |(_, retired)| retired.is_none_or(&current));
        keys.map(|(key, _)| key)
    }
}
