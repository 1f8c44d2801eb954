//! `{placeholders}` in the paths, headers and bodies of a target's requests.

use anyhow::{Result, bail};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex_lite::{Captures, Regex};
use serde_json::Value;
use std::sync::LazyLock;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([a-z_][a-z0-9_.]*)(?::(json|ms))?\}").unwrap());

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// The dotted names of all the placeholders in a template.
pub fn names(template: &Value) -> Vec<String> {
    match template {
        Value::String(text) => PLACEHOLDER
            .captures_iter(text)
            .map(|found| found[1].to_owned())
            .collect(),
        Value::Array(items) => items.iter().flat_map(names).collect(),
        Value::Object(fields) => fields.values().flat_map(names).collect(),
        _ => Vec::new(),
    }
}

pub fn text(template: &str, arguments: &Value) -> Result<String> {
    fill(template, arguments, str::to_owned)
}

pub fn path(template: &str, arguments: &Value) -> Result<String> {
    fill(template, arguments, |value| {
        utf8_percent_encode(value, RESERVED).to_string()
    })
}

/// JSON text. A string that is one placeholder takes that value's type, and its key is left out
/// when there is no value. `{name:json}` is spliced in byte for byte.
pub fn json(template: &Value, arguments: &Value) -> Result<Option<String>> {
    Ok(Some(match template {
        Value::String(string) => match PLACEHOLDER.captures(string) {
            Some(found) if found[0] == **string => match value_of(&found, arguments) {
                Value::Null => return Ok(None),
                Value::String(raw) if filter(&found) == "json" => raw,
                value => value.to_string(),
            },
            _ => Value::from(text(string, arguments)?).to_string(),
        },
        Value::Array(items) => {
            let items = items
                .iter()
                .filter_map(|item| json(item, arguments).transpose());
            format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(","))
        }
        Value::Object(fields) => {
            let mut members = Vec::new();
            for (key, field) in fields {
                let key = Value::from(key.as_str());
                members.extend(json(field, arguments)?.map(|field| format!("{key}:{field}")));
            }
            format!("{{{}}}", members.join(","))
        }
        other => other.to_string(),
    }))
}

/// A value as it reads in a URL or a header.
pub fn plain(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

fn fill(template: &str, arguments: &Value, escape: fn(&str) -> String) -> Result<String> {
    let mut missing = None;
    let filled = PLACEHOLDER.replace_all(template, |found: &Captures| {
        let value = value_of(found, arguments);
        if value.is_null() {
            missing = Some(found[0].to_owned());
        }
        escape(&plain(&value))
    });
    match missing {
        Some(name) => bail!("{name} has no value: no earlier `result` names it"),
        None => Ok(filled.into_owned()),
    }
}

fn filter<'a>(found: &Captures<'a>) -> &'a str {
    found.get(2).map_or("", |filter| filter.as_str())
}

fn value_of(found: &Captures, arguments: &Value) -> Value {
    let value = found[1]
        .split('.')
        .fold(arguments, |value, key| &value[key]);
    if filter(found) == "ms" {
        milliseconds(value)
    } else {
        value.clone()
    }
}

fn milliseconds(seconds: &Value) -> Value {
    match seconds {
        Value::Array(list) => list.iter().map(milliseconds).collect(),
        _ => seconds
            .as_f64()
            .map(|seconds| (seconds * 1000.0).round() as u64)
            .into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeded;
    use proptest::prelude::*;
    use serde_json::json;

    #[test]
    fn a_body_keeps_types_and_bytes_and_drops_what_has_no_value() {
        let template =
            json!({"a": "{t.x:ms}", "b": "{data:json}", "c": "{absent}", "d": ["{t.x}"]});
        let arguments = json!({"t": {"x": 1.5}, "data": r#"{"z":1.10,"a":2}"#});
        let body = super::json(&template, &arguments).unwrap().unwrap();
        assert_eq!(body, r#"{"a":1500,"b":{"z":1.10,"a":2},"d":[1.5]}"#);
    }

    #[test]
    fn a_path_with_a_missing_value_is_an_error() {
        let error = path("/hooks/{webhook.id}", &json!({})).unwrap_err();
        assert!(error.to_string().contains("{webhook.id} has no value"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_value_stays_text(value in r#"(\{name\}|["\\/?#%]|\PC){0,12}"#) {
            let arguments = json!({"name": value});
            let body = super::json(&json!(["{name}", "<{name}>"]), &arguments).unwrap().unwrap();
            let body: Value = serde_json::from_str(&body).unwrap();
            prop_assert_eq!(body, json!([value, format!("<{value}>")]));

            let segment = path("{name}", &arguments).unwrap();
            prop_assert!(!segment.contains(['/', '?', '#']));
            let decoded = percent_encoding::percent_decode_str(&segment).decode_utf8().unwrap();
            prop_assert_eq!(decoded, value);
        }

        #[test]
        fn other_braces_are_left_alone(template in r#"[{}":A-Z0-9 ]{0,20}"#) {
            prop_assert_eq!(text(&template, &json!({})).unwrap(), template);
        }
    }
}
