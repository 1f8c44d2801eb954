//! Notes on answers.

use serde_json::json;

use super::{Notes, between};

const ERROR: &str =
    "A code such as `http_500`, `timeout` or `econnrefused`. A sentence in `casexchange`.";
const EXCERPT: &str =
    "The answer's first 500 characters, with secrets and contact details redacted.";
const SECRET: &str = "Only when it has just been made or replaced.";

pub(super) fn describe(notes: &mut Notes) {
    webhooks(notes);
    deliveries(notes);
    subscriptions(notes);
    notes
        .on("Fault")
        .field("code", "For programs.")
        .field("message", "For people. It names the field and the fix.");
    notes
        .on("PageMeta")
        .about("Lists run newest first.")
        .field("nextCursor", "The `cursor` of the next page.");
    notes.on("Workspace").field(
        "policy",
        "The profile's numbers with the overrides applied.",
    );
    notes
        .on("Token")
        .uuids(&["id"])
        .never_null(&["token"])
        .field("token", "Only when it has just been made.");
    notes
        .on("PortalLink")
        .field("url", "Works once, until `expiresAt`.");
    notes.on("Reseal").field(
        "count",
        "The workspaces that this call left on the present key.",
    );
    notes
        .on("Usage")
        .about("Counted by one isolate since it started, whatever the workspace.")
        .field("storageBytes", "Of this workspace and its webhooks.");
    notes
        .on("Event")
        .about("It has `data`, `body` with `contentType`, or `record`, as it was published.");
}

fn webhooks(notes: &mut Notes) {
    notes
        .on("Webhook")
        .about("Only `standard` has `headerNames`, `ratePerSecond`, `ordered`, `filter`, `signing` and `publicKey`.")
        .uuids(&["id"])
        .never_null(&["secret"])
        .field("secret", SECRET)
        .field("circuit", "While it is `open`, deliveries are held and only probes are sent.")
        .field("consecutiveFailures", "What the breaker has counted since the last success.")
        .field("requiredScopes", "Those of the families in `eventTypes`, when that was last set.")
        .field("publicKey", "With ed25519: `whpk_` and the key in base64.");
    notes
        .on("Notification")
        .uuids(&["webhookId"])
        .limit("type", json!({"const": "webhook.disabled"}))
        .field("host", "Of the webhook's URL.");
    notes
        .on("Stats")
        .field("counts", "The deliveries in the log.")
        .limited("successRate", between(0, 1), "Of the attempts in `hours`.")
        .field(
            "oldestWaitingSeconds",
            "The age of the oldest pending, failed or held delivery.",
        )
        .field(
            "hours",
            "The hours of the last 7 days that had an attempt, newest first.",
        );
    notes
        .on("Hour")
        .about("The attempts of one hour.")
        .limit("successRate", between(0, 1));
}

fn deliveries(notes: &mut Notes) {
    notes
        .on("Delivery")
        .about("One event on its way to one webhook.")
        .uuids(&["id", "webhookId"])
        .limit("object", json!({"const": "webhook_delivery"}))
        .field("lastError", ERROR)
        .field("lastResponseExcerpt", EXCERPT);
    notes
        .on("DeliveryStatus")
        .about("`failed` has another attempt to come. `succeeded` and `exhausted` are final.");
    notes
        .on("Attempt")
        .limited(
            "number",
            json!({"minimum": 1}),
            "Never used twice in a delivery.",
        )
        .field("error", ERROR)
        .field("responseExcerpt", EXCERPT);
    notes
        .on("Resent")
        .field("count", "The deliveries that will be sent.")
        .field(
            "countIsExact",
            "False where a span was too long to count at once. All of it is sent.",
        );
}

fn subscriptions(notes: &mut Notes) {
    notes
        .on("Subscription")
        .uuids(&["id"])
        .never_null(&["secret"])
        .field("secret", SECRET)
        .field("url", "In echo mode, the echo URL.")
        .field("originalUrl", "In echo mode, the subscription's own URL.");
    notes
        .on("DeliveryRecord")
        .uuids(&["id", "eventId"])
        .field("nextRetryAt", "Only while it is `FAILED`.");
    notes
        .on("Capture")
        .uuids(&["id", "subscriptionId"])
        .field("headers", "With names in lower case.")
        .field("body", "`rawBody` as JSON, or null where it is not.")
        .field(
            "signatureValid",
            "The previous secret counts too, for 24 hours after a rotation.",
        );
    for name in [
        "SubscriptionAnswer",
        "DeliveryRecordAnswer",
        "EchoAnswer",
        "EmptyAnswer",
        "CaptureAnswer",
    ] {
        notes.on(name).without("pagination");
    }
    for name in ["SubscriptionPage", "DeliveryRecordPage", "CapturePage"] {
        let required = json!({"required": ["data", "pagination", "meta"]});
        notes.on(name).never_null(&["pagination"]).with(required);
    }
}
