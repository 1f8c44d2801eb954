//! Publish bodies, and the filters that look inside them.

use bytes::Bytes;
use proptest::prelude::*;
use redial_engine::Result;
use redial_engine::api::{Draft, read_batch, read_event};
use redial_engine::event::{Envelope, Form, PAYLOAD_LIMIT};
use redial_engine::filter::Filter;
use redial_engine::profile::ProfileName;
use serde_json::{Value, json};

use crate::{any_json, damaged, seeded};

const EVENTS: &[&str] = &[
    r#"{"type":"a.b","id":"x-1","occurredAt":"2027-01-04T09:30:00+01:00","data":{"z":[1.10,"\u00e9"]}}"#,
    r#"{"type":"a.b","body":"a=1&b=\u0000","contentType":"text/plain"}"#,
    r#"{"type":"a.b","record":"invoices/7"}"#,
];

fn read(text: impl Into<Bytes>) -> Result<Draft> {
    read_event(&text.into(), ProfileName::Standard.profile())
}

fn with_data(data: &str) -> String {
    format!(r#"{{"type":"a.b","data":{data}}}"#)
}

fn filter(fields: Value) -> Filter {
    serde_json::from_value(fields).unwrap()
}

#[test]
fn data_keeps_its_bytes_through_a_byte_order_mark_and_crlf() {
    for data in [
        r#"{"z":1,"2":0,"a":9007199254740993,"f":1.10,"z":2}"#,
        "[1,\r\n 2]",
        r#""\u0000\ud800""#,
        "1e999",
        "null",
    ] {
        let request = format!("\u{feff}{{\r\n\"type\": \"a.b\",\r\n\"data\": {data}\r\n}}\r\n");
        assert_eq!(read(request).unwrap().bytes, data);
    }
}

#[test]
fn deep_nesting_is_carried_whole_or_refused_and_never_overflows_the_stack() {
    let deep = format!(
        r#"{{"deep":{}{},"currency":"EUR"}}"#,
        "[".repeat(200_000),
        "]".repeat(200_000)
    );
    assert_eq!(read(with_data(&deep)).unwrap().bytes, deep);
    assert!(filter(json!({"/currency": ["EUR"]})).matches(deep.as_bytes()));
    assert_eq!(
        read(with_data(&"[".repeat(200_000))).unwrap_err().status,
        400
    );
    assert_eq!(
        read(format!(r#"{{"type":{deep},"data":1}}"#))
            .unwrap_err()
            .status,
        400
    );
}

#[test]
fn a_payload_may_be_1_mib_and_a_batch_1000_events() {
    let of_size = |size: usize| {
        read(with_data(&format!("\"{}\"", "x".repeat(size - 2))))
            .err()
            .map(|it| it.status)
    };
    assert_eq!(
        [PAYLOAD_LIMIT, PAYLOAD_LIMIT + 1].map(of_size),
        [None, Some(413)]
    );
    let of_count = |count| {
        let request = format!(
            r#"{{"events":[{}]}}"#,
            vec![with_data("1"); count].join(",")
        );
        read_batch(&request.into(), ProfileName::Standard.profile())
            .err()
            .map(|it| it.status)
    };
    assert_eq!([0, 1000, 1001].map(of_count), [Some(400), None, Some(413)]);
}

#[test]
fn a_refusal_names_its_field() {
    for (fields, field) in [
        (r#""type":"a..b","data":1"#, "type"),
        (r#""type":"a\"b","data":1"#, "type"),
        (r#""type":"a","id":"a.b","data":1"#, "id"),
        (
            r#""type":"a","occurredAt":"2027-01-04","data":1"#,
            "occurredAt",
        ),
        (r#""type":"a""#, "data"),
        (r#""type":"a","data":1,"body":"""#, "data"),
        (
            r#""type":"a","body":"","contentType":"a/b\r\nX: y""#,
            "contentType",
        ),
        (r#""type":"a","record":"a/../b""#, "record"),
        (r#""type":"a","record":"a?b""#, "record"),
        (r#""type":"a","data":1,"extra":1"#, "extra"),
    ] {
        let error = read(format!("{{{fields}}}")).unwrap_err();
        assert!(
            error.status == 400 && error.message.starts_with(field),
            "{fields}: {error}"
        );
    }
}

#[test]
fn a_filter_reads_pointers_and_values_as_json_means_them() {
    let data = br#"{"a/b":{"~":[10,1.0]},"big":9007199254740993,"\ud800":0,"\u0065":"\u00e9","none":null}"#;
    for (fields, expected) in [
        (json!({"/a~1b/~0/1": [1], "/e": ["x", "é"]}), true),
        (json!({"/a~1b/~0/1": [1], "/e": ["x"]}), false),
        (json!({"/a~1b/~0/01": [1]}), false),
        (json!({"/a~1b/~0/+1": [1]}), false),
        (json!({"/a~1b/~0/0": ["10"]}), false),
        (json!({"/big": [9_007_199_254_740_993_u64]}), true),
        (json!({"/big": [9_007_199_254_740_992_u64]}), false),
        (json!({"/none": [null]}), true),
        (json!({"/absent": [null]}), false),
    ] {
        assert_eq!(filter(fields.clone()).matches(data), expected, "{fields}");
    }
    for fields in [
        json!({"a": [1]}),
        json!({"/a~": [1]}),
        json!({"/a": []}),
        json!({"/a": [[1]]}),
    ] {
        assert!(filter(fields.clone()).check().is_err(), "{fields}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_publish_is_refused_or_makes_a_sound_envelope(request in damaged(EVENTS)) {
        match read(request) {
            Ok(draft) if draft.form == Form::Data => {
                let id = draft.id.unwrap_or_default();
                let body = Envelope::Standard.wrap(&id, &draft.event_type, draft.occurred_at.unwrap_or(0), &draft.bytes);
                let envelope: Value = serde_json::from_slice(&body).unwrap();
                prop_assert_eq!([&envelope["id"], &envelope["type"]], [&id, &draft.event_type]);
            }
            Ok(draft) => prop_assert!(std::str::from_utf8(&draft.bytes).is_ok()),
            Err(error) => prop_assert_eq!(error.status, 400),
        }
    }

    #[test]
    fn any_text_is_carried_as_a_body(body in "(?s).{0,40}") {
        prop_assert_eq!(read(json!({"type": "a", "body": body}).to_string()).unwrap().bytes, body);
    }

    #[test]
    fn a_filter_agrees_with_a_full_parse(data in any_json(), pointer in "(/([ab01]|~0|~1)?){0,2}") {
        let found = data.pointer(&pointer).filter(|it| !it.is_array() && !it.is_object());
        let allowed = filter(json!({&pointer: [found.unwrap_or(&Value::Null)]}));
        prop_assert_eq!(allowed.matches(format!("{data:#}").as_bytes()), found.is_some());
    }
}
