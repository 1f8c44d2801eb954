//! Every call, in groups, and the parameters that they share.

mod casexchange;
mod v1;

use redial_engine::api::{HealthView, One};
use serde_json::{Map, Value, json};

use crate::call::{Call, Needs};
use crate::fields::{EVENT_ID, WORKSPACE_ID};
use crate::reference;

type Group = (&'static str, &'static str, fn() -> Vec<Call>);

const GROUPS: [Group; 7] = [
    ("events", "Publishing, and the event log.", v1::events),
    ("webhooks", "A customer's endpoints.", v1::webhooks),
    (
        "deliveries",
        "What was sent, and sending it again.",
        v1::deliveries,
    ),
    ("workspaces", "The operator's customers.", v1::workspaces),
    ("access", "Tokens, API keys and portal links.", v1::access),
    (
        "casexchange",
        "A `casexchange` workspace's webhooks and deliveries, in that contract's words. Only `GET` is open to `read_only` keys.",
        casexchange::calls,
    ),
    ("service", "Redial itself.", service),
];

pub fn all() -> Vec<Call> {
    let mut all = Vec::new();
    for (tag, _, calls) in GROUPS {
        for mut call in calls() {
            call.tag = tag;
            all.push(call);
        }
    }
    all
}

pub fn tags() -> Value {
    let tags = GROUPS.map(|(name, about, _)| json!({"name": name, "description": about}));
    json!(tags)
}

fn service() -> Vec<Call> {
    let mut calls = vec![
        Needs::Nothing
            .call("getHealth", "GET /health", "Check that Redial runs")
            .gives::<One<HealthView>>(200, "HealthAnswer"),
        Needs::Nothing
            .call("getOpenapi", "GET /openapi.json", "Get this file")
            .gives::<Map<String, Value>>(200, "OpenapiDocument"),
    ];
    calls.extend(v1::upkeep());
    calls
}

pub fn parameters() -> Value {
    let text = || json!({"type": "string"});
    let uuid = || json!({"type": "string", "format": "uuid"});
    let matching = |pattern| json!({"type": "string", "pattern": pattern});
    let number = |default, most| json!({"type": "integer", "minimum": 1, "maximum": most, "default": default});
    let path =
        |name, schema| json!({"name": name, "in": "path", "required": true, "schema": schema});
    let query = |name, schema, about| {
        json!({
            "name": name,
            "in": "query",
            "schema": schema,
            "description": about,
            "allowEmptyValue": true,
        })
    };
    json!({
        "workspace": {
            "name": "Redial-Workspace",
            "in": "header",
            "schema": matching(WORKSPACE_ID),
            "description": "Where the admin token acts: `default` without it. A workspace token may name only its own.",
        },
        "workspaceId": path("workspaceId", matching(WORKSPACE_ID)),
        "tokenId": path("tokenId", uuid()),
        "webhookId": path("webhookId", uuid()),
        "deliveryId": path("deliveryId", uuid()),
        "subscriptionId": path("subscriptionId", uuid()),
        "eventId": path("eventId", matching(EVENT_ID)),
        "echoToken": path("echoToken", matching("^echo_[0-9a-f]+$")),
        "limit": query("limit", number(20, 100), "Items on a page."),
        "cursor": query("cursor", text(), "The `meta.nextCursor` of the page before."),
        "page": query("page", number(1, 1_000_000_000), "The page, from 1."),
        "withStatus": query("status", reference("schemas", "DeliveryStatus"), "Only deliveries with this status."),
        "ofEvent": query("eventId", text(), "Only deliveries of this event."),
        "ofType": query("eventType", text(), "Only deliveries of exactly this type."),
    })
}
