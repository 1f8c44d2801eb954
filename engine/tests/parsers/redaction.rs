//! SC-10: what an excerpt hides, and what it leaves alone.

use proptest::prelude::*;
use redial_engine::redact::{excerpt, spellings};

use crate::seeded;

const OWN_SECRET: &str = "whsec_ab/cd+efGHIJklmnOPQRstuv/xyz0123456789+A=";

/// Each text, and the part of it that must not be shown.
const SENSITIVE: &[(&str, &str)] = &[
    ("AUTHORIZATION: bEaReR zqxjkvwp", "zqxjkvwp"),
    ("you sent Bearer zq.xj-kv_wp", "zq.xj-kv_wp"),
    ("Basic enF4ajprdndw", "enF4ajprdndw"),
    (r#"{"api_key": "zq xj kv"}"#, "zq xj kv"),
    (r#"{\"password\":\"zqxjkvwp\"}"#, "zqxjkvwp"),
    ("?access_token=zqxjkvwp&x=1", "zqxjkvwp"),
    ("postgres://zqxj:kvwp@db", "zqxj:kvwp"),
    ("sk_test_zqxjkvwp", "zqxjkvwp"),
    (
        "eyJhbGciOiJub25lIn0.eyJ6cSI6MX0.zqxj",
        "eyJhbGciOiJub25lIn0.eyJ6cSI6MX0.zqxj",
    ),
    (
        "9f8e7d6c5b4a39281706f5e4d3c2b1a09f8e7d6c",
        "9f8e7d6c5b4a39281706f5e4d3c2b1a09f8e7d6c",
    ),
    ("zq.xj+kv@wp.example.com", "zq.xj+kv@wp.example.com"),
    ("zqxj%40wp.example", "zqxj%40wp.example"),
    ("zqxjé@wp.example", "zqxjé@wp.example"),
    ("zqxj@bücher.example", "zqxj@bücher.example"),
    ("+1 (415) 555-0132", "(415) 555-0132"),
    ("415.555.0132", "415.555.0132"),
    ("+442079460958", "442079460958"),
    ("020 7946 0958", "020 7946 0958"),
    (OWN_SECRET, "ab/cd+efGHIJ"),
    (
        r"ab\/cd+efGHIJklmnOPQRstuv\/xyz0123456789+A=",
        r"ab\/cd+efGHIJ",
    ),
    (
        "ab%2Fcd%2BefGHIJklmnOPQRstuv%2Fxyz0123456789%2BA%3D",
        "ab%2Fcd%2BefGHIJ",
    ),
];

fn shown(text: &str) -> String {
    excerpt(text.as_bytes(), &spellings(OWN_SECRET))
}

#[test]
fn sc_10_secrets_and_contact_details_are_hidden_wherever_the_cut_falls() {
    for (text, hidden) in SENSITIVE {
        assert!(shown(text).contains("[redacted]"), "{text}");
        let pieces: Vec<String> = hidden
            .chars()
            .collect::<Vec<_>>()
            .windows(3)
            .map(String::from_iter)
            .collect();
        for start in [0, 470, 485, 490, 494, 497] {
            let shown = shown(&format!("{}{text} and so on", " ".repeat(start)));
            assert!(
                !pieces.iter().any(|piece| shown.contains(piece)),
                "{}",
                shown.trim()
            );
        }
    }
}

#[test]
fn sc_10_a_token_that_runs_far_past_the_cut_is_hidden() {
    let long = "eyJ6cSI6MX0".repeat(200);
    for token in [
        format!("eyJhbGciOiJub25lIn0.{long}.zqxj"),
        format!("Bearer {long}"),
        format!("-----BEGIN PRIVATE KEY-----\n{long}"),
    ] {
        let shown = shown(&format!("{}{token}", "é ".repeat(200)));
        assert!(!shown.contains("eyJ"), "{shown}");
    }
}

#[test]
fn sc_10_the_search_reads_past_a_long_secret_but_not_through_a_whole_answer() {
    let after_token = |length| {
        shown(&format!(
            "token={} from zqxj@wp.example today",
            "x".repeat(length)
        ))
    };
    assert_eq!(after_token(6000), "token=[redacted] from [redacted] today");
    for length in [6380, 60_000] {
        assert_eq!(after_token(length), "token=[redacted]");
    }
}

#[test]
fn sc_10_ordinary_text_is_left_alone() {
    for text in [
        "Service Unavailable",
        r#"{"error":"invalid signature","code":401,"retry":false,"amount":1234.56}"#,
        "Missing Bearer token.",
        "Basic Authentication is required",
        "The token has expired; the key is unknown",
        "2027-01-04T09:30:00.123+01:00, 04.01.2027, 01/04/2027, Mon Jan  4 09:30:05 2027",
        "at 1798761600 or 1798761600123, from 93.184.215.14, version 1.100.2024",
        "evt_9b2e4c6a8d0f1e3b5a7c9d2f4e6b8a0c 00000000-0000-4000-8000-000000000001",
        "<html><head><title>502 Bad Gateway</title></head><body>nginx/1.27.0</body></html>",
        "at handler (/app/node_modules/@scope/pkg/index.js:120:15) task_processing failed",
    ] {
        assert_eq!(shown(text), text);
    }
}

#[test]
fn sc_10_all_05_the_cut_counts_characters_and_bytes_that_are_not_text_are_replaced() {
    assert_eq!(shown(&"€".repeat(501)), "€".repeat(500));
    assert_eq!(excerpt(b"a\xff\0b", &[]), "a\u{fffd}\0b");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_uuid_or_time_is_left_alone(id in "[0-9a]{8}(-[0-9]{4}){3}-[0-9]{12}", millis in 0..1i64 << 42) {
        let text = format!(r#"{{"id":"{id}","at":"{}"}}"#, redial_engine::time::Timestamp(millis));
        prop_assert_eq!(shown(&text), text);
    }

    #[test]
    fn an_own_secret_is_hidden_among_any_bytes(before in prop::collection::vec(any::<u8>(), 0..520), after: Vec<u8>) {
        let shown = excerpt(&[&before, OWN_SECRET.as_bytes(), &after].concat(), &spellings(OWN_SECRET));
        prop_assert!(shown.chars().count() <= 500 && !shown.contains("whsec") && !shown.contains("ab/cd"));
    }
}
