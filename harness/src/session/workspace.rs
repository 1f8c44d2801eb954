//! Workspaces in the sender: making webhooks in them, and publishing to them.

use super::{Session, Step, Webhook, merged, needed, text};
use crate::clock::now;
use crate::receiver::{Inbox, Script, always};
use crate::target::{Operation, Reply};
use crate::timings;
use serde_json::{Value, json};

pub const EVENT_TYPE: &str = "harness.event";

#[derive(Clone)]
pub struct Workspace<'a> {
    pub session: Session<'a>,
    /// Plays the application from which the sender reads records.
    pub record_source: Inbox,
    arguments: Value,
}

#[derive(Clone)]
pub struct Event {
    pub marker: String,
    pub id: Option<String>,
    /// Just before it was published.
    pub at: f64,
}

impl<'a> Session<'a> {
    pub fn inbox(&self, script: Script) -> Inbox {
        self.ledger.receivers.update(|count| count + 1);
        let label = format!("receiver {}", self.ledger.receivers.get());
        Inbox::new(label, script, self.timeline.clone())
    }

    pub fn url_on(&self, port: u16, inbox: &Inbox) -> Step<String> {
        let receivers = &self.bench.receivers;
        let reachable = port == receivers.plain_port || receivers.network.reaches_every_port();
        needed(reachable.then_some(()), "{port} in receivers.url")?;
        Ok(receivers.network.url_of(port) + &receivers.mount(inbox))
    }

    pub fn url(&self, inbox: &Inbox) -> Step<String> {
        self.url_on(self.bench.receivers.plain_port, inbox)
    }

    pub fn raw_url(&self, inbox: &Inbox) -> Step<String> {
        self.url_on(self.bench.receivers.raw_port, inbox)
    }

    pub async fn workspace(&self) -> Step<Workspace<'a>> {
        let name = format!(
            "harness{}",
            &uuid::Uuid::new_v4().simple().to_string()[..16]
        );
        let mut arguments = json!({"name": name, "event_type": EVENT_TYPE});
        let record_source = Inbox::new(
            "the record source".into(),
            always(404),
            self.timeline.clone(),
        );
        if self.can(Operation::CreateWorkspace) {
            let settings = json!({
                "timings": timings::to_json(&self.shortened),
                "record_source_url": self.url(&record_source)?,
            });
            arguments["workspace"] = self
                .call(Operation::CreateWorkspace, merged(&arguments, settings))
                .await?;
        }
        self.later(Operation::DeleteWorkspace, &arguments);
        Ok(Workspace {
            session: self.clone(),
            record_source,
            arguments,
        })
    }

    /// A webhook in a workspace of its own, with a wiremock receiver.
    pub async fn webhook(&self, script: Script) -> Step<Webhook<'a>> {
        self.workspace().await?.webhook(script).await
    }

    /// The same with a receiver that can hold, reset and trickle.
    pub async fn raw_webhook(&self, script: Script) -> Step<Webhook<'a>> {
        self.workspace().await?.raw_webhook(script).await
    }

    fn later(&self, operation: Operation, arguments: &Value) {
        if self.can(operation) {
            self.ledger
                .cleanups
                .borrow_mut()
                .push((operation, arguments.clone()));
        }
    }
}

impl<'a> Workspace<'a> {
    pub async fn request(&self, operation: Operation, more: Value) -> Step<Reply> {
        self.session
            .request(operation, merged(&self.arguments, more))
            .await
    }

    pub async fn call(&self, operation: Operation, more: Value) -> Step<Value> {
        self.session
            .call(operation, merged(&self.arguments, more))
            .await
    }

    pub async fn webhook(&self, script: Script) -> Step<Webhook<'a>> {
        let inbox = self.session.inbox(script);
        self.webhook_at(self.session.url(&inbox)?, inbox).await
    }

    pub async fn raw_webhook(&self, script: Script) -> Step<Webhook<'a>> {
        let inbox = self.session.inbox(script);
        self.webhook_at(self.session.raw_url(&inbox)?, inbox).await
    }

    pub async fn webhook_at(&self, url: String, inbox: Inbox) -> Step<Webhook<'a>> {
        let created = self
            .call(Operation::CreateWebhook, json!({"url": url}))
            .await?;
        Ok(self.adopt(created, url, inbox))
    }

    pub fn adopt(&self, created: Value, url: String, inbox: Inbox) -> Webhook<'a> {
        if !self.session.can(Operation::DeleteWorkspace) {
            let arguments = merged(&self.arguments, json!({"webhook": created}));
            self.session.later(Operation::DeleteWebhook, &arguments);
        }
        Webhook {
            workspace: self.clone(),
            inbox,
            url,
            created,
        }
    }

    pub async fn publish(&self) -> Step<Event> {
        self.publish_marked(self.session.next_marker()).await
    }

    pub async fn publish_marked(&self, marker: String) -> Step<Event> {
        let data = json!({"marker": marker}).to_string();
        self.publish_as(Operation::Publish, marker, json!({"data": data}))
            .await
    }

    pub async fn publish_as(
        &self,
        operation: Operation,
        marker: String,
        more: Value,
    ) -> Step<Event> {
        let at = now();
        let result = self.call(operation, more).await?;
        Ok(Event {
            marker,
            id: text(&result["id"]),
            at,
        })
    }

    pub async fn publish_many(&self, count: usize) -> Step<Vec<Event>> {
        let mut events = Vec::new();
        for _ in 0..count {
            events.push(self.publish().await?);
        }
        Ok(events)
    }
}
