//! Sliding windows over the API calls of customers.

use std::collections::{HashMap, VecDeque};

use crate::Error;
use crate::time::{MINUTE, Millis, SECOND};

/// One allowance for each minute, and whose it is.
#[derive(Clone, Debug, PartialEq)]
pub struct Allowance {
    pub holder: String,
    pub per_minute: u32,
}

/// Where a caller stands in its tightest allowance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    pub limit: u32,
    pub remaining: u32,
    /// When the oldest call that counts leaves the window.
    pub reset_at: Millis,
    pub admitted: bool,
}

impl Standing {
    pub fn check(&self, now: Millis) -> Result<(), Error> {
        if self.admitted {
            return Ok(());
        }
        let seconds = ((self.reset_at - now + SECOND - 1) / SECOND).max(1) as u32;
        let limit = self.limit;
        let message = format!("More than {limit} calls in a minute. Try again in {seconds} s.");
        Err(Error::new(429, "rate_limit_exceeded", message).retry_after(seconds))
    }
}

#[derive(Default)]
pub struct RateLimiter {
    calls: HashMap<String, VecDeque<Millis>>,
    next_tidy: Millis,
}

impl RateLimiter {
    /// Counts a call against every allowance, or against none if one of them is used up.
    pub fn admit(&mut self, allowances: &[Allowance], now: Millis) -> Option<Standing> {
        let counts = |at: &Millis| now - at < MINUTE;
        if now >= self.next_tidy {
            self.calls
                .retain(|_, calls| calls.back().is_some_and(counts));
            self.next_tidy = now + MINUTE;
        }
        let standings = allowances.iter().map(|allowance| {
            let calls = self.calls.entry(allowance.holder.clone()).or_default();
            calls.drain(..calls.partition_point(|at| !counts(at)));
            let left = allowance.per_minute.saturating_sub(calls.len() as u32);
            let standing = Standing {
                limit: allowance.per_minute,
                remaining: left.saturating_sub(1),
                reset_at: calls.front().unwrap_or(&now) + MINUTE,
                admitted: left > 0,
            };
            (left, standing)
        });
        let (_, tightest) = standings.min_by_key(|(left, _)| *left)?;
        if tightest.admitted {
            for allowance in allowances {
                self.calls
                    .entry(allowance.holder.clone())
                    .or_default()
                    .push_back(now);
            }
        }
        Some(tightest)
    }
}
