//! Payload filters: JSON pointers into `data`, each with the values that it may have.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Result;
use crate::error::require;

const MOST_POINTERS: usize = 10;
const MOST_VALUES: usize = 100;
const DEEPEST_POINTER: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Filter(pub BTreeMap<String, Vec<Value>>);

impl Filter {
    pub fn check(&self) -> Result<()> {
        require(
            self.0.len() <= MOST_POINTERS,
            "filter",
            "use at most 10 pointers",
        )?;
        for (pointer, values) in &self.0 {
            let field = format!("filter[{pointer:?}]");
            let escapes_fit = pointer
                .split('~')
                .skip(1)
                .all(|it| it.starts_with(['0', '1']));
            let is_pointer = (pointer.is_empty() || pointer.starts_with('/')) && escapes_fit;
            require(is_pointer, &field, "use a JSON pointer, such as /currency")?;
            let shallow = pointer.matches('/').count() <= DEEPEST_POINTER;
            require(shallow, &field, "go at most 16 levels deep")?;
            let listed = (1..=MOST_VALUES).contains(&values.len());
            require(listed, &field, "list 1 to 100 values")?;
            let scalars = values.iter().all(|it| !it.is_array() && !it.is_object());
            require(
                scalars,
                &field,
                "list only strings, numbers, booleans and null",
            )?;
        }
        Ok(())
    }

    pub fn matches(&self, data: &[u8]) -> bool {
        let Ok(data) = std::str::from_utf8(data) else {
            return false;
        };
        self.0.iter().all(|(pointer, allowed)| {
            scalar_at(data, pointer).is_some_and(|found| allowed.iter().any(|it| same(it, &found)))
        })
    }
}

/// Opens one level at a time, so the rest of the payload is skipped, however deep it goes.
fn scalar_at(mut json: &str, pointer: &str) -> Option<Value> {
    for step in pointer.split('/').skip(1) {
        json = if json.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            let index: usize = step.parse().ok()?;
            items
                .get(index)
                .filter(|_| index.to_string() == step)?
                .get()
        } else {
            // Names are read as bytes, because JSON allows escapes that are not Unicode.
            let fields: BTreeMap<Bytes, &RawValue> = serde_json::from_str(json).ok()?;
            let name = step.replace("~1", "/").replace("~0", "~");
            fields.get(name.as_bytes())?.get()
        };
    }
    (!json.starts_with(['[', '{'])).then(|| serde_json::from_str(json).ok())?
}

/// `1` and `1.0` are the same number, and whole numbers compare with every digit.
fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        _ => left == right,
    }
}
