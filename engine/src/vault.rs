//! Encryption of secrets at rest, under a master key that can be changed.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chacha20poly1305::aead::Aead;
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use rand_core::RngCore;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::ids::random_bytes;

const NONCE_BYTES: usize = 24;

/// A secret as it is stored: the base64 of a nonce and the ciphertext.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sealed(pub String);

/// Tells master keys apart without giving one away.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct KeyId(String);

#[derive(Clone)]
pub struct MasterKey {
    id: KeyId,
    cipher: XChaCha20Poly1305,
}

impl MasterKey {
    /// Reads 32 bytes in base64.
    pub fn parse(text: &str) -> Option<Self> {
        let bytes = BASE64.decode(text.trim()).ok()?;
        let digest = Sha256::new_with_prefix("redial master key id").chain_update(&bytes);
        Some(Self {
            id: KeyId(hex::encode(&digest.finalize()[..8])),
            cipher: XChaCha20Poly1305::new_from_slice(&bytes).ok()?,
        })
    }
}

/// The present master key, and earlier ones that may still open what is stored.
#[derive(Clone)]
pub struct Vault {
    pub current: MasterKey,
    pub previous: Vec<MasterKey>,
}

impl Vault {
    pub fn key_id(&self) -> &KeyId {
        &self.current.id
    }

    pub fn has(&self, id: &KeyId) -> bool {
        self.keys().any(|key| key.id == *id)
    }

    pub fn seal(&self, secret: &str, rng: &mut dyn RngCore) -> Sealed {
        let nonce: [u8; NONCE_BYTES] = random_bytes(rng);
        let sealed = self
            .current
            .cipher
            .encrypt(&nonce.into(), secret.as_bytes());
        let sealed = sealed.expect("only a message of 256 GiB is too long to encrypt");
        Sealed(BASE64.encode([&nonce[..], &sealed].concat()))
    }

    pub fn open(&self, sealed: &Sealed) -> Option<String> {
        let bytes = BASE64.decode(&sealed.0).ok()?;
        let (nonce, ciphertext) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let open = |key: &MasterKey| key.cipher.decrypt(nonce.into(), ciphertext).ok();
        String::from_utf8(self.keys().find_map(open)?).ok()
    }

    pub fn seal_headers(
        &self,
        headers: BTreeMap<String, String>,
        rng: &mut dyn RngCore,
    ) -> Vec<(String, Sealed)> {
        headers
            .into_iter()
            .map(|(name, value)| (name, self.seal(value.trim(), rng)))
            .collect()
    }

    /// Opens the values of headers, or none if any one is unreadable.
    pub fn open_headers(&self, headers: &[(String, Sealed)]) -> Option<Vec<(String, String)>> {
        let open = |(name, value): &(String, Sealed)| Some((name.clone(), self.open(value)?));
        headers.iter().map(open).collect()
    }

    /// Moves `sealed` to the present key. What no key opens is left as it is.
    pub fn reseal(&self, sealed: &mut Sealed, rng: &mut dyn RngCore) {
        if let Some(secret) = self.open(sealed) {
            *sealed = self.seal(&secret, rng);
        }
    }

    fn keys(&self) -> impl Iterator<Item = &MasterKey> {
        std::iter::once(&self.current).chain(&self.previous)
    }
}
