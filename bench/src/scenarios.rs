//! Situations that the six workloads leave out, each at a small size and a large one.

use std::slice::from_ref;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;
use serde_json::json;

use crate::Common;
use crate::client::text_at;
use crate::load::Load;
use crate::receiver::{Behavior, Receiver};
use crate::report::{self, figure, figure_if_known, median, millis};
use crate::sender::{Redial, Sender, Workspace};

const RATE: &str = "deliveries a second";
const RESTARTS: usize = 5;

#[derive(Clone, Copy, ValueEnum)]
pub enum Scenario {
    /// One webhook in each profile
    Profiles,
    /// Every delivery fails once, with the breaker off and a 1 s wait
    Storm,
    /// A paused webhook is resumed
    Drain,
    /// A healthy webhook beside 50 that hang
    Hanging,
    /// Events spread over 1,000 workspaces
    Workspaces,
    /// Every list call
    Lists,
    /// From the start of the process to a first delivery
    ColdStart,
    /// A receiver that takes 100 ms
    SlowReceiver,
}

/// Each scenario gets a Redial of its own.
pub async fn run(only: &[Scenario], common: &Common) -> Result<()> {
    xtask::build::worker()?;
    report::heading(["Scenario", "Result", "Unit"]);
    for scenario in if only.is_empty() {
        Scenario::value_variants()
    } else {
        only
    } {
        let mut redial = Redial::start(common.multithreaded)?;
        let receiver = Receiver::start(Behavior::Accept)?;
        let stage = Stage {
            sender: redial.sender()?,
            receiver,
            common,
        };
        match scenario {
            Scenario::Profiles => stage.profiles().await,
            Scenario::Storm => stage.storm().await,
            Scenario::Drain => stage.drain().await,
            Scenario::Hanging => stage.hanging().await,
            Scenario::Workspaces => stage.workspaces().await,
            Scenario::Lists => stage.lists().await,
            Scenario::ColdStart => stage.cold_start(&mut redial).await,
            Scenario::SlowReceiver => stage.slow_receiver().await,
        }?;
    }
    Ok(())
}

fn result(what: impl ToString, value: f64, unit: &str) {
    report::row([&what.to_string(), &figure(value), unit]);
}

struct Stage<'a> {
    sender: Sender,
    receiver: Receiver,
    common: &'a Common,
}

