//! What a type cannot say about its fields: their meaning, and the limits that the engine checks.
//!
//! Naming a schema or a field that the engine does not have is a panic, so these notes cannot
//! outlive what they describe.

mod answers;
mod policy;
mod requests;

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub const WORKSPACE_ID: &str = "^[A-Za-z0-9_-]{1,64}$";
pub const EVENT_ID: &str = "^[A-Za-z0-9_-]{1,128}$";

pub fn describe(all: &mut BTreeMap<String, Value>) {
    let mut notes = Notes(all);
    requests::describe(&mut notes);
    policy::describe(&mut notes);
    answers::describe(&mut notes);
}

struct Notes<'a>(&'a mut BTreeMap<String, Value>);

impl Notes<'_> {
    fn on(&mut self, name: &str) -> Object<'_> {
        let schema = self.0.get_mut(name);
        Object(schema.unwrap_or_else(|| panic!("the engine has no type for the schema {name}")))
    }
}

struct Object<'a>(&'a mut Value);

impl Object<'_> {
    fn about(self, text: &str) -> Self {
        self.with(json!({"description": text}))
    }

    fn with(self, keywords: Value) -> Self {
        add(self.0, keywords);
        self
    }

    fn field(self, name: &str, text: &str) -> Self {
        self.limit(name, json!({"description": text}))
    }

    fn limited(self, name: &str, keywords: Value, text: &str) -> Self {
        self.field(name, text).limit(name, keywords)
    }

    fn limit(mut self, name: &str, keywords: Value) -> Self {
        add(self.property(name), keywords);
        self
    }

    fn uuids(self, names: &[&str]) -> Self {
        let as_uuid = |object: Self, name: &&str| object.limit(name, json!({"format": "uuid"}));
        names.iter().fold(self, as_uuid)
    }

    /// These may be left out, which their `Option` stands for, but a null is refused.
    fn never_null(mut self, names: &[&str]) -> Self {
        for name in names {
            let property = self.property(name);
            match property.as_object_mut().and_then(|it| it.remove("anyOf")) {
                Some(choices) => add(property, choices[0].clone()),
                None => property["type"] = property["type"][0].clone(),
            }
        }
        self
    }

    /// For a type that serves several calls, of which this one does not have the field.
    fn without(self, name: &str) -> Self {
        let fields = self.0["properties"].as_object_mut();
        assert!(
            fields.and_then(|it| it.remove(name)).is_some(),
            "no field {name}"
        );
        self
    }

    fn property(&mut self, name: &str) -> &mut Value {
        let property = self.0["properties"].get_mut(name);
        property.unwrap_or_else(|| panic!("the engine's type has no field {name}"))
    }
}

fn add(schema: &mut Value, keywords: Value) {
    redial_engine::policy::merge(schema, &keywords);
}

fn between(least: impl Into<Value>, most: impl Into<Value>) -> Value {
    json!({"minimum": least.into(), "maximum": most.into()})
}

fn longest(characters: usize) -> Value {
    json!({"maxLength": characters})
}

/// Up to ten years.
fn seconds() -> Value {
    between(0, 3650 * 24 * 60 * 60)
}
