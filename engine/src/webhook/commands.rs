//! What users ask of a webhook, once its workspace has checked that they may.

use serde::{Deserialize, Serialize};

use super::state::{Job, Task};
use super::{Capture, DeliveryPage, DeliveryRecord, LogQuery, Stats, Webhook, WebhookStore};
use crate::api::{AttemptView, DeliveryStatus};
use crate::delivery::{Delivery, Lane};
use crate::event::{Origin, Payload};
use crate::handover::Status;
use crate::{Error, Millis, Result, Seq};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    /// Answers [`Reply::Page`].
    List(LogQuery),
    /// Answers [`Reply::Delivery`], as do the next two.
    Get {
        id: String,
    },
    GetAt {
        seq: Seq,
    },
    Retry {
        id: String,
    },
    /// Answers [`Reply::Attempts`], newest first.
    Attempts {
        id: String,
    },
    /// Answers [`Reply::Payload`].
    Payload {
        id: String,
    },
    /// Answers [`Reply::Count`].
    Recover {
        since: Millis,
        until: Option<Millis>,
    },
    /// Answers [`Reply::Stats`].
    Stats,
    /// Answers [`Reply::Captures`], newest first.
    Captures,
    /// A request to the echo URL from outside. Answers [`Reply::Captures`] with it alone.
    Capture {
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    },
    /// Answers [`Reply::Count`] with the bytes stored.
    Size,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    Page(DeliveryPage),
    Delivery(Box<DeliveryRecord>),
    Attempts(Vec<AttemptView>),
    /// The delivery's own copy. Without one, the workspace's log may still have it at `seq`.
    Payload {
        seq: Seq,
        payload: Option<Payload>,
    },
    Count(u64),
    Stats(Stats),
    Captures(Vec<Capture>),
}

impl<S: WebhookStore> Webhook<S> {
    pub fn execute(&mut self, command: Command, now: Millis) -> Result<Reply> {
        // From here on, storage alone has the answer.
        self.flush_all(now)?;
        let record =
            |webhook: &Self, delivery| Reply::Delivery(Box::new(webhook.record(&delivery)));
        Ok(match command {
            Command::List(query) => Reply::Page(self.page(&query)?),
            Command::Get { id } => record(self, self.find(&id)?),
            Command::GetAt { seq } => record(
                self,
                self.find_at(seq)?
                    .ok_or_else(|| Error::not_found("delivery"))?,
            ),
            Command::Retry { id } => {
                let delivery = self.retry(&id, now)?;
                record(self, delivery)
            }
            Command::Attempts { id } => Reply::Attempts(self.attempts(&self.find(&id)?)),
            Command::Payload { id } => {
                let seq = self.find(&id)?.seq;
                let payload = self.store.payload(seq)?;
                Reply::Payload { seq, payload }
            }
            Command::Recover { since, until } => Reply::Count(self.recover(since, until, now)?),
            Command::Stats => Reply::Stats(self.stats(now)?),
            Command::Captures => Reply::Captures(self.captures(now)?),
            Command::Capture { headers, body } => {
                Reply::Captures(vec![self.capture(headers, &body, now)?])
            }
            Command::Size => Reply::Count(self.store.size()?),
        })
    }

    fn retry(&mut self, id: &str, now: Millis) -> Result<Delivery> {
        let mut delivery = self.find(id)?;
        let refuse = |why: &str| Err(Error::new(409, "delivery_not_retryable", why));
        if !self.profile.manual_retry {
            return refuse("This workspace's profile has no manual retry.");
        }
        self.require_active()?;
        if delivery.origin == Origin::Test {
            return refuse("A test cannot be retried. Send another test.");
        }
        if self.flights.contains_key(&delivery.seq) {
            return refuse("An attempt of this delivery is being sent. Wait for its outcome.");
        }
        if !matches!(
            self.status_of(delivery.lane),
            DeliveryStatus::Failed | DeliveryStatus::Exhausted
        ) {
            return refuse("Only a failed or exhausted delivery can be retried.");
        }
        if !delivery.lane.has_payload() {
            return refuse("Its payload is past its retention. Publish the event again.");
        }
        self.revise(vec![delivery.clone()], now, &|row| row.revive(now));
        self.flush_all(now)?;
        delivery.revive(now);
        Ok(delivery)
    }

    fn recover(&mut self, since: Millis, until: Option<Millis>, now: Millis) -> Result<u64> {
        self.require_active()?;
        let first = self.store.first_seq_created_since(since)?;
        let through = match until {
            Some(until) => self.store.first_seq_created_since(until)? - 1,
            None => self.received,
        };
        // Leave out of the count what an earlier call is about to recover.
        let mut claimed: Vec<_> = self
            .state
            .jobs
            .iter()
            .filter(|job| job.task == Task::Recover)
            .collect();
        claimed.sort_unstable_by_key(|job| job.after);
        let (mut count, mut from) = (0, first);
        for job in claimed {
            count += self
                .store
                .count_rows(Lane::Exhausted, from..=job.after.min(through))?;
            from = from.max(job.through + 1);
        }
        count += self.store.count_rows(Lane::Exhausted, from..=through)?;
        if count > 0 {
            self.state.jobs.push_back(Job {
                task: Task::Recover,
                asked_at: now,
                after: first - 1,
                through,
            });
            self.state_changed = true;
            self.flush_all(now)?;
        }
        Ok(count)
    }

    fn require_active(&self) -> Result<()> {
        if self.state.status != Status::Active {
            return Err(crate::workspace::not_active());
        }
        if self.state.is_cancelling() {
            let message = "The webhook is still ending the deliveries that waited when it was off.";
            return Err(Error::unavailable(message));
        }
        Ok(())
    }
}
