//! The document's schemas, derived from the engine's types.

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use crate::{fields, reference};

/// Derives one type's schema, and leaves those of the types inside it with the generator.
pub type Shape = fn(&mut SchemaGenerator) -> Schema;

/// The names that users see, where dropping `View` from a type's name is not enough.
const RENAMED: [(&str, &str); 7] = [
    ("Status", "WebhookStatus"),
    ("ProfileName", "Profile"),
    ("CountView", "Resent"),
    ("Counts", "DeliveryCounts"),
    ("PublishedView", "PublishedEvent"),
    ("Record", "DeliveryRecord"),
    ("Meta", "RequestMeta"),
];
/// A request may leave out any of these types' fields, where an answer has them all.
const RENAMED_IN_REQUESTS: [(&str, &str); 3] = [
    ("Policy", "PolicyOverrides"),
    ("BreakerPolicy", "BreakerOverrides"),
    ("Retention", "RetentionOverrides"),
];

pub struct Schemas {
    requests: Side,
    answers: Side,
}

struct Side {
    generator: SchemaGenerator,
    bodies: BTreeMap<String, Value>,
}

impl Default for Schemas {
    fn default() -> Self {
        let mut settings = SchemaSettings::draft2020_12();
        settings.definitions_path = "/components/schemas".into();
        let side = |settings: SchemaSettings| Side {
            generator: settings.into_generator(),
            bodies: BTreeMap::new(),
        };
        let mut requests = side(settings.clone().for_deserialize());
        // The engine reads `policy` as plain JSON, lays it over the profile's, and only then as this.
        requests
            .generator
            .subschema_for::<redial_engine::policy::Policy>();
        Self {
            requests,
            answers: side(settings.for_serialize()),
        }
    }
}

impl Schemas {
    pub fn request(&mut self, name: &str, shape: Shape) -> Value {
        self.requests.add(name, shape)
    }

    pub fn answer(&mut self, name: &str, shape: Shape) -> Value {
        self.answers.add(name, shape)
    }

    pub fn finish(self) -> BTreeMap<String, Value> {
        let mut all = self.requests.finish(&RENAMED_IN_REQUESTS);
        all.extend(self.answers.finish(&[]));
        fields::describe(&mut all);
        all
    }
}

pub fn shape<T: JsonSchema>() -> Shape {
    T::json_schema
}

impl Side {
    fn add(&mut self, name: &str, shape: Shape) -> Value {
        self.bodies
            .insert(name.into(), shape(&mut self.generator).into());
        reference("schemas", name)
    }

    fn finish(mut self, renamed: &'static [(&str, &str)]) -> BTreeMap<String, Value> {
        let rename = move |name: &str| {
            let listed = renamed.iter().chain(&RENAMED).find(|(old, _)| *old == name);
            listed
                .map_or(name.trim_end_matches("View"), |(_, new)| new)
                .to_owned()
        };
        let mut tidy = RecursiveTransform(move |schema: &mut Schema| {
            if let Some(Value::String(target)) = schema.get_mut("$ref")
                && let Some((_, name)) = target.rsplit_once('/')
            {
                *target = format!("#/components/schemas/{}", rename(name));
            }
            simplify(schema);
        });
        let inner = self.generator.take_definitions(false);
        let entry = |(name, value): (String, Value)| {
            let mut schema = Schema::try_from(value).expect("a derived schema");
            tidy.transform(&mut schema);
            (rename(&name), schema.into())
        };
        inner.into_iter().chain(self.bodies).map(entry).collect()
    }
}

/// Drops what only means something in Rust, and spells the rest as client generators read it best.
fn simplify(schema: &mut Schema) {
    if schema.as_bool() == Some(true) {
        *schema = Schema::default();
    }
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    // Doc comments are written for maintainers, and an absent field is left alone, not reset.
    schema.remove("description");
    schema.remove("default");
    if let Some(format) = schema.get_mut("format") {
        match format.as_str() {
            Some("uint16" | "uint32") => *format = json!("int32"),
            Some("uint" | "uint64") => *format = json!("int64"),
            _ => {}
        }
    }
    // An enum whose variants have doc comments.
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        let names: Vec<_> = variants.iter().map(|it| it["const"].clone()).collect();
        assert!(names.iter().all(Value::is_string), "{variants:?}");
        schema.extend([
            ("type".into(), json!("string")),
            ("enum".into(), names.into()),
        ]);
    }
    // A flattened enum becomes optional fields.
    if schema.contains_key("properties")
        && let Some(Value::Array(variants)) = schema.remove("anyOf")
    {
        for (name, field) in variants
            .iter()
            .filter_map(|it| it["properties"].as_object())
            .flatten()
        {
            schema["properties"][name] = field.clone();
        }
    }
}
