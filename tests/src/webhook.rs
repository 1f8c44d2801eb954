use std::ops::Deref;

use serde_json::{Value, json};

use crate::{Answer, Api, Receiver, text, wait_until};

/// A webhook, its receiver, and the admin's calls below `/v1/webhooks/{id}`.
pub struct Webhook {
    pub id: String,
    pub secret: String,
    pub receiver: Receiver,
    api: Api,
}

impl Webhook {
    /// Wraps the answer that created a webhook in `workspace`.
    pub fn new(workspace: &Api, created: Value, receiver: Receiver) -> Self {
        let id = text(&created["id"]);
        Self {
            api: workspace.under(&format!("/v1/webhooks/{id}")),
            secret: text(&created["secret"]),
            id,
            receiver,
        }
    }

    pub fn path(&self) -> String {
        format!("/v1/webhooks/{}", self.id)
    }

    #[track_caller]
    pub fn read(&self) -> Value {
        self.get("").expect(200)
    }

    #[track_caller]
    pub fn update(&self, fields: Value) -> Value {
        self.patch("", fields).expect(200)
    }

    #[track_caller]
    pub fn set_status(&self, status: &str) -> Value {
        self.update(json!({"status": status}))
    }

    /// Waits until a field of the webhook has this value, and returns the webhook.
    #[track_caller]
    pub fn wait_until(&self, field: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        wait_until(|| self.read(), |webhook| webhook[field] == value)
    }

    /// Rotates the secret and returns the new one.
    #[track_caller]
    pub fn rotate(&self, fields: Value) -> String {
        text(&self.post("/rotate-secret", fields).expect(200)["secret"])
    }

    /// Sends a test and returns its event's id.
    #[track_caller]
    pub fn test(&self) -> String {
        text(&self.post("/test", Value::Null).expect(200)["eventId"])
    }

    #[track_caller]
    pub fn deliveries(&self) -> Vec<Value> {
        self.list("/deliveries")
    }

    /// The newest delivery of an event, or null when it has none.
    #[track_caller]
    pub fn delivery(&self, event: &str) -> Value {
        self.get(&format!("/deliveries?eventId={event}"))
            .expect(200)[0]
            .clone()
    }

    /// Waits until the event's delivery has this status, and returns it.
    #[track_caller]
    pub fn wait_for(&self, event: &str, status: &str) -> Value {
        wait_until(
            || self.delivery(event),
            |delivery| delivery["status"] == status,
        )
    }

    /// Waits until the event's delivery has made this many attempts, and the last is over.
    #[track_caller]
    pub fn wait_for_attempts(&self, event: &str, attempts: u32) -> Value {
        wait_until(
            || self.delivery(event),
            |delivery| delivery["attempts"] == attempts && delivery["status"] != "pending",
        )
    }

    /// Waits until exactly `count` deliveries have this status, and returns them.
    #[track_caller]
    pub fn wait_for_count(&self, count: usize, status: &str) -> Vec<Value> {
        let path = format!("/deliveries?status={status}");
        wait_until(|| self.list(&path).len(), |seen| *seen == count);
        self.list(&path)
    }

    /// The attempts of a delivery, oldest first.
    #[track_caller]
    pub fn attempts(&self, delivery: &Value) -> Vec<Value> {
        let mut attempts = self.list(&format!("/deliveries/{}/attempts", text(&delivery["id"])));
        attempts.reverse();
        attempts
    }

    #[track_caller]
    pub fn retry(&self, delivery: &Value) -> Answer {
        self.post(
            &format!("/deliveries/{}/retry", text(&delivery["id"])),
            Value::Null,
        )
    }
}

impl Deref for Webhook {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
