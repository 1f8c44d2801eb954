//! Times, query strings, policies and the other bodies that callers send.

use proptest::prelude::*;
use redial_engine::api::{Query, WebhookInput, read_json};
use redial_engine::policy::Policy;
use redial_engine::profile::ProfileName;
use redial_engine::time::Timestamp;
use serde_json::{Value, json};

use crate::{any_json, damaged, damaged_text, seeded};

const POLICY: &[&str] = &[
    r#"{"retrySeconds":[1,0.5],"jitter":0.9,"heldPerMinute":2,"breaker":{"probeSeconds":[1e8]},"totalTimeoutMs":9}"#,
];

fn policy(overrides: &Value) -> redial_engine::Result<Policy> {
    Policy::resolve(ProfileName::Standard.profile(), overrides)
}

#[test]
fn a_time_may_have_any_offset_and_must_have_one() {
    for text in [
        "2027-01-04T08:30:00Z",
        "2027-01-04t08:30:00.0004z",
        "2027-01-04 09:30:00+01:00",
        " 2027-01-03T23:00:00-09:30\r\n",
    ] {
        assert_eq!(
            Timestamp::parse(text).unwrap().to_string(),
            "2027-01-04T08:30:00.000Z"
        );
    }
    for text in [
        "2027-01-04T08:30:00",
        "2027-01-04",
        "2027-02-30T00:00:00Z",
        "1969-12-31T23:59:59Z",
        "1798761600",
        "",
    ] {
        assert!(Timestamp::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_query_is_read_as_forms_send_it_and_a_refusal_names_its_parameter() {
    let read = |text| Query::parse(text).log_query();
    let query = read("limit=100&status=HELD&eventType=a%2Eb&eventId=&cursor=7").unwrap();
    assert_eq!(
        (query.limit, query.before, query.event_id, query.event_type),
        (100, Some(7), None, Some("a.b".into()))
    );
    for text in [
        "limit=0",
        "limit=101",
        "limit=1&limit=2",
        "cursor=-1",
        "cursor=9007199254740992",
        "status=done",
        "page=2",
    ] {
        let (error, name) = (read(text).unwrap_err(), text.split('=').next().unwrap());
        assert!(error.message.starts_with(name), "{error}");
    }
}

#[test]
fn a_bad_policy_is_refused_by_the_name_of_its_key() {
    for (overrides, key) in [
        (json!({"retrySeconds": [-1]}), "policy.retrySeconds"),
        (json!({"retrySeconds": [1e300]}), "policy.retrySeconds"),
        (json!({"retrySeconds": null}), "policy.retrySeconds"),
        (json!({"jitter": 1.01}), "policy.jitter"),
        (json!({"heldPerMinute": 0}), "policy.heldPerMinute"),
        (
            json!({"webhookConcurrency": 0}),
            "policy.webhookConcurrency",
        ),
        (json!({"totalTimeoutMs": 1.5}), "policy.totalTimeoutMs"),
        (
            json!({"breaker": {"probeSeconds": []}}),
            "policy.breaker.probeSeconds",
        ),
        (json!({"retention": {"days": 1}}), "policy.retention.days"),
        (json!([1]), "policy"),
    ] {
        let error = policy(&overrides).unwrap_err();
        assert!(
            error.status == 400 && error.message.starts_with(key),
            "{overrides}: {error}"
        );
    }
}

#[test]
fn a_refusal_does_not_repeat_a_string_that_may_be_a_secret() {
    for body in [
        r#"{"headers":"hunter2"}"#,
        r#"{"ordered":"a\", expected hunter2"}"#,
        r#"{"eventTypes":"hunter2"}"#,
    ] {
        let error = read_json::<WebhookInput>(body.as_bytes()).unwrap_err();
        assert!(!error.message.contains("hunter2"), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_time_is_refused_or_shown_as_itself(text in damaged_text(&["2027-01-04T09:30:00.123+01:00", "9999-12-30T22:00:00Z"])) {
        if let Ok(time) = Timestamp::parse(&text) {
            prop_assert_eq!(Timestamp::parse(&time.to_string()), Ok(time));
        }
    }

    #[test]
    fn any_query_is_refused_or_bounded(text in damaged_text(&["limit=100&cursor=12&status=failed&eventId=%C3%A9"])) {
        match Query::parse(&text).log_query() {
            Ok(query) => prop_assert!((1..=100).contains(&query.limit) && query.before.is_none_or(|it| it > 0)),
            Err(error) => prop_assert_eq!(error.status, 400),
        }
    }

    #[test]
    fn any_policy_is_refused_or_has_waits_that_can_be_stored(text in damaged(POLICY), other in any_json(), luck in 0.0..1.0) {
        match policy(&serde_json::from_slice(&text).unwrap_or(other)) {
            Ok(policy) => {
                let waits = [policy.wait_after(0, luck).unwrap_or(0), policy.wait_for_probe(u32::MAX), policy.total_timeout()];
                prop_assert!(waits.iter().all(|wait| (0..1 << 40).contains(wait)));
            }
            Err(error) => prop_assert_eq!(error.status, 400),
        }
    }

    #[test]
    fn any_webhook_body_is_read_or_briefly_refused(body in damaged(&[r#"{"url":"x","ordered":"string \"é","headers":{"a":"b"},"filter":{"/a":[1]}}"#, r#"{"string \"é\", expected":1}"#])) {
        let error = read_json::<WebhookInput>(&body).err();
        prop_assert!(error.is_none_or(|it| it.status == 400 && it.message.len() < 1000));
    }
}
