//! Notes on request bodies.

use redial_engine::profile::ProfileName;
use serde_json::{Value, json};

use super::{EVENT_ID, Notes, WORKSPACE_ID, between, longest, seconds};
use crate::reference;

const DOTTED_WORDS: &str = r"[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*";
const URL: &str = "An https URL with no credentials, whose addresses are all public. In `casexchange` it must use port 443 and resolve.";
const SECRET: &str = "Made by Redial if left out. In `standard`, `whsec_` and the base64 of 24 to 64 bytes, or for ed25519 `whsk_` and that of a seed or key pair. Elsewhere, `whsec_` and 64 hex digits.";

pub(super) fn describe(notes: &mut Notes) {
    events(notes);
    webhooks(notes);
    subscriptions(notes);
    workspaces(notes);
    access(notes);
}

fn url(most: usize) -> Value {
    json!({"format": "uri", "maxLength": most})
}

fn headers() -> Value {
    json!({
        "maxProperties": 20,
        "propertyNames": {"pattern": "^[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}$"},
        "additionalProperties": {"pattern": r"^[\t -~]*$"},
    })
}

fn filter() -> Value {
    json!({
        "maxProperties": 10,
        "propertyNames": {"pattern": "^(/([^/~]|~[01])*){0,16}$"},
        "additionalProperties": {
            "minItems": 1,
            "maxItems": 100,
            "items": {"type": ["string", "number", "boolean", "null"]},
        },
    })
}

fn scope() -> Value {
    json!({"pattern": "^[!-~]{1,100}$"})
}

fn description(profile: ProfileName) -> Value {
    longest(profile.profile().longest_description)
}

fn events(notes: &mut Notes) {
    notes
        .on("EventInput")
        .about("Give exactly one of `data`, `body` and `record`. A payload is at most 1 MiB.")
        .limited("type", json!({"pattern": format!("^{DOTTED_WORDS}$"), "maxLength": 255}), "Dotted words, as in `invoice.paid`.")
        .limited("id", json!({"pattern": EVENT_ID}), "The idempotency key, and the id that receivers see. A UUID in `casexchange`. Made by Redial if left out.")
        .field("occurredAt", "The envelope's time. Now, if left out.")
        .field("data", "Any JSON. Its very bytes go into the profile's envelope.")
        .field("body", "The whole body, with no envelope.")
        .limited("contentType", json!({"pattern": r"^[\t -~]*/[\t -~]*$", "maxLength": 255}), "Only with `body`. `application/json` if left out.")
        .limited(
            "record",
            json!({"pattern": "^[A-Za-z0-9_.~-]+(/[A-Za-z0-9_.~-]+)*$", "maxLength": 1024}),
            "A path below the workspace's `recordSource`, from which each attempt reads `data`. Not in `casexchange`.",
        );
    notes.on("BatchInput").limited(
        "events",
        json!({"minItems": 1, "maxItems": 1000}),
        "At most 4 MiB in all.",
    );
    notes
        .on("Span")
        .field("since", "The first instant in the span.")
        .field(
            "until",
            "The first instant after the span, which has no end without it.",
        );
}

