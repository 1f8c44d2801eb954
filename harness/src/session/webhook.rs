//! A webhook in the sender, with its receiver.

use super::{Event, Step, Workspace, accepted, decoded, given, merged, needed, text};
use crate::receiver::Inbox;
use crate::record::Arrival;
use crate::target::{Operation, Reply};
use serde::Deserialize;
use serde_json::{Value, json};
use std::ops::Deref;

pub struct Webhook<'a> {
    pub workspace: Workspace<'a>,
    pub inbox: Inbox,
    pub url: String,
    /// The result of the call that made it.
    pub created: Value,
}

/// The result of `get_webhook`.
#[derive(Debug, Deserialize)]
pub struct Health {
    pub status: String,
    pub circuit: Option<String>,
    pub consecutive_failures: Option<usize>,
    pub disabled_at: Option<String>,
}

impl Health {
    pub fn is_disabled(&self) -> bool {
        self.status == "disabled"
    }

    pub fn is_open(&self) -> bool {
        self.circuit.as_deref() == Some("open")
    }

    pub fn is_sound(&self) -> bool {
        self.status == "active" && !self.is_open()
    }
}

impl std::fmt::Display for Health {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.status)?;
        self.disabled_at
            .iter()
            .try_for_each(|time| write!(out, ", disabled at {time}"))?;
        self.circuit
            .iter()
            .try_for_each(|circuit| write!(out, ", circuit {circuit}"))?;
        self.consecutive_failures
            .iter()
            .try_for_each(|count| write!(out, ", {count} failure(s) in a row"))
    }
}

impl<'a> Deref for Webhook<'a> {
    type Target = Workspace<'a>;

    fn deref(&self) -> &Self::Target {
        &self.workspace
    }
}

impl Webhook<'_> {
    pub async fn request(&self, operation: Operation, more: Value) -> Step<Reply> {
        self.workspace
            .request(operation, merged(&json!({"webhook": self.created}), more))
            .await
    }

    pub async fn call(&self, operation: Operation, more: Value) -> Step<Value> {
        accepted(operation, self.request(operation, more).await?)
    }

    /// Calls an operation that takes no arguments of its own.
    pub async fn act(&self, operation: Operation) -> Step<Value> {
        self.call(operation, Value::Null).await
    }

    pub fn secret(&self) -> Step<String> {
        needed(
            text(&self.created["secret"]),
            "`secret` in the result of create_webhook",
        )
    }

    pub async fn rotate_secret(&self) -> Step<String> {
        let result = self.act(Operation::RotateSecret).await?;
        needed(
            text(&result["secret"]),
            "`secret` in the result of rotate_secret",
        )
    }

    /// Reads the webhook until `done`, and gives the last reading either way.
    pub async fn health(&self, done: impl Fn(&Health) -> bool) -> Step<Health> {
        let read = async || decoded("get_webhook", self.act(Operation::GetWebhook).await?);
        self.session.poll(0.0, read, done).await
    }

    pub async fn expect_health(
        &self,
        check: &str,
        expected: &str,
        holds: impl Fn(&Health) -> bool,
    ) -> Step {
        let health = self.health(&holds).await?;
        self.session
            .expect(check, holds(&health), expected, &health);
        Ok(())
    }

    /// Expects the breaker to have counted nothing, where the target shows its count.
    pub async fn expect_uncharged(&self, check: &str) -> Step {
        let counted = async {
            let count = self.failure_count(|_| true).await?;
            self.session
                .expect(check, count == 0, "the breaker counts no failure", count);
            Ok(())
        };
        self.session.part(check, counted).await
    }

    /// Reads the breaker's count until `done`, and gives the last reading either way.
    pub async fn failure_count(&self, done: impl Fn(usize) -> bool) -> Step<usize> {
        let health = self
            .health(|health| health.consecutive_failures.is_none_or(&done))
            .await?;
        needed(
            health.consecutive_failures,
            "`consecutive_failures` in the result of get_webhook",
        )
    }

    pub fn arrivals_of(&self, event: &Event) -> Vec<Arrival> {
        let arrivals = self.inbox.arrivals().into_iter();
        arrivals
            .filter(|arrival| arrival.marker.as_ref() == Some(&event.marker))
            .collect()
    }

    pub async fn gets(&self, event: &Event, count: usize, due_in: f64) -> Step<bool> {
        self.session
            .eventually(due_in, || self.arrivals_of(event).len() >= count)
            .await
    }

    /// Waits for an event's first `count` attempts, without which the case cannot go on.
    pub async fn attempts(&self, event: &Event, count: usize) -> Step<Vec<Arrival>> {
        let came = self
            .gets(event, count, self.session.time_for(count)?)
            .await?;
        given(came, format_args!("attempt {count} of {}", event.marker))?;
        Ok(self.arrivals_of(event))
    }

    /// Publishes an event and waits for its first attempt.
    pub async fn first_attempt(&self) -> Step<(Event, Arrival)> {
        let event = self.publish().await?;
        let first = self.attempts(&event, 1).await?.remove(0);
        Ok((event, first))
    }

    /// Waits until the receiver has had `count` requests in all.
    pub async fn requests(&self, count: usize, due_in: f64) -> Step<Vec<Arrival>> {
        let came = self
            .session
            .eventually(due_in, || self.inbox.count() >= count)
            .await?;
        given(
            came,
            format_args!("request {count} to {}", self.inbox.label),
        )?;
        Ok(self.inbox.arrivals())
    }

    /// Expects `count` requests for the event, or more, and waits for them.
    pub async fn expect_attempts(
        &self,
        check: &str,
        event: &Event,
        count: usize,
        expected: &str,
    ) -> Step<bool> {
        let came = self
            .gets(event, count, self.session.time_for(count)?)
            .await?;
        self.session
            .expect(check, came, expected, self.tally(event));
        Ok(came)
    }

    /// Expects exactly `count` requests for the event by now.
    pub fn expect_count(&self, check: &str, event: &Event, count: usize, expected: &str) {
        self.session.expect(
            check,
            self.arrivals_of(event).len() == count,
            expected,
            self.tally(event),
        );
    }

    fn tally(&self, event: &Event) -> String {
        let count = self.arrivals_of(event).len();
        format!(
            "{} got {count} request(s) for {}",
            self.inbox.label, event.marker
        )
    }
}
