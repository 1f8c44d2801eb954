//! Reads the sender's delivery log, and compares it with the contract's words.

use super::{Event, Step, Webhook, decoded, given, needed, text};
use crate::clock::now;
use crate::contract::{Cause, Log, Pattern, State};
use crate::judge::Window;
use crate::target::{Operation, Reply};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

/// One item of `list_deliveries`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Entry {
    id: Value,
    event_id: Value,
    pub status: String,
    pub attempts: usize,
    pub error: Option<String>,
    pub response_status: Option<u16>,
    pub excerpt: Option<String>,
    pub next_attempt_at: Option<Timestamp>,
    pub delivered_at: Option<Timestamp>,
    /// The item as the sender gave it.
    pub raw: Value,
}

#[derive(Debug, Deserialize)]
pub struct Page {
    pub items: Vec<Entry>,
    #[serde(default)]
    pub next_cursor: Value,
}

/// One thing that an entry should say.
#[derive(Clone, Copy)]
pub enum Want {
    State(State),
    Attempts(usize),
    Error(Cause),
    /// An error that names the answer's status.
    HttpError(Cause, u16),
    NoError,
    ResponseStatus(Option<u16>),
    Scheduled(bool),
    Delivered(bool),
}

impl Entry {
    pub fn read(operation: &str, result: Value) -> Step<Self> {
        decoded(operation, result)
    }

    pub fn id(&self) -> Option<String> {
        text(&self.id)
    }

    pub fn event_id(&self) -> Option<String> {
        text(&self.event_id)
    }

    /// For each want: whether it is met, what it asks, and what the entry says instead.
    fn compare(&self, wants: &[Want], log: &Log) -> Vec<(bool, String, String)> {
        let equal = |name: &str, wanted: Value, seen: Value| {
            (
                wanted == seen,
                format!("{name} {wanted}"),
                format!("{name} {seen}"),
            )
        };
        let error = |pattern: Pattern| {
            let met = self
                .error
                .as_ref()
                .is_some_and(|error| pattern.matches(error));
            (
                met,
                format!("error /{}/", pattern.0),
                format!("error {}", json!(self.error)),
            )
        };
        let pattern = |cause| {
            log.errors
                .get(&cause)
                .cloned()
                .unwrap_or(Pattern(".+".into()))
        };
        let compared = wants.iter().map(|want| match *want {
            Want::State(state) => equal("status", json!(log.status(state)), json!(self.status)),
            Want::Attempts(count) => equal("attempts", json!(count), json!(self.attempts)),
            Want::Error(cause) => error(pattern(cause)),
            Want::HttpError(cause, status) => error(pattern(cause).with_status(status)),
            Want::NoError => equal("error", Value::Null, json!(self.error)),
            Want::ResponseStatus(status) => equal(
                "response status",
                json!(status),
                json!(self.response_status),
            ),
            Want::Scheduled(is) => equal(
                "next attempt set:",
                json!(is),
                json!(self.next_attempt_at.is_some()),
            ),
            Want::Delivered(is) => equal(
                "delivery time set:",
                json!(is),
                json!(self.delivered_at.is_some()),
            ),
        });
        compared.collect()
    }

    fn meets(&self, wants: &[Want], log: &Log) -> bool {
        self.compare(wants, log).iter().all(|(met, ..)| *met)
    }
}

impl Webhook<'_> {
    pub fn log(&self) -> Step<&Log> {
        needed(self.session.contract.log.as_ref(), "[log] in the contract")
    }

    pub async fn page(&self, query: Value) -> Step<Page> {
        decoded(
            "list_deliveries",
            self.call(Operation::ListDeliveries, query).await?,
        )
    }

    pub async fn entries(&self) -> Step<Vec<Entry>> {
        Ok(self.page(json!({"limit": 100})).await?.items)
    }

    /// Reads the event's entry until `done`, and gives the last reading either way.
    pub async fn watch(
        &self,
        event: &Event,
        due_in: f64,
        done: impl Fn(Option<&Entry>) -> bool,
    ) -> Step<Option<Entry>> {
        self.session.require(&[Operation::ListDeliveries])?;
        needed(event.id.as_ref(), "`id` in the result of publish")?;
        let read = async || {
            Ok(self
                .entries()
                .await?
                .into_iter()
                .find(|entry| entry.event_id() == event.id))
        };
        self.session
            .poll(due_in, read, |entry| done(entry.as_ref()))
            .await
    }

    async fn watch_for(&self, event: &Event, due_in: f64, wants: &[Want]) -> Step<Option<Entry>> {
        let log = self.log()?;
        self.watch(event, due_in, |entry| {
            entry.is_some_and(|entry| entry.meets(wants, log))
        })
        .await
    }

    /// Waits for an entry without which the case cannot go on.
    pub async fn entry(&self, event: &Event, wants: &[Want]) -> Step<Entry> {
        let log = self.log()?;
        let entry = self
            .watch_for(event, 0.0, wants)
            .await?
            .filter(|entry| entry.meets(wants, log));
        given(
            entry.is_some(),
            format_args!("the log to show {}", describe(wants, log)),
        )?;
        Ok(entry.unwrap_or_default())
    }

    /// Waits for the log to say this. A contract that promises no log expects nothing.
    pub async fn expect_entry(&self, check: &str, event: &Event, wants: &[Want]) -> Step {
        if self.log().is_err() {
            return Ok(());
        }
        let judged = async {
            self.judge_entry(check, self.watch_for(event, 0.0, wants).await?, wants)
                .map(drop)
        };
        self.session.part(check, judged).await
    }

    /// Expects the log to say this `seconds` after the event was published, and no sooner.
    pub async fn expect_entry_after(
        &self,
        check: &str,
        event: &Event,
        wants: &[Want],
        seconds: f64,
    ) -> Step {
        let entry = self.watch_for(event, seconds, wants).await?;
        if self.judge_entry(check, entry, wants)? {
            let window = Window {
                earliest: seconds,
                latest: seconds + self.session.patience(),
            };
            self.session
                .expect_within(check, "that entry", window, now() - event.at);
        }
        Ok(())
    }

    pub fn judge_entry(&self, check: &str, entry: Option<Entry>, wants: &[Want]) -> Step<bool> {
        let log = self.log()?;
        let met = entry.as_ref().is_some_and(|entry| entry.meets(wants, log));
        let seen = entry.map_or("no entry".to_owned(), |entry| {
            let said: Vec<_> = entry
                .compare(wants, log)
                .into_iter()
                .map(|(.., said)| said)
                .collect();
            said.join(", ")
        });
        self.session.expect(
            check,
            met,
            format!("the log shows {}", describe(wants, log)),
            seen,
        );
        Ok(met)
    }

    pub async fn retry(&self, entry: &Entry) -> Step<Reply> {
        self.request(Operation::Retry, json!({"delivery_id": entry.id()}))
            .await
    }
}

fn describe(wants: &[Want], log: &Log) -> String {
    let compared = Entry::default().compare(wants, log).into_iter();
    compared
        .map(|(_, asked, _)| asked)
        .collect::<Vec<_>>()
        .join(", ")
}
