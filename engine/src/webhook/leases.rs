//! A webhook's side of the cap across its workspace.

use super::request::RECORD_TIMEOUT;
use super::{Webhook, WebhookStore};
use crate::policy::LONGEST_ATTEMPT;
use crate::slots::{LeaseId, SlotRequest};
use crate::time::{Millis, SECOND};

/// A slot is used again for this long before it goes back, so that other webhooks get a turn.
const REUSE_FOR: Millis = 250;
/// The time that the lender's answer may take to arrive, and how far its clock may be off.
const TRAVEL: Millis = SECOND;
const SKEW: Millis = SECOND;
const ASK_AGAIN_AFTER: Millis = 250;

#[derive(Clone, Copy, Debug)]
pub(super) struct Lease {
    id: LeaseId,
    reuse_until: Millis,
    pub ends_at: Millis,
}

#[derive(Default)]
pub(super) struct Leases {
    spare: Vec<Lease>,
    wanted: bool,
    asking: bool,
    pub ask_again_at: Millis,
}

impl Leases {
    pub fn is_waiting(&self, now: Millis) -> bool {
        self.spare.is_empty() && (self.asking || self.ask_again_at > now)
    }

    pub fn take(&mut self, now: Millis) -> Option<Lease> {
        let usable = self.spare.iter().position(|lease| lease.reuse_until > now);
        self.wanted = usable.is_none() && !self.asking && self.ask_again_at <= now;
        usable.map(|index| self.spare.swap_remove(index))
    }

    pub fn put_back(&mut self, lease: Option<Lease>) {
        self.spare.extend(lease);
    }

    /// A lease that proved too short must not be tried again.
    pub fn retire(&mut self, lease: Option<Lease>) {
        self.put_back(lease.map(|lease| Lease {
            reuse_until: 0,
            ..lease
        }));
    }

    pub fn unused(&mut self) -> Vec<LeaseId> {
        self.spare.drain(..).map(|lease| lease.id).collect()
    }
}

impl<S: WebhookStore> Webhook<S> {
    /// Takes the lender's answer to [`super::Effects::borrow_slot`].
    pub fn slot_answered(&mut self, lease: Option<LeaseId>, now: Millis) {
        self.leases.asking = false;
        match lease {
            Some(id) => self.leases.spare.push(Lease {
                id,
                reuse_until: now + REUSE_FOR,
                ends_at: id.expires_at - SKEW,
            }),
            None => self.leases.ask_again_at = now + ASK_AGAIN_AFTER,
        }
    }

    pub(super) fn slot_request(&mut self) -> Option<SlotRequest> {
        let policy = &self.config.policy;
        let wanted = std::mem::take(&mut self.leases.wanted);
        let cap = policy.workspace_concurrency.filter(|_| wanted)?;
        let look_up = policy.dns_timeout_ms.map_or(LONGEST_ATTEMPT, Millis::from);
        let record = self
            .config
            .record_source
            .as_ref()
            .map_or(0, |_| look_up + RECORD_TIMEOUT);
        let lease_ms = REUSE_FOR + look_up + record + policy.total_timeout() + TRAVEL + SKEW;
        self.leases.asking = true;
        Some(SlotRequest { cap, lease_ms })
    }
}
