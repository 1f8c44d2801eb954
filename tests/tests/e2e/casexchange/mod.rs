//! The `casexchange` profile, seen through `/api/public/v1`. Its URL rule is in `addresses`.

mod attempts;
mod echo;
mod keys;
mod log;
mod subscriptions;

use redial_tests::*;

const CANCELLED: &str =
    "Subscription is no longer active (deleted or disabled) — delivery cancelled";
const SIGNATURE: &str = "x-casexchange-signature";

/// A subscription made through the view, and a `standard` key's calls below its path.
struct Subscription {
    webhook: Webhook,
    view: Api,
}

impl Subscription {
    #[track_caller]
    fn new(workspace: &Workspace, script: impl Into<Script>) -> Self {
        let (key, receiver) = (workspace.key("standard"), workspace.receiver(script));
        let created = key
            .post("/webhooks", json!({"url": receiver.url()}))
            .expect(201);
        let webhook = Webhook::new(workspace, created, receiver);
        let view = key.under(&format!("/webhooks/{}", webhook.id));
        Self { webhook, view }
    }

    fn receiver(&self) -> &Receiver {
        &self.webhook.receiver
    }

    #[track_caller]
    fn records(&self) -> Vec<Value> {
        self.view.get("/deliveries?limit=100").items()
    }

    /// Waits until the event's record has this status. It polls `/v1`, to spare the key's rate limit.
    #[track_caller]
    fn wait_for(&self, event: &str, status: &str) -> Value {
        let same_in_v1 = match status {
            "DELIVERED" => "succeeded".to_owned(),
            other => other.to_lowercase(),
        };
        self.webhook.wait_for(event, &same_in_v1);
        let record = self.record(event);
        assert_eq!(record["status"], status, "{record}");
        record
    }

    #[track_caller]
    fn record(&self, event: &str) -> Value {
        let found = self
            .records()
            .into_iter()
            .find(|record| record["eventId"] == event);
        found.unwrap_or_default()
    }

    #[track_caller]
    fn set_active(&self, active: bool) -> Answer {
        self.view.patch("", json!({"isActive": active}))
    }

    #[track_caller]
    fn is_active(&self) -> bool {
        self.view.get("").expect(200)["isActive"] == true
    }
}
