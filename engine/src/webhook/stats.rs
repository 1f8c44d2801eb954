//! Counts by status, and attempts by the hour.

use serde::{Deserialize, Serialize};

use super::{Order, Select, Webhook, WebhookStore};
use crate::Result;
use crate::api::DeliveryStatus;
use crate::delivery::{Attempt, Lane};
use crate::storage::{Direction, Shelf};
use crate::time::{HOUR, Millis, SECOND, Timestamp};

const HOURS_KEPT: i64 = 7 * 24;

/// The present hour is part of the state, so counting an attempt writes no row of its own.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Hour {
    number: i64,
    succeeded: u64,
    failed: u64,
    total_ms: Millis,
    max_ms: Millis,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub counts: Counts,
    /// The share of the attempts in `hours` that succeeded.
    pub success_rate: Option<f64>,
    pub oldest_waiting_seconds: Option<f64>,
    /// The hours of the last 7 days that had an attempt, newest first.
    pub hours: Vec<HourView>,
}

/// Deliveries in the log, by status.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Counts {
    pub pending: u64,
    pub held: u64,
    pub failed: u64,
    pub succeeded: u64,
    pub exhausted: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct HourView {
    pub hour: Timestamp,
    pub succeeded: u64,
    pub failed: u64,
    pub success_rate: f64,
    pub average_ms: f64,
    pub max_ms: Millis,
}

impl Hour {
    fn attempts(&self) -> u64 {
        self.succeeded + self.failed
    }
}

impl<S: WebhookStore> Webhook<S> {
    pub(super) fn count_in_stats(&mut self, attempt: &Attempt, now: Millis) -> Result<()> {
        let (hour, number) = (&mut self.state.hour, now / HOUR);
        if number > hour.number {
            if hour.attempts() > 0 {
                self.store.put(Shelf::Hours, hour.number, hour)?;
                self.store.remove(Shelf::Hours, 0..=number - HOURS_KEPT)?;
            }
            *hour = Hour {
                number,
                ..Hour::default()
            };
        }
        *if attempt.cause.is_none() {
            &mut hour.succeeded
        } else {
            &mut hour.failed
        } += 1;
        hour.total_ms += attempt.duration;
        hour.max_ms = hour.max_ms.max(attempt.duration);
        Ok(())
    }

    pub(super) fn stats(&self, now: Millis) -> Result<Stats> {
        let mut counts = Counts::default();
        for lane in Lane::all() {
            *match self.status_of(lane) {
                DeliveryStatus::Pending => &mut counts.pending,
                DeliveryStatus::Held => &mut counts.held,
                DeliveryStatus::Failed => &mut counts.failed,
                DeliveryStatus::Succeeded => &mut counts.succeeded,
                DeliveryStatus::Exhausted => &mut counts.exhausted,
            } += self.state.size(lane) as u64;
        }
        let (present, first) = (self.state.hour, now / HOUR - HOURS_KEPT + 1);
        let newest = Direction::NewestFirst;
        let past = self.store.list(
            Shelf::Hours,
            first..=present.number - 1,
            newest,
            HOURS_KEPT as usize,
        )?;
        let hours = std::iter::once(present).chain(past.into_iter().map(|(_, hour)| hour));
        let hours: Vec<Hour> = hours
            .filter(|it| it.attempts() > 0 && it.number >= first)
            .collect();
        let succeeded: u64 = hours.iter().map(|hour| hour.succeeded).sum();
        let attempts: u64 = hours.iter().map(Hour::attempts).sum();
        let oldest = self
            .select_stored(&Lane::WAITING, &Select::new(Order::Oldest, 1))?
            .pop();
        let view = |hour: &Hour| HourView {
            hour: Timestamp(hour.number * HOUR),
            succeeded: hour.succeeded,
            failed: hour.failed,
            success_rate: hour.succeeded as f64 / hour.attempts() as f64,
            average_ms: hour.total_ms as f64 / hour.attempts() as f64,
            max_ms: hour.max_ms,
        };
        Ok(Stats {
            counts,
            success_rate: (attempts > 0).then(|| succeeded as f64 / attempts as f64),
            oldest_waiting_seconds: oldest
                .map(|it| (now - it.created_at).max(0) as f64 / SECOND as f64),
            hours: hours.iter().map(view).collect(),
        })
    }
}
