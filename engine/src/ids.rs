//! Ids that look random, yet lead back to their position with no index.

use std::hash::Hasher;

use rand_core::RngCore;
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;
use uuid::{Builder, Uuid};

use crate::{LAST_SEQ, Seq};

const POSITION_BITS: u64 = (1 << 62) - 1;

/// Makes UUIDs whose lower half hides a position. Look-ups must compare the whole id.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct IdKey([u8; 16]);

impl IdKey {
    pub fn random(rng: &mut dyn RngCore) -> Self {
        Self(random_bytes(rng))
    }

    /// `salt` keeps ids apart when a restored backup uses a position a second time.
    pub fn mint(&self, seq: Seq, salt: &[u8]) -> Uuid {
        let mut hasher = SipHasher13::new_with_key(&self.0);
        hasher.write(&seq.to_le_bytes());
        hasher.write(salt);
        let upper = (hasher.finish() & !0xf000) | 0x4000;
        let lower = (seq as u64 ^ self.mask(upper)) & POSITION_BITS;
        Uuid::from_u64_pair(upper, lower | 1 << 63)
    }

    /// The position inside `id`, if it could be one of ours.
    pub fn position(&self, id: &str) -> Option<Seq> {
        let (upper, lower) = Uuid::try_parse(id).ok()?.as_u64_pair();
        let seq = ((lower ^ self.mask(upper)) & POSITION_BITS) as Seq;
        (seq <= LAST_SEQ).then_some(seq)
    }

    fn mask(&self, upper: u64) -> u64 {
        SipHasher13::new_with_key(&self.0).hash(&upper.to_le_bytes())
    }
}

pub fn random_bytes<const N: usize>(rng: &mut dyn RngCore) -> [u8; N] {
    let mut bytes = [0; N];
    rng.fill_bytes(&mut bytes);
    bytes
}

pub fn random_uuid(rng: &mut dyn RngCore) -> String {
    let uuid = Builder::from_random_bytes(random_bytes(rng)).into_uuid();
    uuid.to_string()
}

pub fn is_uuid(text: &str) -> bool {
    text.len() == 36 && Uuid::try_parse(text).is_ok()
}

/// Whether `text` is 1 to `longest` letters, digits, `_` or `-`.
pub fn is_plain_id(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}
