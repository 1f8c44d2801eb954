//! Secrets, tokens, ids and the rate limit on a token.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use proptest::prelude::*;
use redial_engine::LAST_SEQ;
use redial_engine::access::{Home, TOKEN_PREFIX, bearer};
use redial_engine::ids::{IdKey, is_uuid};
use redial_engine::rate_limit::{Allowance, RateLimiter};
use redial_engine::signing::{Scheme, Signing};
use redial_engine::vault::{MasterKey, Vault};

use crate::{damaged_text, seeded};

/// Counts up from a seed, which is all the randomness that these tests need.
struct Counter(u64);

impl rand_core::RngCore for Counter {
    fn next_u32(&mut self) -> u32 {
        self.next_u64() as u32
    }

    fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(1);
        self.0
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        rand_core::impls::fill_bytes_via_next(self, bytes);
    }
}

#[test]
fn sw_02_a_standard_secret_has_24_to_64_bytes() {
    let is_usable = |length| {
        Scheme::StandardWebhooks
            .key(&format!("whsec_{}", BASE64.encode(vec![7; length])))
            .is_some()
    };
    assert_eq!(
        [0, 23, 24, 64, 65].map(is_usable),
        [false, false, true, true, false]
    );
}

#[test]
fn cx_10_a_hex_secret_has_64_digits() {
    let is_usable = |digits: String| {
        Scheme::TimestampedHex
            .key(&format!("whsec_{digits}"))
            .is_some()
    };
    assert_eq!(
        [
            "a".repeat(63),
            "a".repeat(64),
            "a".repeat(66),
            "g".repeat(64)
        ]
        .map(is_usable),
        [false, true, false, false]
    );
}

#[test]
fn sw_13_a_key_pair_whose_halves_do_not_belong_together_is_refused() {
    let secret = Scheme::StandardWebhooks.new_secret(Signing::Ed25519, &mut Counter(1));
    let mut pair = BASE64.decode(&secret["whsk_".len()..]).unwrap();
    let public_key = |bytes: &[u8]| {
        Scheme::StandardWebhooks
            .key(&format!("whsk_{}", BASE64.encode(bytes)))?
            .public_key()
    };
    assert_eq!(
        public_key(&pair[..32]),
        Some(format!("whpk_{}", BASE64.encode(&pair[32..])))
    );
    assert_eq!(public_key(&pair), public_key(&pair[..32]));
    pair[0] ^= 1;
    assert_eq!(public_key(&pair), None);
}

#[test]
fn bearer_may_be_in_any_letter_case() {
    let headers = [
        "Bearer abc",
        " bEaReR \t abc ",
        "Basic abc",
        "Bearer",
        "Bearerabc",
    ];
    assert_eq!(
        headers.map(bearer),
        [Some("abc"), Some("abc"), None, None, None]
    );
}

#[test]
fn cx_24_a_rate_limit_slides_over_sixty_seconds_and_refused_calls_do_not_count() {
    let (mut limiter, allowance) = (
        RateLimiter::default(),
        [Allowance {
            holder: "key".into(),
            per_minute: 2,
        }],
    );
    let admitted = [0, 30_000, 30_001, 59_999, 60_000, 89_999, 90_000]
        .map(|now| limiter.admit(&allowance, now).unwrap().admitted);
    assert_eq!(admitted, [true, true, false, false, true, false, true]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_token_leads_back_to_its_home(workspace in "[A-Za-z0-9_-]{1,64}", number: u32, seed: u64) {
        let home = Home { workspace, number };
        prop_assert_eq!(Home::of(&home.mint(TOKEN_PREFIX, &mut Counter(seed)), TOKEN_PREFIX), Some(home));
    }

    #[test]
    fn any_key_names_a_plain_workspace_or_gets_401(text in damaged_text(&["cxp_ro_00000000000000000000000000000000000000000000000161636d65", "cxp_full_"])) {
        match Home::of_key(&text) {
            Ok(home) => prop_assert!(home.workspace.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))),
            Err(error) => prop_assert_eq!(error.status, 401),
        }
    }

    #[test]
    fn any_secret_is_refused_or_signs(text in damaged_text(&["whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=", "whsk_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="])) {
        let scheme = Scheme::StandardWebhooks;
        prop_assert!(scheme.key(&text).is_none_or(|key| scheme.sign([&key].into_iter(), "id", 1, b"").starts_with("v1")));
    }

    #[test]
    fn an_id_is_a_version_4_uuid_that_leads_back_to_its_position(seq in 0..=LAST_SEQ, salt: Vec<u8>, seed: u64) {
        let key = IdKey::random(&mut Counter(seed));
        let id = key.mint(seq, &salt);
        prop_assert_eq!((id.get_version_num(), is_uuid(&id.to_string())), (4, true));
        prop_assert_eq!(key.position(&id.to_string().to_uppercase()), Some(seq));
    }

    #[test]
    fn any_id_has_no_position_or_one_that_storage_can_take(text in damaged_text(&["0f3a5c7e-9b1d-4f2a-8c6e-1d3b5f7a9c2e"])) {
        prop_assert!(IdKey::random(&mut Counter(1)).position(&text).is_none_or(|seq| (0..=LAST_SEQ).contains(&seq)));
    }

    #[test]
    fn a_sealed_secret_opens_with_its_own_key_alone(secret: String, seed: u64) {
        let vault = |byte| Vault { current: MasterKey::parse(&BASE64.encode([byte; 32])).unwrap(), previous: Vec::new() };
        let sealed = vault(1).seal(&secret, &mut Counter(seed));
        prop_assert_eq!([vault(1).open(&sealed), vault(2).open(&sealed)], [Some(secret), None]);
    }
}
