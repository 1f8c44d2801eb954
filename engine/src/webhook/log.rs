//! The delivery log, as users see it.

use serde::{Deserialize, Serialize};

use super::{Order, Select, Webhook, WebhookStore};
use crate::api::{AttemptView, DeliveryStatus, DeliveryView};
use crate::delivery::{Delivery, Lane};
use crate::handover::Endpoint;
use crate::profile::Profile;
use crate::time::{Millis, Timestamp};
use crate::{Error, LAST_SEQ, Result, Seq};

/// Deliveries read at once while skipping to a numbered page.
const SKIP_STEP: usize = 500;
/// Replays give an event more than one delivery.
const MOST_DELIVERIES_OF_EVENT: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LogQuery {
    pub limit: usize,
    /// The cursor: only deliveries before this one.
    pub before: Option<Seq>,
    /// Deliveries to pass over, for numbered pages.
    pub skip: u64,
    pub status: Option<DeliveryStatus>,
    pub event_type: Option<String>,
    pub event_id: Option<String>,
    /// Where the workspace's log has that event, since receipts have no index of ids.
    pub event_seq: Option<Seq>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeliveryPage {
    pub records: Vec<DeliveryRecord>,
    /// The `before` of the next page, if there is one.
    pub next: Option<Seq>,
    /// All of the webhook's deliveries, whatever the filters.
    pub total: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeliveryRecord {
    pub view: DeliveryView,
    pub in_flight: bool,
    pub is_test: bool,
}

impl<S: WebhookStore> Webhook<S> {
    pub(super) fn status_of(&self, lane: Lane) -> DeliveryStatus {
        match lane {
            Lane::Succeeded | Lane::SucceededBare => DeliveryStatus::Succeeded,
            Lane::Exhausted | Lane::ExhaustedBare => DeliveryStatus::Exhausted,
            Lane::Test => DeliveryStatus::Pending,
            _ if self.is_holding() || lane.is_held() && self.is_pacing() => DeliveryStatus::Held,
            Lane::Failed => DeliveryStatus::Failed,
            _ => DeliveryStatus::Pending,
        }
    }

    pub(super) fn page(&self, query: &LogQuery) -> Result<DeliveryPage> {
        let total = self.state.lane_sizes.iter().sum::<i64>() as u64;
        let mut through = query.before.map_or(LAST_SEQ, |before| before - 1);
        let mut to_skip = query.skip;
        while to_skip > 0 && through > 0 {
            let step = to_skip.min(SKIP_STEP as u64);
            let skipped = if query.skip < total {
                self.newest(query, through, step as usize)?
            } else {
                Vec::new()
            };
            through = skipped.last().map_or(0, |last| last.seq - 1);
            to_skip -= step;
        }
        let mut found = self.newest(query, through, query.limit + 1)?;
        let has_more = found.len() > query.limit;
        found.truncate(query.limit);
        Ok(DeliveryPage {
            next: found.last().filter(|_| has_more).map(|last| last.seq),
            records: found.iter().map(|delivery| self.record(delivery)).collect(),
            total,
        })
    }

    fn newest(&self, query: &LogQuery, through: Seq, limit: usize) -> Result<Vec<Delivery>> {
        let is_wanted = |lane: &Lane| query.status.is_none_or(|it| it == self.status_of(*lane));
        let mut found;
        if let Some(event_id) = &query.event_id {
            found = self
                .store
                .rows_of_event(event_id, through, MOST_DELIVERIES_OF_EVENT)?;
            if let Some(seq) = query.event_seq.filter(|seq| *seq <= through) {
                found.extend(self.receipt(seq)?.filter(|it| it.event_id == *event_id));
            }
            let has_type = |it: &Delivery| {
                query
                    .event_type
                    .as_ref()
                    .is_none_or(|wanted| *wanted == it.event_type)
            };
            found.retain(|delivery| is_wanted(&delivery.lane) && has_type(delivery));
        } else {
            let lanes: Vec<_> = Lane::all().filter(is_wanted).collect();
            let mut select = Select::new(Order::Newest, limit).within(0..=through);
            select.event_type.clone_from(&query.event_type);
            found = self.select_stored(&lanes, &select)?;
            if is_wanted(&Lane::SucceededBare) {
                found.extend(
                    self.store
                        .receipts(through, query.event_type.as_deref(), limit)?,
                );
            }
        }
        found.sort_unstable_by_key(|delivery| -delivery.seq);
        found.truncate(limit);
        Ok(found)
    }

    pub(super) fn find(&self, id: &str) -> Result<Delivery> {
        let seq = self.config.endpoint.delivery_ids.position(id);
        let found = seq.map(|seq| self.find_at(seq)).transpose()?.flatten();
        found
            .filter(|delivery| {
                self.config
                    .endpoint
                    .delivery_id(delivery)
                    .eq_ignore_ascii_case(id)
            })
            .ok_or_else(|| Error::not_found("delivery"))
    }

    pub(super) fn find_at(&self, seq: Seq) -> Result<Option<Delivery>> {
        self.store
            .row(seq)?
            .map_or_else(|| self.receipt(seq), |row| Ok(Some(row)))
    }

    fn receipt(&self, seq: Seq) -> Result<Option<Delivery>> {
        Ok(self
            .store
            .receipts(seq, None, 1)?
            .pop()
            .filter(|it| it.seq == seq))
    }

    pub(super) fn record(&self, delivery: &Delivery) -> DeliveryRecord {
        DeliveryRecord {
            view: self.view(delivery),
            in_flight: self.flights.contains_key(&delivery.seq),
            is_test: delivery.origin == crate::event::Origin::Test,
        }
    }

    pub(super) fn view(&self, delivery: &Delivery) -> DeliveryView {
        let status = self.status_of(delivery.lane);
        let due_at = match delivery.lane {
            Lane::Test => delivery.lane_time(),
            lane if lane.is_held() => delivery
                .barred_until()
                .max(self.state.resumed_at)
                .max(self.state.barred_until),
            _ => delivery.lane_time().max(self.state.barred_until),
        };
        DeliveryView::new(
            delivery,
            &self.config.endpoint,
            self.profile,
            status,
            due_at,
        )
    }

    pub(super) fn attempts(&self, delivery: &Delivery) -> Vec<AttemptView> {
        let numbered = (1..=delivery.attempts)
            .rev()
            .zip(delivery.history.iter().rev());
        numbered
            .map(|(number, attempt)| AttemptView {
                number,
                started_at: Timestamp(attempt.started_at),
                duration_ms: attempt.duration,
                response_status: attempt.status,
                error: attempt
                    .cause
                    .as_ref()
                    .map(|cause| self.profile.wording.text(cause)),
                response_excerpt: attempt.excerpt.clone(),
            })
            .collect()
    }
}

impl DeliveryView {
    pub(crate) fn new(
        delivery: &Delivery,
        endpoint: &Endpoint,
        profile: &Profile,
        status: DeliveryStatus,
        due_at: Millis,
    ) -> Self {
        let last = delivery.history.last();
        let is_scheduled = matches!(status, DeliveryStatus::Pending | DeliveryStatus::Failed);
        Self {
            id: endpoint.delivery_id(delivery),
            object: "webhook_delivery".into(),
            webhook_id: endpoint.id.clone(),
            event_id: delivery.event_id.clone(),
            event_type: delivery.event_type.clone(),
            status,
            attempts: delivery.attempts,
            next_attempt_at: is_scheduled.then_some(Timestamp(due_at)),
            delivered_at: (status == DeliveryStatus::Succeeded)
                .then_some(Timestamp(delivery.due_at)),
            last_response_status: last.and_then(|attempt| attempt.status),
            last_error: delivery
                .cause
                .as_ref()
                .map(|cause| profile.wording.text(cause)),
            last_response_excerpt: last.and_then(|attempt| attempt.excerpt.clone()),
            created_at: Timestamp(delivery.created_at),
        }
    }
}
