//! Generates the OpenAPI file that the worker serves.
//!
//! Shapes come from the engine's own request and answer types. [`fields`] adds what a type cannot
//! say, and [`calls`] lists the routes, which a test compares with the running worker.

mod call;
mod calls;
mod errors;
mod fields;
mod schemas;

use serde_json::{Value, json};

use crate::schemas::Schemas;

pub const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi.json");
/// Down to each call and each schema.
const LEVELS_ON_OWN_LINES: usize = 3;

/// Compact JSON with one call or schema on a line, so that it is small and its diffs can be read.
pub fn text() -> String {
    let mut document = document();
    // The order of keys must not depend on the features that other crates turn on in serde_json.
    document.sort_all_objects();
    in_lines(&document, LEVELS_ON_OWN_LINES) + "\n"
}

fn in_lines(value: &Value, levels: usize) -> String {
    let Some(object) = value.as_object().filter(|_| levels > 0) else {
        return value.to_string();
    };
    let line =
        |(key, value): (&String, _)| format!("{}:{}", json!(key), in_lines(value, levels - 1));
    let lines: Vec<_> = object.iter().map(line).collect();
    format!("{{\n{}\n}}", lines.join(",\n"))
}

fn document() -> Value {
    let mut schemas = Schemas::default();
    let mut paths = json!({});
    for call in calls::all() {
        let (method, path) = call.route();
        paths[path][method.to_lowercase()] = call.operation(&mut schemas);
    }
    let responses = errors::responses(&mut schemas);
    let bearer =
        |description| json!({"type": "http", "scheme": "bearer", "description": description});
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Redial",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Redial signs, delivers and retries webhooks. The operator publishes events \
                into workspaces, one for each customer. A workspace's profile decides which fields and \
                calls it has: using one that it lacks is a 400.",
            "license": {"name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE")},
        },
        "servers": [{"url": "/"}],
        "tags": calls::tags(),
        "paths": paths,
        "components": {
            "schemas": schemas.finish(),
            "responses": responses,
            "parameters": calls::parameters(),
            "securitySchemes": {
                "adminToken": bearer("The operator's `REDIAL_ADMIN_TOKEN`."),
                "workspaceToken": bearer("From `POST /v1/tokens`. It acts in its own workspace, within its scopes."),
                "apiKey": {
                    "type": "apiKey",
                    "in": "header",
                    "name": "X-API-Key",
                    "description": "From `POST /v1/tokens` with a `tier`, in a `casexchange` workspace.",
                },
            },
        },
    })
}

/// A pointer to one of the document's components.
fn reference(kind: &str, name: &str) -> Value {
    json!({"$ref": format!("#/components/{kind}/{name}")})
}

fn json_content(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}
