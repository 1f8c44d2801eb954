//! The cap on requests in flight across a workspace: slots, lent for a limited time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::time::Millis;

/// Names a lent slot. It carries its end, so an answer that comes late does not lengthen it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LeaseId {
    number: u64,
    pub expires_at: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlotRequest {
    pub cap: u32,
    /// After this long the slot is free again, even if its borrower was never heard from.
    pub lease_ms: Millis,
}

/// The slots that are lent. The host stores it after each change, before it answers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slots {
    last_lease: u64,
    expiries: BTreeMap<u64, Millis>,
}

impl Slots {
    /// Lends a slot, or says when one is sure to be free.
    pub fn lend(&mut self, request: SlotRequest, now: Millis) -> Result<LeaseId, Millis> {
        self.expiries.retain(|_, expiry| *expiry > now);
        if self.expiries.len() >= request.cap as usize {
            return Err(self.expiries.values().copied().min().unwrap_or(now));
        }
        self.last_lease += 1;
        let (number, expires_at) = (self.last_lease, now + request.lease_ms);
        self.expiries.insert(number, expires_at);
        Ok(LeaseId { number, expires_at })
    }

    pub fn take_back(&mut self, lease: LeaseId) {
        self.expiries.remove(&lease.number);
    }
}
