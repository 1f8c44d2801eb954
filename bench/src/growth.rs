//! Does anything slow down or swell as a webhook's history and backlog grow?

use std::ops::Range;
use std::slice::from_ref;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use xtask::process::say;

use crate::Common;
use crate::client::{TIMED_CALLS, median_millis, text_at};
use crate::load::Load;
use crate::receiver::{Behavior, Receiver};
use crate::report::{self, figure, figure_if_known, millis};
use crate::sender::{EVENT_TYPE, Redial, Sender, Workspace};

const HISTORY: u64 = 1_000_000;
const BACKLOG: u64 = 100_000;
const MIB_EVENTS: u64 = 300;
/// History is made in steps, so that it is delivered as it goes.
const HISTORY_STEP: u64 = 50_000;
/// Enough failures to open the circuit, and to fill a page of the log.
const FEW: u64 = 40;

pub async fn run(common: &Common) -> Result<()> {
    let redial = Redial::start(false)?;
    let sender = redial.sender()?;
    let (history, backlog) = (common.scaled(HISTORY), common.scaled(BACKLOG));
    let mut memory = Memory {
        sender: &sender,
        rows: Vec::new(),
    };

    let large = Subject::new(&sender).await?;
    let empty = Subject::new(&sender).await?;
    memory.note("At the start").await?;
    large.make_history(history).await?;
    memory
        .note(&format!("With {history} in the history"))
        .await?;
    let held_in_large = large.hold(backlog).await?;
    empty.hold(0).await?;
    memory.note(&format!("With {backlog} held as well")).await?;

    report::heading([
        "Milliseconds",
        "Empty",
        &format!("{history} in history, {backlog} held"),
        "Ratio",
    ]);
    let compare = |what: &str, small: f64, large: f64| {
        report::row([
            what,
            &figure(small),
            &figure(large),
            &report::ratio(large, small),
        ]);
    };
    for call in CALLS {
        compare(
            call.name(),
            empty.time(call).await?,
            large.time(call).await?,
        );
    }

    let tenth = backlog.div_ceil(10);
    let held_in_empty = empty.hold(tenth).await?;
    report::heading([
        "Milliseconds for each 1,000",
        &format!("{tenth}, no history"),
        &format!("{backlog}"),
        "Ratio",
    ]);
    compare(
        "Draining",
        empty.drain(held_in_empty).await?,
        large.drain(held_in_large).await?,
    );
    memory.note("After draining").await?;
    let (in_empty, in_large) = (
        empty.send_again(tenth).await?,
        large.send_again(backlog).await?,
    );
    for ((call, small), (_, large)) in in_empty.into_iter().zip(in_large) {
        compare(&format!("`{call}`, until all have arrived"), small, large);
    }
    memory.note("After recover and replay").await?;

    let events = common.scaled(MIB_EVENTS);
    large.workspace.set_status("paused").await?;
    let held = Load {
        bytes: 1 << 20,
        ..Load::of(events)
    }
    .publish(&large.workspace)
    .await?;
    large.drain(held).await?;
    memory
        .note(&format!(
            "After holding and draining {events} events of 1 MiB"
        ))
        .await?;

    report::heading([
        "Memory, MB",
        "WebAssembly, which never shrinks",
        "The whole process",
    ]);
    memory.rows.iter().for_each(report::row);
    Ok(())
}

struct Memory<'a> {
    sender: &'a Sender,
    rows: Vec<[String; 3]>,
}

impl Memory<'_> {
    async fn note(&mut self, moment: &str) -> Result<()> {
        let usage = self.sender.client.get("/v1/usage").await?;
        let wasm = usage["data"]["memoryBytes"]
            .as_f64()
            .context("no memoryBytes in /v1/usage")?;
        self.rows.push([
            moment.to_owned(),
            figure(wasm / 1e6),
            figure_if_known(self.sender.meter.megabytes()),
        ]);
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Call {
    Log,
    LogByStatus,
    LogByEvent,
    LogByType,
    LogByAbsentType,
    Publish,
    Retry,
}

const CALLS: [Call; 7] = [
    Call::Log,
    Call::LogByStatus,
    Call::LogByEvent,
    Call::LogByType,
    Call::LogByAbsentType,
    Call::Publish,
    Call::Retry,
];

impl Call {
    fn name(self) -> &'static str {
        match self {
            Self::Log => "A page of the log",
            Self::LogByStatus => "Filtered by a status that only the oldest have",
            Self::LogByEvent => "Filtered by one of the oldest events",
            Self::LogByType => "Filtered by the common event type",
            Self::LogByAbsentType => "Filtered by a type that no event has",
            Self::Publish => "Publishing",
            Self::Retry => "A manual retry",
        }
    }
}

/// A webhook under study, in a workspace of its own.
struct Subject<'a> {
    sender: &'a Sender,
    receiver: Receiver,
    workspace: Workspace,
    /// The first page of its log: the oldest deliveries, all `exhausted`.
    oldest: serde_json::Value,
}

