//! Decides what is sent next, and what follows from each outcome.

use super::attempt::Outcome;
use super::{Delivery, PACE_SECONDS, Profile, State, THRESHOLD, now};
use crate::faults::Fault::*;
use regex_lite::Regex;
use std::sync::LazyLock;

static PRIVATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"whsec_\S+|(?i:bearer) \S+|\S+@\S+|\+[\d ]{8,}").unwrap());

impl State {
    pub fn ladder(&self, webhook: usize) -> Vec<f64> {
        let own: &[f64] = match self.profile {
            Profile::Standard => &[
                5.0, 300.0, 1800.0, 7200.0, 18000.0, 36000.0, 50400.0, 72000.0, 86400.0,
            ],
            Profile::Shortcut if self.has(SchedulesOtherWaits) => {
                &[60.0, 300.0, 1800.0, 3600.0, 43200.0]
            }
            Profile::Shortcut => &[60.0, 300.0, 1800.0, 7200.0, 43200.0],
            Profile::CaseXchange => &[30.0, 120.0, 600.0, 1800.0],
        };
        serde_json::from_value(self.timing(webhook, "retry_seconds").clone())
            .unwrap_or(own.to_vec())
    }

    pub fn expire(&mut self) {
        for webhook in 0..self.webhooks.len() {
            let limit = self
                .timing(webhook, "held_seconds")
                .as_f64()
                .filter(|_| !self.has(HoldsForEver));
            if let Some(limit) = limit.filter(|_| self.webhooks[webhook].status == "paused") {
                self.waiting(webhook)
                    .filter(|it| now() > it.created_at + limit)
                    .for_each(|it| it.end("held_expired"));
            }
        }
    }

    pub fn next_due(&self) -> Option<usize> {
        let open: Vec<_> = self
            .deliveries
            .iter()
            .filter(|it| it.in_flight)
            .map(|it| it.webhook)
            .collect();
        let waiting = self.deliveries.iter().enumerate();
        let mut ready = waiting
            .filter(|(_, it)| it.ended_at.is_none() && !it.in_flight && self.may_start(it, &open));
        let first = ready.next()?;
        let is_probe =
            self.webhooks[first.1.webhook].circuit.is_some() && !self.has(ProbesWithOldest);
        let newest_untried =
            ready.rfind(|(_, it)| is_probe && it.webhook == first.1.webhook && it.attempts == 0);
        Some(newest_untried.unwrap_or(first).0)
    }

    fn may_start(&self, delivery: &Delivery, open: &[usize]) -> bool {
        let webhook = &self.webhooks[delivery.webhook];
        let circuit = webhook
            .circuit
            .filter(|_| !self.has(SendsThroughOpenCircuit));
        let slips_through = self.has(RetriesWhilePaused) && delivery.attempts > 0;
        let is_due = now()
            >= delivery
                .due
                .max(webhook.not_before)
                .max(circuit.map_or(0.0, |(_, due)| due));
        if !is_due || !(webhook.status == "active" || slips_through) {
            return false;
        }
        let (webhook_cap, workspace_cap) = match (self.profile, self.fault) {
            _ if circuit.is_some() || webhook.is_slowed => (1, usize::MAX),
            (_, Some(SendsOneByOne)) => (1, usize::MAX),
            (_, Some(SharesSlots)) => (6, 6),
            (_, Some(ExceedsWebhookCap)) => (3, 10),
            (_, Some(ExceedsWorkspaceCap)) => (2, 11),
            (Profile::Shortcut, _) => (2, 10),
            _ => (6, usize::MAX),
        };
        open.iter()
            .filter(|other| **other == delivery.webhook)
            .count()
            < webhook_cap
            && open
                .iter()
                .filter(|other| self.webhooks[**other].workspace == webhook.workspace)
                .count()
                < workspace_cap
    }

    pub fn settle(&mut self, index: usize, outcome: Outcome) {
        let mut delivery = self.deliveries[index].clone();
        delivery.in_flight = false;
        delivery.attempts += 1;
        delivery.error = outcome.error.clone();
        delivery.response_status = outcome.status;
        delivery.excerpt = Some(self.excerpt(&outcome.body));
        delivery.succeeded = outcome.error.is_none();
        match self
            .next_attempt(&delivery, &outcome)
            .filter(|_| !delivery.succeeded)
        {
            Some(due) => delivery.due = due,
            None => delivery.ended_at = Some(now()),
        }
        delivery.rung += 1;
        self.deliveries[index] = delivery.clone();
        if !delivery.is_test || self.has(CountsTests) {
            self.heed(&delivery, &outcome);
            self.count(&delivery);
        }
        if self.webhooks[delivery.webhook].status == "disabled" {
            self.disable(delivery.webhook);
        }
    }

