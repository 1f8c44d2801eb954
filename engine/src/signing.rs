//! Secrets and signatures.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signer, SigningKey};
use hmac::{Hmac, Mac};
use rand_core::RngCore;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::ids::random_bytes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scheme {
    /// `v1,<base64>` or `v1a,<base64>` over `<id>.<timestamp>.<body>`, separated by spaces.
    StandardWebhooks,
    /// `t=<seconds>,v1=<hex>` over `<t>.<body>`, keyed with the secret's text.
    TimestampedHex,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Signing {
    #[default]
    Hmac,
    Ed25519,
}

/// A secret that is ready to sign.
#[derive(Clone)]
pub enum Key {
    Hmac(Box<Hmac<Sha256>>),
    Ed25519(Box<SigningKey>),
}

impl Key {
    pub fn signing(&self) -> Signing {
        match self {
            Self::Hmac(_) => Signing::Hmac,
            Self::Ed25519(_) => Signing::Ed25519,
        }
    }

    pub fn public_key(&self) -> Option<String> {
        match self {
            Self::Hmac(_) => None,
            Self::Ed25519(key) => Some(format!("whpk_{}", BASE64.encode(key.verifying_key()))),
        }
    }

    fn sign(&self, prefix: &str, body: &[u8]) -> Vec<u8> {
        match self {
            Self::Hmac(mac) => {
                let mac = mac.as_ref().clone().chain_update(prefix).chain_update(body);
                mac.finalize().into_bytes().to_vec()
            }
            Self::Ed25519(key) => key
                .sign(&[prefix.as_bytes(), body].concat())
                .to_bytes()
                .into(),
        }
    }
}

impl Scheme {
    pub fn new_secret(self, signing: Signing, rng: &mut dyn RngCore) -> String {
        let seed: [u8; 32] = random_bytes(rng);
        match (self, signing) {
            (Self::TimestampedHex, _) => format!("whsec_{}", hex::encode(seed)),
            (_, Signing::Hmac) => format!("whsec_{}", BASE64.encode(seed)),
            (_, Signing::Ed25519) => {
                let pair = SigningKey::from_bytes(&seed).to_keypair_bytes();
                format!("whsk_{}", BASE64.encode(pair))
            }
        }
    }

    /// The key in `secret`, if this scheme can use it.
    pub fn key(self, secret: &str) -> Option<Key> {
        let hmac = |key: &[u8]| Some(Key::Hmac(Box::new(Hmac::new_from_slice(key).ok()?)));
        match (self, secret.split_once('_')?) {
            (Self::TimestampedHex, ("whsec", digits)) => {
                hex::decode_to_slice(digits, &mut [0; 32]).ok()?;
                hmac(secret.as_bytes())
            }
            (Self::StandardWebhooks, ("whsec", encoded)) => {
                let key = BASE64.decode(encoded).ok()?;
                (24..=64).contains(&key.len()).then(|| hmac(&key))?
            }
            (Self::StandardWebhooks, ("whsk", encoded)) => {
                let bytes = BASE64.decode(encoded).ok()?;
                let key = match bytes.as_slice().try_into() {
                    Ok(seed) => SigningKey::from_bytes(seed),
                    Err(_) => SigningKey::from_keypair_bytes(&bytes.try_into().ok()?).ok()?,
                };
                Some(Key::Ed25519(Box::new(key)))
            }
            _ => None,
        }
    }

    /// The form that [`Self::key`] accepts, for an error message.
    pub fn secret_form(self, signing: Signing) -> &'static str {
        match (self, signing) {
            (Self::TimestampedHex, _) => "use whsec_ and 64 hex digits",
            (_, Signing::Hmac) => "use whsec_ and the base64 of 24 to 64 bytes",
            (_, Signing::Ed25519) => "use whsk_ and the base64 of an ed25519 seed or key pair",
        }
    }

    /// The signature header, with one signature for each key.
    pub fn sign<'a>(
        self,
        keys: impl Iterator<Item = &'a Key>,
        event_id: &str,
        seconds: i64,
        body: &[u8],
    ) -> String {
        match self {
            Self::StandardWebhooks => {
                let prefix = format!("{event_id}.{seconds}.");
                let mut header = String::new();
                for key in keys {
                    header.push_str(if header.is_empty() { "" } else { " " });
                    header.push_str(match key.signing() {
                        Signing::Hmac => "v1,",
                        Signing::Ed25519 => "v1a,",
                    });
                    BASE64.encode_string(key.sign(&prefix, body), &mut header);
                }
                header
            }
            Self::TimestampedHex => {
                let prefix = format!("{seconds}.");
                keys.fold(format!("t={seconds}"), |header, key| {
                    header + ",v1=" + &hex::encode(key.sign(&prefix, body))
                })
            }
        }
    }
}
