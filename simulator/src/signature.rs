//! A receiver's check of a signature, which shares no code with the engine's signing.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signature, Verifier, VerifyingKey};
use hmac::{Hmac, Mac};
use sha2::Sha256;

use crate::Arrival;

pub fn is_signed_by(arrival: &Arrival, secret: &str) -> bool {
    check(arrival, secret).unwrap_or(false)
}

fn check(arrival: &Arrival, secret: &str) -> Option<bool> {
    let seconds = arrival.at / 1000;
    let Some(header) = arrival.header("webhook-signature") else {
        let header = arrival
            .header("shortcut-signature")
            .or(arrival.header("x-casexchange-signature"))?;
        let signed = [format!("{seconds}.").as_bytes(), &arrival.body].concat();
        return Some(
            header
                == format!(
                    "t={seconds},v1={}",
                    hex::encode(hmac(secret.as_bytes(), &signed)?)
                ),
        );
    };
    let timestamp = arrival
        .header("webhook-timestamp")
        .filter(|it| *it == seconds.to_string())?;
    let signed = [
        format!("{}.{timestamp}.", arrival.event_id()).as_bytes(),
        &arrival.body,
    ]
    .concat();
    let (kind, key) = secret.split_once('_')?;
    let key = BASE64.decode(key).ok()?;
    let is_valid = |entry: &str| {
        let (version, signature) = entry.split_once(',')?;
        let signature = BASE64.decode(signature).ok()?;
        Some(match (kind, version) {
            ("whsec", "v1") => signature == hmac(&key, &signed)?,
            ("whsk", "v1a") => {
                let public = VerifyingKey::from_bytes(key.last_chunk()?).ok()?;
                public
                    .verify(&signed, &Signature::from_slice(&signature).ok()?)
                    .is_ok()
            }
            _ => false,
        })
    };
    Some(header.split(' ').any(|entry| is_valid(entry) == Some(true)))
}

fn hmac(key: &[u8], text: &[u8]) -> Option<Vec<u8>> {
    Some(
        Hmac::<Sha256>::new_from_slice(key)
            .ok()?
            .chain_update(text)
            .finalize()
            .into_bytes()
            .to_vec(),
    )
}