    fn excerpt(&self, body: &[u8]) -> String {
        let text = String::from_utf8_lossy(&body[..body.len().min(4096)]);
        let text = if self.has(LogsSecrets) {
            text.clone()
        } else {
            PRIVATE.replace_all(&text, "[redacted]")
        };
        text.chars()
            .take(if self.has(LogsLongExcerpt) { 1000 } else { 500 })
            .collect()
    }

    fn next_attempt(&self, delivery: &Delivery, outcome: &Outcome) -> Option<f64> {
        let mut ladder = self.ladder(delivery.webhook);
        if self.has(MakesExtraAttempt) {
            ladder.push(1.0);
        }
        let is_final = (delivery.is_test && self.profile != Profile::CaseXchange)
            || (outcome.status.is_none() && self.has(GivesUpOnNetworkErrors));
        let mut wait = *ladder.get(delivery.rung).filter(|_| !is_final)?;
        if self.profile == Profile::Standard && !self.has(HasNoJitter) {
            wait *= 0.9 + 0.2 * f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 255.0;
        }
        let from = if self.has(WaitsFromTheStart) {
            outcome.started_at
        } else {
            now()
        };
        Some(match outcome.retry_after {
            Some(asked) if self.has(LetsRetryAfterShorten) => from + asked,
            asked => from + wait.max(asked.unwrap_or(0.0)),
        })
    }

    /// Does what an answer asks of the whole webhook.
    fn heed(&mut self, delivery: &Delivery, outcome: &Outcome) {
        let (slows, obeys_gone) = (!self.has(NeverSlowsDown), !self.has(Ignores410));
        let webhook = &mut self.webhooks[delivery.webhook];
        match (outcome.status, outcome.retry_after) {
            _ if self.profile != Profile::Standard => {}
            (Some(429 | 503), Some(asked)) => webhook.not_before = now() + asked,
            (Some(429 | 502 | 504), None) => webhook.is_slowed = slows,
            (Some(410), _) if obeys_gone => self.disable(delivery.webhook),
            _ => webhook.is_slowed &= !delivery.succeeded,
        }
    }

    fn count(&mut self, delivery: &Delivery) {
        let id = delivery.webhook;
        if delivery.succeeded {
            if !self.has(NeverResetsCount) {
                self.webhooks[id].failures = 0;
            }
            if self.webhooks[id].circuit.take().is_some() && !self.has(DoesNotDrain) {
                self.release(id);
            }
            return;
        }
        let counts_attempts = self.profile != Profile::CaseXchange || self.has(CountsAttempts);
        self.webhooks[id].failures += usize::from(counts_attempts || delivery.ended_at.is_some());
        let threshold = THRESHOLD
            + usize::from(self.has(TripsOneLate) || self.has(TripsOneDeliveryLate))
            - usize::from(self.has(TripsOneEarly));
        if self.webhooks[id].failures >= threshold && self.webhooks[id].status == "active" {
            self.trip(id);
        }
    }

    fn trip(&mut self, id: usize) {
        if self.profile == Profile::Standard {
            let probes = self.webhooks[id]
                .circuit
                .map_or(0, |(probes, _)| probes + 1);
            let pause = self.timing(id, "probe_seconds")[probes]
                .as_f64()
                .unwrap_or(5.0);
            self.webhooks[id].circuit = Some((probes, now() + pause));
            return;
        }
        self.disable(id);
        if !self.has(TellsNoOne) {
            let webhook = &self.webhooks[id];
            self.workspaces[webhook.workspace]
                .notifications
                .push(webhook.url.clone());
        }
    }

    pub fn disabled_error(&self) -> &'static str {
        match self.profile {
            Profile::CaseXchange => {
                "Subscription is no longer active (deleted or disabled) — delivery cancelled"
            }
            _ => "subscription_disabled",
        }
    }

    pub fn disable(&mut self, id: usize) {
        self.webhooks[id].status = "disabled".into();
        self.webhooks[id].disabled_at.get_or_insert_with(now);
        if !self.has(KeepsWaitingWhenDisabled) {
            let error = self.disabled_error();
            self.waiting(id).for_each(|delivery| delivery.end(error));
        }
    }

    /// Makes the held deliveries due.
    pub fn release(&mut self, id: usize) {
        let is_paced = self.profile == Profile::Shortcut && !self.has(ResumesAllAtOnce);
        let drops = self.has(DropsHeldEvents);
        for (place, delivery) in self.waiting(id).enumerate() {
            delivery.due = now()
                + if is_paced {
                    place as f64 * PACE_SECONDS
                } else {
                    0.0
                };
            if drops {
                delivery.end("dropped");
            }
        }
    }
}