fn webhooks(notes: &mut Notes) {
    let event_types = json!({
        "minItems": 1,
        "maxItems": 200,
        "items": {"pattern": format!(r"^(\*|{DOTTED_WORDS}(\.\*)?)$"), "maxLength": 257},
    });
    for name in ["NewWebhook", "WebhookChange"] {
        notes
            .on(name)
            .about("Only `standard` has `headers`, `ratePerSecond`, `ordered`, `filter` and `signing`.")
            .never_null(&["url", "eventTypes", "status", "ordered", "signing"])
            .limited("url", url(2048), URL)
            .limited("eventTypes", event_types.clone(), "Exact types, `invoice.*` or `*`, which is what a webhook starts with. Not in `casexchange`.")
            .limited("description", description(ProfileName::Standard), "At most 255 characters in `casexchange`.")
            .limited("headers", headers(), "Added to each request. The values, 8 KiB in all, are never shown again.")
            .limited("ratePerSecond", between(1, 10_000), "The most attempts that start in any second.")
            .field("ordered", "Send one delivery at a time, in the order of publishing.")
            .limited("filter", filter(), "JSON pointers into `data`, each with the values that it may have. All must match.")
            .field("signing", "Changing it makes a new secret, which the answer shows.");
    }
    notes
        .on("NewWebhook")
        .without("status")
        .field("secret", SECRET)
        .with(json!({"required": ["url"]}));
    notes
        .on("WebhookChange")
        .without("secret")
        .field("status", "`casexchange` has no `paused`.");
    notes.on("RotationInput").field("secret", SECRET).limited(
        "overlapSeconds",
        seconds(),
        "How long the old secret signs too: the policy's `rotationOverlapSeconds` if left out. 0 ends every old secret. `standard` only.",
    );
}

fn subscriptions(notes: &mut Notes) {
    for name in ["NewSubscription", "SubscriptionChange"] {
        notes
            .on(name)
            .limited("url", url(2048), URL)
            .limit("description", description(ProfileName::Casexchange));
    }
    notes
        .on("SubscriptionChange")
        .with(json!({"minProperties": 1}))
        .never_null(&["url", "isActive"])
        .field("isActive", "False cancels the waiting deliveries.");
    notes.on("CapturedBody").about("Any value.");
}

fn workspaces(notes: &mut Notes) {
    let overrides = json!({"anyOf": [reference("schemas", "PolicyOverrides"), {"type": "null"}]});
    let emails =
        json!({"maxItems": 20, "items": {"pattern": "^[!-?A-~]+@[!-?A-~]+$", "maxLength": 254}});
    let families = json!({
        "maxProperties": 200,
        "propertyNames": {"pattern": "^[A-Za-z0-9_-]{1,255}$"},
        "additionalProperties": scope(),
    });
    notes
        .on("WorkspaceInput")
        .never_null(&["suspended"])
        .limited(
            "id",
            json!({"pattern": WORKSPACE_ID}),
            "Fixed at creation. Made by Redial if left out.",
        )
        .limit("name", longest(255))
        .field("profile", "Fixed at creation. `standard` if left out.")
        .limited(
            "policy",
            overrides,
            "Overrides of the profile's numbers. Null drops them all.",
        )
        .field(
            "suspended",
            "Holds deliveries and refuses the customer's calls. Publishing goes on.",
        )
        .limited(
            "adminEmails",
            emails,
            "Told when Redial disables a webhook.",
        )
        .field(
            "recordSource",
            "Where `record` events are read. Not in `casexchange`.",
        )
        .limited(
            "familyScopes",
            families,
            "The scope that a token needs for each first word of a type.",
        );
    notes
        .on("RecordSourceInput")
        .limited(
            "url",
            url(1000),
            "With no query: a record's path is added to it.",
        )
        .limited(
            "headers",
            headers(),
            "Sent with each read. The values are never shown again.",
        );
}

fn access(notes: &mut Notes) {
    notes
        .on("TokenInput")
        .about("Give either `scopes` or `tier`.")
        .limited(
            "scopes",
            json!({"maxItems": 250, "items": scope()}),
            "For a `/v1` token: `webhooks:read`, `webhooks:manage`, `events:publish`, and those in `familyScopes`.",
        )
        .field("tier", "For a key to `/api/public/v1`. `casexchange` only.")
        .field("expiresAt", "In the future. Never, if left out.");
    notes.on("PortalLinkInput").field(
        "role",
        "`admin` if left out. `support` can only look. `operator` sees every workspace.",
    );
    notes
        .on("ResealInput")
        .field("cursor", "The `nextCursor` of the call before.")
        .field(
            "abandonLostKey",
            "Give up the secrets that no known key opens.",
        );
}
