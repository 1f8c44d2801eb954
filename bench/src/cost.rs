//! What Cloudflare would bill, from the worker's own counters and the paid plan's prices.

use std::slice::from_ref;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::time::sleep;
use xtask::process::say;

use crate::Common;
use crate::load::Load;
use crate::receiver::{Behavior, Receiver};
use crate::report::{self, figure};
use crate::sender::{Redial, Sender, Workspace};

const MINUTE: Duration = Duration::from_secs(60);
/// Long enough for the last write and the last safety alarm of a burst.
const QUIET: Duration = Duration::from_secs(40);
const DELETION_POLL: Duration = Duration::from_secs(10);
const DELETION_TIMEOUT: Duration = Duration::from_secs(180);
/// Not a counter of the worker's: the CPU time of the whole process, which is more than is billed.
const CPU: &str = "cpuMs";
const ROWS_WRITTEN: &str = "rowsWritten";
const STORAGE: &str = "storageBytes";

/// A counter, and the dollars that a million of it cost (prices of January 2027).
const ITEMS: [(&str, &str, f64); 9] = [
    ("workerRequests", "Worker requests", 0.30),
    ("objectRequests", "Object requests", 0.15),
    ("alarms", "Alarms run", 0.15),
    ("alarmsSet", "Alarms set", 1.00),
    (ROWS_WRITTEN, "Rows written", 1.00),
    ("rowsRead", "Rows read", 0.001),
    // $0.40 a million operations, and three for each message.
    ("queueMessages", "Queue messages", 3.0 * 0.40),
    // $12.50 a million GB-s, and an active object counts as 128 MB.
    ("awakeMs", "Object ms awake", 12.50 * 0.128 / 1000.0),
    (CPU, "CPU ms, of the whole process", 0.02),
];
/// $0.20 a GB-month, for the 30 days that history is kept.
const DOLLARS_PER_MILLION_BYTES_STORED: f64 = 0.20 / 1000.0;

#[derive(clap::Args)]
#[group(id = "cost")]
pub struct Options {
    /// Run only these. They run side by side, each on a Redial of its own
    #[arg(value_enum)]
    only: Vec<Traffic>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Traffic {
    /// 100 events a second, for a minute
    Steady,
    /// The same, with ids that the caller supplies
    CallerIds,
    /// The same, and one first attempt in 20 fails
    Failures,
    /// Two events a second, for a minute
    Light,
    /// Four events, a minute apart
    Sparse,
    /// One delivery, and then two minutes of nothing
    Idle,
}

impl Traffic {
    fn title(self) -> &'static str {
        match self {
            Self::Steady => "100 a second",
            Self::CallerIds => "With caller's ids",
            Self::Failures => "5 % fail once",
            Self::Light => "Two a second",
            Self::Sparse => "One a minute",
            Self::Idle => "Idle",
        }
    }
}

/// A value for each of [`ITEMS`].
type Counts = [f64; ITEMS.len()];

struct Bill {
    traffic: Traffic,
    /// For each delivery, or for an idle webhook in all.
    counts: Counts,
    stored_bytes: f64,
}

pub async fn run(options: &Options, common: &Common) -> Result<()> {
    let chosen = if options.only.is_empty() {
        Traffic::value_variants()
    } else {
        &options.only
    };
    let servers = chosen
        .iter()
        .map(|_| Redial::start(false))
        .collect::<Result<Vec<_>>>()?;
    say("Sending traffic, and then deleting its history. This takes about five minutes");
    let bills = try_join_all(
        chosen
            .iter()
            .zip(&servers)
            .map(|(&traffic, redial)| measure(traffic, redial, common)),
    )
    .await?;
    let (idle, busy): (Vec<_>, Vec<_>) =
        bills.iter().partition(|bill| bill.traffic == Traffic::Idle);
    if !busy.is_empty() {
        print_bills(&busy);
    }
    for bill in idle {
        report::heading([
            "An idle webhook",
            &format!("In {:.0?}", (2 * MINUTE).mul_f64(common.scale)),
        ]);
        for ((_, name, _), count) in ITEMS
            .iter()
            .zip(bill.counts)
            .filter(|((counter, ..), _)| *counter != CPU)
        {
            report::row([*name, &figure(count)]);
        }
        report::row([
            "Bytes stored, with its workspace",
            &figure(bill.stored_bytes),
        ]);
    }
    Ok(())
}

fn print_bills(bills: &[&Bill]) {
    let row = |name: &str, cell: &dyn Fn(&Bill) -> String| {
        report::row(std::iter::once(name.to_owned()).chain(bills.iter().map(|bill| cell(bill))));
    };
    let cell = |count: f64, price: f64| format!("{} (${:.2})", figure(count), count * price);
    let titles = bills.iter().map(|bill| bill.traffic.title());
    report::heading(std::iter::once("For each 1 KiB delivery ($ a million)").chain(titles));
    for (index, (_, name, price)) in ITEMS.into_iter().enumerate() {
        row(name, &|bill| cell(bill.counts[index], price));
    }
    row("Bytes stored for 30 days", &|bill| {
        cell(bill.stored_bytes, DOLLARS_PER_MILLION_BYTES_STORED)
    });
    row("**A million deliveries**", &|bill| {
        format!("**${:.2}**", bill.dollars_per_million())
    });
    println!(
        "\nDeletion is included. A caller's id is kept for a day whatever the retention, so the row \
         that deletes it is added, not counted."
    );
}

