//! What resolvers, receivers and record sources say.

use proptest::prelude::*;
use redial_engine::dns::{Resolution, read_answers};
use redial_engine::outcome::{Answer, Cause, Outcome};
use redial_engine::time::{DAY, HOUR};

use crate::{damaged, damaged_text, seeded};

const FOUR: &str = r#"{"Status":0,"Answer":[{"type":5,"TTL":30,"data":"b.example."},{"type":1,"TTL":60,"data":"93.184.215.14"}]}"#;
const SIX: &str = r#"{"Status":0,"Answer":[{"type":28,"TTL":999999,"data":"fd00::1"}]}"#;
const EMPTY: &str = r#"{"Status":0}"#;
/// 2027-01-01T00:00:00Z.
const NOW: i64 = 1_798_761_600_000;

fn resolve(four: &str, six: &str) -> (Resolution, i64) {
    read_answers([four.as_bytes(), six.as_bytes()])
}

fn asked_wait(text: &str) -> Option<i64> {
    Answer {
        retry_after: Some(text.into()),
        ..Answer::default()
    }
    .asked_wait(NOW)
}

#[test]
fn every_address_of_a_name_counts_for_the_shortest_ttl_and_an_hour_at_most() {
    let [four, six] = ["93.184.215.14", "fd00::1"].map(|it| it.parse().unwrap());
    assert_eq!(
        resolve(FOUR, SIX),
        (Resolution::Found(vec![four, six]), 30_000)
    );
    assert_eq!(resolve(EMPTY, SIX), (Resolution::Found(vec![six]), HOUR));
}

#[test]
fn sc_06_all_03_a_missing_name_is_told_from_a_broken_resolver() {
    for (four, six, expected) in [
        (EMPTY, EMPTY, Resolution::Nothing),
        (
            r#"{"Status":3}"#,
            r#"{"Status":3,"Answer":null}"#,
            Resolution::Nothing,
        ),
        (FOUR, r#"{"Status":2}"#, Resolution::Nothing),
        (FOUR, r#"{"Status":5}"#, Resolution::ResolverDown),
        (FOUR, "<html>", Resolution::ResolverDown),
        (
            FOUR,
            &SIX.replace("fd00::1", "nonsense"),
            Resolution::ResolverDown,
        ),
    ] {
        assert_eq!(resolve(four, six), (expected, 0), "{four} {six}");
    }
}

#[test]
fn sw_09_retry_after_is_seconds_or_any_http_date() {
    for (text, expected) in [
        (" 120 ", Some(120_000)),
        ("0", Some(0)),
        ("99999999999999999999999", Some(DAY)),
        ("Fri, 01 Jan 2027 00:02:00 GMT", Some(120_000)),
        ("Friday, 01-Jan-27 00:02:00 GMT", Some(120_000)),
        ("Fri Jan  1 00:02:00 2027", Some(120_000)),
        ("Thu, 01 Jan 1970 00:00:00 GMT", Some(0)),
        ("Fri, 31 Dec 9999 23:59:59 GMT", Some(DAY)),
        ("-5", None),
        ("NaN", None),
        ("Infinity", None),
        ("soon", None),
        ("", None),
    ] {
        assert_eq!(asked_wait(text), expected, "{text}");
    }
}

#[test]
fn sc_18_sc_32_a_record_is_whole_json_or_gone_or_tried_again() {
    let read = |status, body: &str| {
        Outcome::of_record(Answer {
            status,
            body: body.into(),
            ..Answer::default()
        })
    };
    assert_eq!(
        read(200, "\u{feff}{\"a\": 1.10}\r\n"),
        Ok(b"{\"a\": 1.10}".into())
    );
    for status in [404, 410] {
        assert_eq!(
            read(status, "{}"),
            Err(Outcome::Ended(Cause::ObjectNotFound))
        );
    }
    for (status, body) in [
        (200, ""),
        (200, "{"),
        (200, "1} {"),
        (204, "{}"),
        (302, "{}"),
        (500, "{}"),
    ] {
        assert!(
            matches!(read(status, body), Err(Outcome::Deferred(_))),
            "{status} {body}"
        );
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_dns_answer_has_addresses_or_is_not_remembered(four in damaged(&[FOUR, EMPTY]), six in damaged(&[SIX, EMPTY])) {
        match read_answers([&four, &six]) {
            (Resolution::Found(addresses), lifetime) => prop_assert!(!addresses.is_empty() && (0..=HOUR).contains(&lifetime)),
            (_, lifetime) => prop_assert_eq!(lifetime, 0),
        }
    }

    #[test]
    fn any_retry_after_is_ignored_or_within_a_day(text in damaged_text(&["86400", "1e300", "Fri, 01 Jan 2027 00:02:00 GMT", "Fri Jan  1 00:02:00 2027"])) {
        prop_assert!(asked_wait(&text).is_none_or(|wait| (0..=DAY).contains(&wait)));
    }
}