impl Stage<'_> {
    fn sizes(&self, large: u64) -> [u64; 2] {
        [large / 10, large].map(|size| self.common.scaled(size))
    }

    async fn workspace(&self, fields: serde_json::Value) -> Result<Workspace> {
        self.sender.workspace(fields, &self.receiver, 1).await
    }

    async fn rate(&self, load: Load, workspace: &Workspace) -> Result<f64> {
        Ok(load
            .deliver(from_ref(workspace), &self.receiver, 1)
            .await?
            .per_second)
    }

    async fn profiles(&self) -> Result<()> {
        let [small, large] = self.sizes(10_000);
        // Otherwise the first profile alone would pay for compiling the hot code.
        self.rate(Load::of(small), &self.workspace(json!({})).await?)
            .await?;
        for profile in ["standard", "shortcut", "casexchange"] {
            for events in [small, large] {
                let workspace = self.workspace(json!({ "profile": profile })).await?;
                result(
                    format!("`{profile}`, {events} events"),
                    self.rate(Load::of(events), &workspace).await?,
                    RATE,
                );
            }
        }
        Ok(())
    }

    async fn storm(&self) -> Result<()> {
        self.receiver.behave(Behavior::FailOnceEvery(1));
        for events in self.sizes(20_000) {
            let policy = json!({ "retrySeconds": [1], "breaker": { "threshold": null } });
            let rate = self
                .rate(
                    Load::batched(events),
                    &self.workspace(json!({ "policy": policy })).await?,
                )
                .await?;
            result(
                format!("{events} deliveries that each fail once and wait 1 s"),
                rate,
                RATE,
            );
        }
        Ok(())
    }

    async fn drain(&self) -> Result<()> {
        for events in self.sizes(50_000) {
            let workspace = self.workspace(json!({})).await?;
            workspace.set_status("paused").await?;
            self.receiver
                .expect(Load::batched(events).publish(&workspace).await?);
            self.sender.meter.settle().await;
            let resumed = Instant::now();
            workspace.set_status("active").await?;
            let rate = self
                .receiver
                .wait_for(events)
                .await?
                .per_second_since(resumed);
            result(format!("Draining {events} held deliveries"), rate, RATE);
        }
        Ok(())
    }

    /// The webhooks that hang are in the same workspace, and get every event too.
    async fn hanging(&self) -> Result<()> {
        let black_hole = Receiver::start(Behavior::Hang)?;
        for neighbors in [0, 5, 50] {
            let mut workspace = self.workspace(json!({})).await?;
            for _ in 0..neighbors {
                workspace.add_webhook(&black_hole).await?;
            }
            let outcome = Load::paced(self.common.scaled(2_000))
                .deliver(from_ref(&workspace), &self.receiver, 1)
                .await?;
            for (name, latency) in [("p50", outcome.p50), ("p99", outcome.p99)] {
                result(
                    format!("A healthy webhook beside {neighbors} that hang, {name}"),
                    latency,
                    "ms to arrive",
                );
            }
            workspace.delete().await?;
        }
        Ok(())
    }

    async fn workspaces(&self) -> Result<()> {
        for count in self.sizes(1_000) {
            let started = Instant::now();
            let workspaces = self.sender.workspaces(count, &self.receiver, 1).await?;
            result(
                format!("Creating {count} workspaces with a webhook"),
                millis(started.elapsed()) / count as f64,
                "ms each",
            );
            let load = Load::of(self.common.scaled(10_000));
            let (outcome, usage) = self
                .sender
                .meter
                .measure(load.deliver(&workspaces, &self.receiver, 1))
                .await?;
            result(
                format!("{} events over {count} workspaces", load.events),
                outcome.per_second,
                RATE,
            );
            report::row(["Memory after that", &figure_if_known(usage.megabytes), "MB"]);
        }
        Ok(())
    }

    async fn lists(&self) -> Result<()> {
        for (events, others) in [
            (100, 1),
            (self.common.scaled(50_000), self.common.scaled(99).min(99)),
        ] {
            let mut workspace = self.workspace(json!({})).await?;
            self.rate(Load::batched(events), &workspace).await?;
            for _ in 0..others {
                workspace.add_webhook(&self.receiver).await?;
                workspace
                    .client
                    .post("/v1/tokens", json!({ "scopes": ["webhooks:read"] }))
                    .await?;
                self.sender.client.post("/v1/workspaces", json!({})).await?;
            }
            self.sender.meter.settle().await;
            let (client, webhook) = (&workspace.client, &workspace.webhooks[0]);
            let delivery = text_at(
                &client.get(&format!("{webhook}/deliveries")).await?,
                "/data/0/id",
            )?;
            let top_level = [
                "workspaces",
                "tokens",
                "webhooks",
                "events",
                "notifications",
            ]
            .map(|list| format!("/v1/{list}"));
            let nested = [
                "deliveries",
                &format!("deliveries/{delivery}/attempts"),
                "stats",
            ]
            .map(|list| format!("{webhook}/{list}"));
            for path in top_level.iter().chain(&nested) {
                let list = path.rsplit('/').next().unwrap_or(path);
                let what = format!(
                    "`{list}` with {events} events and {others} more webhooks, tokens and workspaces"
                );
                result(what, client.time_get(path).await?, "ms");
            }
        }
        Ok(())
    }

    async fn cold_start(&self, redial: &mut Redial) -> Result<()> {
        let mut workspace = self.workspace(json!({})).await?;
        let (mut until_healthy, mut until_delivered) = (Vec::new(), Vec::new());
        for _ in 0..RESTARTS {
            self.sender.meter.settle().await;
            redial.server.kill();
            let started = Instant::now();
            redial.server.restart()?;
            until_healthy.push(millis(started.elapsed()));
            workspace.client = workspace.client.reconnected();
            until_delivered.push(
                Load::of(1)
                    .deliver(from_ref(&workspace), &self.receiver, 1)
                    .await?
                    .p50,
            );
        }
        result(
            "From starting the process to `/health`",
            median(until_healthy),
            "ms",
        );
        result(
            "The first event after that",
            median(until_delivered),
            "ms to arrive",
        );
        Ok(())
    }

    async fn slow_receiver(&self) -> Result<()> {
        self.receiver
            .behave(Behavior::AcceptAfter(Duration::from_millis(100)));
        for concurrency in [6, 64, 256] {
            let workspace = self
                .workspace(json!({ "policy": { "webhookConcurrency": concurrency } }))
                .await?;
            let rate = self
                .rate(Load::of(self.common.scaled(50 * concurrency)), &workspace)
                .await?;
            result(
                format!("A 100 ms receiver, `webhookConcurrency` {concurrency}"),
                rate,
                RATE,
            );
        }
        if let Some(svix) = self.common.svix.sender()? {
            let app = svix.workspace(json!({}), &self.receiver, 1).await?;
            result(
                "A 100 ms receiver, Svix",
                self.rate(Load::of(self.common.scaled(10_000)), &app)
                    .await?,
                RATE,
            );
        }
        Ok(())
    }
}
