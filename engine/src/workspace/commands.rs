//! Checking what a user asks of a webhook before it goes to that webhook's object.

use super::{Number, Workspace, WorkspaceStore};
use crate::access::{Caller, MANAGE, READ};
use crate::api::{DeliveryStatus, DeliveryView, Draft};
use crate::delivery::{Delivery, Lane};
use crate::event::{Origin, TEST_TYPE};
use crate::handover::Status;
use crate::webhook::Command;
use crate::{Error, Millis, Result};

pub fn not_active() -> Error {
    Error::new(
        409,
        "webhook_not_active",
        "The webhook is not active. Set its status to active first.",
    )
}

impl<S: WorkspaceStore> Workspace<S> {
    /// Checks that `caller` may give `command` to this webhook, and adds what only the log knows.
    pub fn authorize(&self, caller: &Caller, id: &str, command: &mut Command) -> Result<Number> {
        caller.require(
            if matches!(command, Command::Retry { .. } | Command::Recover { .. }) {
                MANAGE
            } else {
                READ
            },
        )?;
        let (number, record) = self.find_webhook(id)?;
        let endpoint = &record.endpoint;
        match command {
            Command::List(query) => {
                if let Some(event_id) = &mut query.event_id {
                    if self.profile.uuid_event_ids {
                        event_id.make_ascii_lowercase();
                    }
                    query.event_seq = self.position_of_event(event_id)?;
                }
            }
            Command::Retry { .. } => caller.require_all(&endpoint.required_scopes)?,
            Command::Recover { .. } => {
                self.profile.refuse(!self.profile.extras, "recover")?;
                caller.require_all(&endpoint.required_scopes)?;
            }
            Command::Payload { .. } => {
                self.profile
                    .refuse(!self.profile.shows_payloads, "payload")?;
                caller.require_all(&endpoint.required_scopes)?;
            }
            Command::Captures if !endpoint.echo => {
                return Err(Error::new(
                    400,
                    "echo_not_active",
                    "Echo mode is off. Enable it first.",
                ));
            }
            Command::Size | Command::Capture { .. } => caller.require_admin()?,
            _ => {}
        }
        Ok(number)
    }

    /// The id by which the host reaches a webhook's object.
    pub fn webhook_id(&self, number: Number) -> Result<String> {
        let record = self.webhooks.get(&number).filter(|record| !record.deleted);
        Ok(record
            .ok_or_else(|| Error::not_found("webhook"))?
            .endpoint
            .id
            .clone())
    }

    pub fn webhook_to_test(&self, caller: &Caller, id: &str) -> Result<Number> {
        caller.require(MANAGE)?;
        Ok(self.find_webhook(id)?.0)
    }

    /// Adds a test to the log, for this webhook alone, and shows the delivery that it becomes.
    pub fn send_test(&mut self, caller: &Caller, id: &str, now: Millis) -> Result<DeliveryView> {
        let number = self.webhook_to_test(caller, id)?;
        let record = &self.webhooks[&number];
        if self.profile.ordinary_tests && record.health.status != Status::Active {
            let message = "The subscription is inactive. Reactivate it, then send the test.";
            return Err(Error::new(409, "subscription_inactive", message));
        }
        if self.outbox.is_full(number) {
            let message =
                "The webhook's storage is full of waiting deliveries. Let some go out first.";
            return Err(Error::new(503, "storage_full", message).retry_after(30));
        }
        let payload = self.profile.envelope.test_payload(&record.endpoint.id, now);
        self.require_room(payload.bytes.len(), false, now)?;
        let draft = Draft {
            id: None,
            event_type: TEST_TYPE.into(),
            occurred_at: None,
            form: payload.form,
            bytes: payload.bytes,
        };
        let event = self.stage(draft, Origin::Test, vec![number], now);
        self.commit()?;
        let (delivery, endpoint) = (
            Delivery::new(&event, Lane::Test),
            &self.webhooks[&number].endpoint,
        );
        Ok(DeliveryView::new(
            &delivery,
            endpoint,
            self.profile,
            DeliveryStatus::Pending,
            event.created_at,
        ))
    }
}
