//! Budgets for large payloads. An isolate has 128 MB, however many objects share it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use redial_engine::Millis;
use redial_engine::time::SECOND;

use super::clock;

/// Less than this is not worth counting.
pub const SMALL: usize = 96 * 1024;
const BUDGET: usize = 8 * 1024 * 1024;
/// Objects must not wake each other, so one that waits for room looks again after this long.
const LOOK_AGAIN: Millis = 4;

/// Separate budgets, so that one stage can never wait for the next.
#[derive(Clone, Copy)]
pub enum Pool {
    Publishes,
    Handovers,
    Buffered,
    Attempts,
}

#[derive(Default)]
struct Claims {
    last: u64,
    /// The bytes of each claim, and when it lapses.
    held: BTreeMap<u64, (usize, Millis)>,
}

thread_local!(static POOLS: RefCell<[Claims; 4]> = RefCell::default());

/// Counts until it is dropped or lapses. It lapses because an object can vanish without a drop,
/// and so that a stalled peer cannot keep the budget from others.
pub struct Claim(Pool, u64);

impl Pool {
    pub fn is_over_budget(self, now: Millis) -> bool {
        POOLS.with_borrow_mut(|pools| {
            let held = &mut pools[self as usize].held;
            held.retain(|_, (_, lapses_at)| *lapses_at > now);
            held.values().map(|(bytes, _)| bytes).sum::<usize>() >= BUDGET
        })
    }

    pub fn claim(self, bytes: usize, now: Millis) -> Option<Claim> {
        (bytes >= SMALL).then(|| {
            POOLS.with_borrow_mut(|pools| {
                let claims = &mut pools[self as usize];
                claims.last += 1;
                claims.held.insert(claims.last, (bytes, now + 3 * SECOND));
                Claim(self, claims.last)
            })
        })
    }

    /// Waits for room, then claims it.
    pub async fn reserve(self, bytes: usize) -> Option<Claim> {
        if bytes < SMALL {
            return None;
        }
        while self.is_over_budget(clock::now()) {
            clock::sleep(LOOK_AGAIN).await;
        }
        self.claim(bytes, clock::now())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        POOLS.with_borrow_mut(|pools| pools[self.0 as usize].held.remove(&self.1));
    }
}
