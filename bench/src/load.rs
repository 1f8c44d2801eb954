//! The load generator: numbered events, published as fast as they are taken or at a steady pace.

use std::cell::{Cell, RefCell};
use std::fmt::Write;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use memchr::memmem;

use crate::receiver::Receiver;
use crate::report::{millis, percentile};
use crate::sender::Workspace;

const CONNECTIONS: usize = 32;
/// The keys sort first and last, so they stay in place even if a sender reorders them.
const NUMBER_KEY: &str = r#""a_number":"#;
const LAST_KEY: &str = r#""z_note":"#;

#[derive(Clone, Copy)]
pub struct Load {
    pub events: u64,
    /// The size of each event's data.
    pub bytes: usize,
    /// Events in one call, where the sender takes batches.
    pub batch: u64,
    /// The time between calls. Without it, each connection calls again as soon as it is answered.
    pub interval: Option<Duration>,
    pub caller_ids: bool,
}

/// What the receiver saw of a load.
pub struct Outcome {
    pub deliveries: u64,
    pub duplicates: u64,
    /// From the first publish to the last arrival.
    pub per_second: f64,
    /// Milliseconds from publish to arrival.
    pub p50: f64,
    pub p99: f64,
}

impl Load {
    /// 1 KiB events, one to a call, at full speed.
    pub fn of(events: u64) -> Self {
        Self {
            events,
            bytes: 1024,
            batch: 1,
            interval: None,
            caller_ids: false,
        }
    }

    pub fn batched(events: u64) -> Self {
        Self {
            batch: 100,
            ..Self::of(events)
        }
    }

    /// 100 events a second.
    pub fn paced(events: u64) -> Self {
        Self {
            interval: Some(Duration::from_millis(10)),
            ..Self::of(events)
        }
    }

    /// Publishes, and waits until each of a workspace's `webhooks` has every event.
    pub async fn deliver(
        self,
        workspaces: &[Workspace],
        receiver: &Receiver,
        webhooks: u64,
    ) -> Result<Outcome> {
        let numbers = self.take_numbers();
        receiver.expect(numbers.clone());
        let sent = self.publish_numbers(workspaces, numbers.clone()).await?;
        let arrivals = receiver.wait_for(self.events * webhooks).await?;
        let latencies: Vec<f64> = (arrivals.times.iter())
            .map(|(&(_, event), &arrived)| millis(arrived - sent[(event - numbers.start) as usize]))
            .collect();
        Ok(Outcome {
            deliveries: latencies.len() as u64,
            duplicates: arrivals.duplicates,
            per_second: arrivals.per_second_since(sent[0]),
            p50: percentile(latencies.clone(), 50),
            p99: percentile(latencies, 99),
        })
    }

    /// Publishes without waiting for deliveries, and returns the events' numbers.
    pub async fn publish(self, workspace: &Workspace) -> Result<Range<u64>> {
        let numbers = self.take_numbers();
        self.publish_numbers(std::slice::from_ref(workspace), numbers.clone())
            .await?;
        Ok(numbers)
    }

    fn take_numbers(self) -> Range<u64> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let first = NEXT.fetch_add(self.events, Ordering::Relaxed);
        first..first + self.events
    }

    /// Calls go to the workspaces in turn. Returns when each event was sent.
    async fn publish_numbers(
        self,
        workspaces: &[Workspace],
        numbers: Range<u64>,
    ) -> Result<Vec<Instant>> {
        let payload = Payload::new(self.bytes);
        let batch = if workspaces[0].takes_batches() {
            self.batch
        } else {
            1
        };
        let (started, calls) = (Instant::now(), Cell::new(0));
        let sent = RefCell::new(vec![started; self.events as usize]);
        let connection = async || {
            loop {
                let call = calls.replace(calls.get() + 1);
                let offsets = call * batch..((call + 1) * batch).min(self.events);
                if offsets.is_empty() {
                    return anyhow::Ok(());
                }
                if let Some(interval) = self.interval {
                    tokio::time::sleep_until((started + interval * call as u32).into()).await;
                }
                let workspace = &workspaces[call as usize % workspaces.len()];
                let events = offsets.clone().map(|offset| {
                    let number = numbers.start + offset;
                    workspace.event(&payload.numbered(number), self.caller_ids.then_some(number))
                });
                let events = events.collect();
                sent.borrow_mut()[offsets.start as usize..offsets.end as usize]
                    .fill(Instant::now());
                workspace.publish(events).await?;
            }
        };
        try_join_all((0..CONNECTIONS).map(|_| connection())).await?;
        Ok(sent.take())
    }
}

/// JSON of an exact size, shaped like an invoice, so that parsing or compressing it costs what it would in use.
pub struct Payload {
    after_number: String,
}

impl Payload {
    const DIGITS: usize = 10;
    /// Added to each number, to give all the same length.
    const BASE: u64 = 10_u64.pow(Self::DIGITS as u32 - 1);

    pub fn new(bytes: usize) -> Self {
        const ROOM_FOR_A_LINE: usize = 120;
        let room = bytes - "{".len() - NUMBER_KEY.len() - Self::DIGITS;
        let mut json = r#","lines":["#.to_owned();
        let mut sku = 1_u64;
        while json.len() + ROOM_FOR_A_LINE < room {
            sku = sku.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let (cents, quantity) = (sku % 100_000, sku % 9 + 1);
            write!(json, r#"{{"cents":{cents},"quantity":{quantity},"sku":"{sku:016x}","title":"Seat licence, monthly"}},"#)
                .expect("writing to a string succeeds");
        }
        let json = format!(r#"{}],{LAST_KEY}""#, json.trim_end_matches(','));
        Self {
            after_number: format!(r#"{json}{}"}}"#, "x".repeat(room - json.len() - 2)),
        }
    }

    pub fn numbered(&self, number: u64) -> String {
        format!(
            "{{{NUMBER_KEY}{}{}",
            Payload::BASE + number,
            self.after_number
        )
    }
}

/// The number in a delivered body, if the payload is there from its first key to its last.
pub fn event_number(body: &[u8]) -> Option<u64> {
    memmem::rfind(body, LAST_KEY.as_bytes())?;
    let digits = &body[memmem::find(body, NUMBER_KEY.as_bytes())? + NUMBER_KEY.len()..];
    str::from_utf8(digits.get(..Payload::DIGITS)?)
        .ok()?
        .parse::<u64>()
        .ok()?
        .checked_sub(Payload::BASE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_is_json_of_the_size_asked_for_and_gives_its_number_back() {
        for bytes in [100, 1024, 65_536] {
            let json = Payload::new(bytes).numbered(42);
            assert_eq!(json.len(), bytes);
            serde_json::from_str::<serde_json::Value>(&json).unwrap();
            assert_eq!(event_number(json.as_bytes()), Some(42));
            assert_eq!(event_number(&json.as_bytes()[..bytes / 4]), None);
        }
    }
}
