//! Verifies signatures the way a receiver would.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::HeaderMap;
use ring::{hmac, signature};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "scheme", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Signing {
    /// `v1,<base64>` or `v1a,<base64>` over `<id>.<timestamp>.<body>`.
    StandardWebhooks { header_prefix: String },
    /// `t=<seconds>,v1=<hex>` over `<t>.<body>`, with the secret's text as the key.
    TimestampedHex { header: String },
    /// `<prefix><hex>` over the body alone, with the secret's text as the key.
    BodyHex {
        header: String,
        #[serde(default)]
        prefix: String,
    },
}

/// What a request's headers claim.
#[derive(Debug, Default)]
pub struct Claim {
    pub timestamp: Option<u64>,
    preamble: String,
    hmac: Vec<Vec<u8>>,
    ed25519: Vec<Vec<u8>>,
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<&'a str, String> {
    let value = headers
        .get(name)
        .ok_or_else(|| format!("no {name} header"))?;
    value.to_str().map_err(|_| format!("{name} is not ASCII"))
}

impl Signing {
    pub fn claim(&self, headers: &HeaderMap) -> Result<Claim, String> {
        let mut claim = Claim::default();
        match self {
            Self::StandardWebhooks { header_prefix } => {
                let get = |name| header(headers, &format!("{header_prefix}{name}"));
                let (id, timestamp) = (get("id")?, get("timestamp")?);
                claim.timestamp = Some(seconds(timestamp)?);
                claim.preamble = format!("{id}.{timestamp}.");
                for entry in get("signature")?.split(' ') {
                    match entry.split_once(',') {
                        Some(("v1", text)) => claim.hmac.push(base64(text, "a signature")?),
                        Some(("v1a", text)) => claim.ed25519.push(base64(text, "a signature")?),
                        _ => {}
                    }
                }
            }
            Self::TimestampedHex { header: name } => {
                let entries = header(headers, name)?.split(',');
                let timestamp = entries.clone().find_map(|entry| entry.strip_prefix("t="));
                let timestamp = timestamp.ok_or_else(|| format!("{name} has no t="))?;
                claim.timestamp = Some(seconds(timestamp)?);
                claim.preamble = format!("{timestamp}.");
                let signatures = entries.filter_map(|entry| entry.strip_prefix("v1="));
                claim.hmac = signatures.map(lower_hex).collect::<Result<_, _>>()?;
            }
            Self::BodyHex {
                header: name,
                prefix,
            } => {
                let text = header(headers, name)?.strip_prefix(prefix);
                let text = text.ok_or_else(|| format!("{name} does not start with {prefix}"))?;
                claim.hmac.push(lower_hex(text)?);
            }
        }
        Ok(claim)
    }

    /// `secret` may also be a Standard Webhooks public key, `whpk_…`.
    pub fn verify(&self, secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<(), String> {
        let claim = self.claim(headers)?;
        let signed = [claim.preamble.as_bytes(), body].concat();
        let valid = if let Some(public) = secret.strip_prefix("whpk_") {
            let public = base64(public, "the public key")?;
            let key = signature::UnparsedPublicKey::new(&signature::ED25519, public);
            claim
                .ed25519
                .iter()
                .any(|signature| key.verify(&signed, signature).is_ok())
        } else {
            let key = hmac::Key::new(hmac::HMAC_SHA256, &self.key(secret)?);
            claim
                .hmac
                .iter()
                .any(|signature| hmac::verify(&key, &signed, signature).is_ok())
        };
        let count = claim.hmac.len() + claim.ed25519.len();
        let mismatch = || format!("{count} signature(s), and none matches the bytes received");
        valid.then_some(()).ok_or_else(mismatch)
    }

    fn key(&self, secret: &str) -> Result<Vec<u8>, String> {
        let Self::StandardWebhooks { .. } = self else {
            return Ok(secret.into());
        };
        let encoded = secret
            .strip_prefix("whsec_")
            .ok_or("the secret lacks whsec_")?;
        let key = base64(encoded, "the secret")?;
        match key.len() {
            24..=64 => Ok(key),
            length => Err(format!("the key has {length} bytes, not 24 to 64")),
        }
    }
}

fn seconds(text: &str) -> Result<u64, String> {
    text.parse()
        .map_err(|_| format!("the timestamp {text:?} is not whole seconds"))
}

fn base64(text: &str, what: &str) -> Result<Vec<u8>, String> {
    BASE64_STANDARD
        .decode(text)
        .map_err(|_| format!("{what} is not base64"))
}

fn lower_hex(text: &str) -> Result<Vec<u8>, String> {
    let bytes = hex::decode(text)
        .ok()
        .filter(|bytes| hex::encode(bytes) == text);
    bytes.ok_or_else(|| "a signature is not lower-case hex".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeded;
    use proptest::prelude::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect()
    }

    fn standard() -> Signing {
        Signing::StandardWebhooks {
            header_prefix: "webhook-".into(),
        }
    }

    fn timestamped() -> Signing {
        Signing::TimestampedHex {
            header: "Sig".into(),
        }
    }

    // The expected signatures come from Python's `hmac` module.
    #[test]
    fn each_scheme_accepts_a_known_signature_of_that_body_alone() {
        let secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX";
        let body_hex = Signing::BodyHex {
            header: "Sig".into(),
            prefix: "sha256=".into(),
        };
        let samples = [
            (
                standard(),
                headers(&[
                    ("webhook-id", "a"),
                    ("webhook-timestamp", "1"),
                    (
                        "webhook-signature",
                        "v2,x v1,GYqGXZ214H/q44wzM9mHb9Lg2SXAvrtZD0S+zz3sjAA=",
                    ),
                ]),
            ),
            (
                timestamped(),
                headers(&[(
                    "sig",
                    "t=1,v1=36dea676045a6c338bce3bcd9390904326078667f087c46427d5c3a707c77d9b",
                )]),
            ),
            (
                body_hex,
                headers(&[(
                    "sig",
                    "sha256=0a3c4b9bccfbb9e1b43fca20df5cde51d9145ca79e95595c96f6ec2813f72c44",
                )]),
            ),
        ];
        for (signing, headers) in samples {
            assert_eq!(signing.verify(secret, &headers, b"{}"), Ok(()));
            assert!(signing.verify(secret, &headers, b"{ }").is_err());
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn arbitrary_headers_never_verify(text in "(t=|v1=|v1,|v1a,|,| |[0-9a-f]{2}|[!-~]){0,12}") {
            let secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX";
            let headers = headers(&[
                ("webhook-id", "a"), ("webhook-timestamp", "1"), ("webhook-signature", &text), ("sig", &text),
            ]);
            for signing in [standard(), timestamped()] {
                prop_assert!(signing.verify(secret, &headers, b"body").is_err());
            }
        }
    }
}
