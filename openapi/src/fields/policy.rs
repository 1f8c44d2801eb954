//! Notes on a policy, as it is shown and as it is overridden.

use redial_engine::policy::LONGEST_ATTEMPT;
use serde_json::json;

use super::{Notes, between, seconds};

pub(super) fn describe(notes: &mut Notes) {
    let waits = || json!({"maxItems": 100, "items": seconds()});
    let timeout = || between(1, LONGEST_ATTEMPT);
    let count = || between(1, 1000);
    for name in ["Policy", "PolicyOverrides"] {
        notes
            .on(name)
            .about("A workspace's numbers. Null turns a limit off, and seconds may be fractions.")
            .limited(
                "retrySeconds",
                waits(),
                "The wait after each failed attempt.",
            )
            .limited(
                "jitter",
                between(0, 1),
                "The fraction by which a wait varies, either way.",
            )
            .limited("dnsTimeoutMs", timeout(), "For looking up the host.")
            .limited("connectTimeoutMs", timeout(), "For connecting.")
            .limited("idleTimeoutMs", timeout(), "For silence from the receiver.")
            .limited("totalTimeoutMs", timeout(), "For the whole answer.")
            .limited(
                "webhookConcurrency",
                count(),
                "Requests in flight to a webhook, up to `REDIAL_CONNECTION_LIMIT`.",
            )
            .limited(
                "workspaceConcurrency",
                count(),
                "Requests in flight in the workspace.",
            )
            .limit("maxWebhooks", count())
            .limited(
                "heldSeconds",
                seconds(),
                "The age at which a held delivery ends.",
            )
            .limited(
                "heldPerMinute",
                between(0.001, 1_000_000_000),
                "The pace of held deliveries after a pause.",
            )
            .limited(
                "expirySeconds",
                seconds(),
                "How long a delivery may be overdue before it ends.",
            )
            .limited(
                "rotationOverlapSeconds",
                seconds(),
                "How long an old secret signs too. `standard` only.",
            );
    }
    for name in ["BreakerPolicy", "BreakerOverrides"] {
        notes
            .on(name)
            .limited(
                "threshold",
                between(1, 1_000_000_000),
                "Failed attempts in a row, or in `casexchange` exhausted deliveries.",
            )
            .limited(
                "probeSeconds",
                waits(),
                "The waits between probes. The last one repeats. `standard` only.",
            )
            .limited(
                "disableAfterSeconds",
                seconds(),
                "How long a circuit may be open. `standard` only.",
            );
    }
    for name in ["Retention", "RetentionOverrides"] {
        notes
            .on(name)
            .about("Counted from a delivery's final status.")
            .limit("recordSeconds", seconds())
            .limit("succeededPayloadSeconds", seconds())
            .limit("exhaustedPayloadSeconds", seconds());
    }
    notes.on("PolicyOverrides").with(json!({"required": []}));
}
