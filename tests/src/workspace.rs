use std::ops::Deref;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::{Api, Receiver, Redial, Script, Webhook, merged, text, unique};

/// A fresh workspace, and the admin's calls inside it. Dropping it deletes it.
pub struct Workspace {
    pub id: String,
    api: Api,
    /// Their ports stay taken until the workspace is gone, so its retries reach no other test.
    receivers: Mutex<Vec<Receiver>>,
}

impl Workspace {
    #[track_caller]
    pub fn standard(policy: Value) -> Self {
        Self::with_profile("standard", policy)
    }

    #[track_caller]
    pub fn shortcut(policy: Value) -> Self {
        Self::with_profile("shortcut", policy)
    }

    #[track_caller]
    pub fn casexchange(policy: Value) -> Self {
        Self::with_profile("casexchange", policy)
    }

    /// A workspace on the shared server, with these overrides of the profile's policy.
    #[track_caller]
    pub fn with_profile(profile: &str, policy: Value) -> Self {
        Self::on(
            &Redial::shared(),
            json!({"profile": profile, "policy": policy}),
        )
    }

    #[track_caller]
    pub fn on(redial: &Arc<Redial>, fields: Value) -> Self {
        let fields = merged(json!({"id": unique("customer")}), fields);
        let id = text(&redial.admin().post("/v1/workspaces", fields).expect(201)["id"]);
        Self {
            api: redial.admin_in(&id),
            id,
            receivers: Mutex::default(),
        }
    }

    pub fn path(&self) -> String {
        format!("/v1/workspaces/{}", self.id)
    }

    #[track_caller]
    pub fn update(&self, fields: Value) -> Value {
        self.redial.admin().patch(&self.path(), fields).expect(200)
    }

    #[track_caller]
    pub fn set_policy(&self, policy: Value) {
        self.update(json!({"policy": policy}));
    }

    /// A webhook for every type, at a new receiver that follows the script.
    #[track_caller]
    pub fn webhook(&self, script: impl Into<Script>) -> Webhook {
        self.webhook_with(script, json!({}))
    }

    /// A webhook at a URL where no receiver answers.
    #[track_caller]
    pub fn webhook_at(&self, url: &str) -> Webhook {
        self.webhook_with(200, json!({"url": url}))
    }

    #[track_caller]
    pub fn webhook_with(&self, script: impl Into<Script>, fields: Value) -> Webhook {
        let receiver = self.receiver(script);
        let fields = merged(json!({"url": receiver.url()}), fields);
        let created = self.post("/v1/webhooks", fields).expect(201);
        Webhook::new(&self.api, created, receiver)
    }

    /// A receiver that lives as long as the workspace.
    pub fn receiver(&self, script: impl Into<Script>) -> Receiver {
        let receiver = Receiver::new(script);
        self.receivers.lock().unwrap().push(receiver.clone());
        receiver
    }

    /// Sets up the source from which `record` events are read.
    #[track_caller]
    pub fn record_source(&self, script: impl Into<Script>) -> Receiver {
        let source = self.receiver(script);
        self.update(json!({"recordSource": {"url": source.url()}}));
        source
    }

    /// Publishes an `invoice.paid` and returns its id.
    #[track_caller]
    pub fn publish(&self) -> String {
        self.publish_type("invoice.paid")
    }

    #[track_caller]
    pub fn publish_type(&self, event_type: &str) -> String {
        self.publish_event(json!({"type": event_type, "data": {"total": 42}}))
    }

    #[track_caller]
    pub fn publish_event(&self, event: Value) -> String {
        text(&self.post("/v1/events", event).expect(202)["id"])
    }

    /// Publishes one batch, whose events have the `data` `{"n":0}`, `{"n":1}` and so on.
    #[track_caller]
    pub fn publish_many(&self, count: usize) -> Vec<String> {
        let event = |n| json!({"type": "invoice.paid", "data": {"n": n}});
        let events: Vec<_> = (0..count).map(event).collect();
        let stored = self
            .post("/v1/events/batch", json!({"events": events}))
            .expect(202);
        (0..count).map(|n| text(&stored[n]["id"])).collect()
    }

    /// A customer's caller of `/v1`.
    #[track_caller]
    pub fn token(&self, scopes: &[&str]) -> Api {
        let token = self
            .post("/v1/tokens", json!({"scopes": scopes}))
            .expect(201);
        self.redial.anonymous().with_token(&text(&token["token"]))
    }

    /// A customer's caller of the CaseXchange view, with paths below `/api/public/v1`.
    #[track_caller]
    pub fn key(&self, tier: &str) -> Api {
        let key = self.post("/v1/tokens", json!({"tier": tier})).expect(201);
        self.redial.view(&text(&key["token"]))
    }
}

impl Deref for Workspace {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if self.redial.is_running() {
            let _ = self.redial.admin().try_send("DELETE", &self.path(), ());
        }
    }
}