impl<'a> Subject<'a> {
    async fn new(sender: &'a Sender) -> Result<Self> {
        let receiver = Receiver::start(Behavior::Accept)?;
        let workspace = sender.workspace(json!({}), &receiver, 1).await?;
        let mut subject = Self {
            sender,
            receiver,
            workspace,
            oldest: json!(null),
        };
        subject.exhaust(TIMED_CALLS as u64).await?;
        subject.oldest = subject
            .workspace
            .client
            .get(&subject.log("limit=100"))
            .await?;
        Ok(subject)
    }

    fn log(&self, query: &str) -> String {
        format!("{}/deliveries?{query}", self.workspace.webhooks[0])
    }

    /// Events for a disabled webhook are recorded as `exhausted`.
    async fn exhaust(&self, events: u64) -> Result<Range<u64>> {
        self.workspace.set_status("disabled").await?;
        let numbers = Load::batched(events).publish(&self.workspace).await?;
        self.sender.meter.settle().await;
        self.workspace.set_status("active").await?;
        Ok(numbers)
    }

    async fn make_history(&self, deliveries: u64) -> Result<()> {
        for made in (0..deliveries).step_by(HISTORY_STEP as usize) {
            let load = Load::batched(HISTORY_STEP.min(deliveries - made));
            let outcome = load
                .deliver(from_ref(&self.workspace), &self.receiver, 1)
                .await?;
            say(format!(
                "History of {}, growing by {} a second",
                made + load.events,
                figure(outcome.per_second)
            ));
        }
        Ok(())
    }

    /// Holds events behind an open circuit. Unlike a pause, that leaves manual retries possible.
    async fn hold(&self, events: u64) -> Result<Range<u64>> {
        self.receiver.behave(Behavior::Fail);
        Load::of(FEW).publish(&self.workspace).await?;
        let deadline = Instant::now() + Duration::from_secs(60);
        while self
            .workspace
            .client
            .get(&self.workspace.webhooks[0])
            .await?["data"]["circuit"]
            != "open"
        {
            ensure!(Instant::now() < deadline, "the circuit never opened");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let numbers = Load::batched(events).publish(&self.workspace).await?;
        self.sender.meter.settle().await;
        Ok(numbers)
    }

    async fn time(&self, call: Call) -> Result<f64> {
        let client = &self.workspace.client;
        let query = match call {
            Call::Log => "limit=20".to_owned(),
            Call::LogByStatus => "status=exhausted".to_owned(),
            Call::LogByEvent => format!("eventId={}", text_at(&self.oldest, "/data/0/eventId")?),
            Call::LogByType => format!("eventType={EVENT_TYPE}"),
            Call::LogByAbsentType => "eventType=never.published".to_owned(),
            Call::Publish => {
                return median_millis(async |_| Load::of(1).publish(&self.workspace).await).await;
            }
            Call::Retry => {
                return median_millis(async |index| {
                    let delivery = text_at(&self.oldest, &format!("/data/{index}/id"))?;
                    client
                        .post(
                            &format!("{}/deliveries/{delivery}/retry", self.workspace.webhooks[0]),
                            json!({}),
                        )
                        .await
                })
                .await;
            }
        };
        client.time_get(&self.log(&query)).await
    }

    async fn drain(&self, held: Range<u64>) -> Result<f64> {
        self.time_arrival(held, self.workspace.set_status("active"))
            .await
    }

    /// Recovers new exhausted deliveries, and then replays their events.
    async fn send_again(&self, events: u64) -> Result<Vec<(&'static str, f64)>> {
        let client = &self.workspace.client;
        // An event from just before the others, whose time starts the span.
        Load::of(1)
            .deliver(from_ref(&self.workspace), &self.receiver, 1)
            .await?;
        let span = json!({ "since": text_at(&client.get("/v1/events?limit=1").await?, "/data/0/createdAt")? });
        let numbers = self.exhaust(events).await?;
        let mut times = Vec::new();
        for call in ["recover", "replay"] {
            let path = format!("{}/{call}", self.workspace.webhooks[0]);
            times.push((
                call,
                self.time_arrival(numbers.clone(), client.post(&path, span.clone()))
                    .await?,
            ));
        }
        Ok(times)
    }

    /// Milliseconds for each 1,000 events, from the call that releases them until all have arrived.
    async fn time_arrival<T>(
        &self,
        events: Range<u64>,
        release: impl Future<Output = Result<T>>,
    ) -> Result<f64> {
        self.sender.meter.settle().await;
        self.receiver.expect(events.clone());
        self.receiver.behave(Behavior::Accept);
        let started = Instant::now();
        release.await?;
        let arrivals = self.receiver.wait_for(events.end - events.start).await?;
        Ok(millis(Duration::from_secs_f64(
            1000.0 / arrivals.per_second_since(started),
        )))
    }
}