impl Bill {
    fn dollars_per_million(&self) -> f64 {
        let metered: f64 = ITEMS
            .iter()
            .zip(self.counts)
            .map(|((.., price), count)| price * count)
            .sum();
        metered + self.stored_bytes * DOLLARS_PER_MILLION_BYTES_STORED
    }
}

async fn measure(traffic: Traffic, redial: &Redial, common: &Common) -> Result<Bill> {
    let sender = redial.sender()?;
    let receiver = Receiver::start(Behavior::Accept)?;
    let workspace = sender.workspace(json!({}), &receiver, 1).await?;
    let deliver = async |load: Load| load.deliver(from_ref(&workspace), &receiver, 1).await;
    let counters = Counters {
        sender: &sender,
        workspace: &workspace,
    };
    deliver(Load::of(1)).await?;
    // Asking wakes the objects, so it comes before the quiet.
    let stored_before = counters.stored_bytes().await?;
    sleep(QUIET).await;

    let steady = Load::paced(common.scaled(6_000));
    let load = match traffic {
        Traffic::Steady => steady,
        Traffic::CallerIds => Load {
            caller_ids: true,
            ..steady
        },
        Traffic::Failures => {
            receiver.behave(Behavior::FailOnceEvery(20));
            steady
        }
        Traffic::Light => Load {
            interval: Some(Duration::from_millis(500)),
            ..Load::of(common.scaled(120))
        },
        Traffic::Sparse => Load {
            interval: Some(MINUTE),
            ..Load::of(common.scaled(4))
        },
        Traffic::Idle => {
            let idling = async {
                sleep((2 * MINUTE).mul_f64(common.scale)).await;
                Ok(())
            };
            return Ok(Bill {
                traffic,
                counts: counters.during(idling).await?,
                stored_bytes: stored_before,
            });
        }
    };
    let sending = counters
        .during(async {
            deliver(load).await?;
            sleep(QUIET).await;
            Ok(())
        })
        .await?;
    // Storage grows by whole pages, which a few events may not fill.
    let stored_bytes = ((counters.stored_bytes().await? - stored_before) / load.events as f64)
        .max(load.bytes as f64);
    let deleting = counters.deleting_history(1).await?;
    // With nothing left to delete, this counts only the calls that bring the deletion forward.
    let asking = counters.deleting_history(2).await?;
    let counts = std::array::from_fn(|item| {
        let counted = sending[item] + (deleting[item] - asking[item]).max(0.0);
        let deletes_its_id = load.caller_ids && ITEMS[item].0 == ROWS_WRITTEN;
        counted / load.events as f64 + f64::from(deletes_its_id)
    });
    Ok(Bill {
        traffic,
        counts,
        stored_bytes,
    })
}

struct Counters<'a> {
    sender: &'a Sender,
    workspace: &'a Workspace,
}

impl Counters<'_> {
    async fn stored_bytes(&self) -> Result<f64> {
        self.workspace.client.get("/v1/usage").await?["data"][STORAGE]
            .as_f64()
            .context(STORAGE)
    }

    async fn read(&self) -> Result<Counts> {
        // Asked of another workspace, so that reading wakes none of the objects under study.
        let mut usage = self.sender.client.get("/v1/usage").await?["data"].take();
        usage[CPU] = json!(
            self.sender
                .meter
                .cpu_millis()
                .context("the cost mode needs Linux's /proc")?
        );
        let mut counts = Counts::default();
        for (count, (counter, ..)) in counts.iter_mut().zip(ITEMS) {
            *count = usage[counter]
                .as_f64()
                .with_context(|| format!("no {counter} in /v1/usage"))?;
        }
        Ok(counts)
    }

    /// What `work` adds to the counters, less what a reading adds.
    async fn during(&self, work: impl Future<Output = Result<()>>) -> Result<Counts> {
        self.read().await?;
        let (first, before) = (self.read().await?, self.read().await?);
        work.await?;
        let after = self.read().await?;
        Ok(std::array::from_fn(|item| {
            ((after[item] - before[item]) - (before[item] - first[item])).max(0.0)
        }))
    }

    /// Brings forward the deletion that would come after 30 days, and checks that it happened.
    async fn deleting_history(&self, seconds: u32) -> Result<Counts> {
        let Workspace {
            client,
            path,
            webhooks,
            ..
        } = self.workspace;
        let retention = json!({ "recordSeconds": seconds, "succeededPayloadSeconds": seconds });
        let deadline = Instant::now() + DELETION_TIMEOUT;
        self.during(async {
            client
                .patch(path, json!({ "policy": { "retention": retention } }))
                .await?;
            for list in [&format!("{}/deliveries", webhooks[0]), "/v1/events"] {
                sleep(DELETION_POLL).await;
                while client.get(list).await?["data"] != json!([]) {
                    ensure!(
                        Instant::now() < deadline,
                        "{list} is still not empty, so its deletion cannot be counted"
                    );
                    sleep(DELETION_POLL).await;
                }
            }
            Ok(())
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bill_adds_up_as_by_hand() {
        let counts = [1.0, 2.0, 0.0, 0.5, 1.5, 10.0, 0.05, 1000.0, 5.0];
        let bill = Bill {
            traffic: Traffic::Steady,
            counts,
            stored_bytes: 1500.0,
        };
        let by_hand = 0.30 + 0.30 + 0.50 + 1.50 + 0.01 + 0.06 + 1.60 + 0.10 + 0.30;
        assert!((bill.dollars_per_million() - by_hand).abs() < 1e-9);
    }
}
