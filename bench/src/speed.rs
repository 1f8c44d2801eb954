//! The six workloads, on Redial alone or in turns with Svix.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::ValueEnum;
use xtask::process::say;

use crate::Common;
use crate::load::{Load, Outcome};
use crate::meter::Usage;
use crate::receiver::{Behavior, Receiver};
use crate::report::{self, figure, figure_if_known, median};
use crate::sender::{Redial, Sender};

/// Before each round, untimed: enough to open connections and objects, and to compile hot code.
const WARM_UP_EVENTS: u64 = 500;

#[derive(clap::Args)]
#[group(id = "speed")]
pub struct Options {
    /// Run only these
    #[arg(value_enum)]
    workloads: Vec<Workload>,
    /// How often each workload runs. Figures are medians
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Workload {
    /// A workspace with one webhook
    One,
    /// Ten webhooks
    Fan10,
    /// 100 events a call, where the sender has such a call
    Batch,
    /// 50 workspaces
    Many,
    /// 64 KiB events
    #[value(name = "64k")]
    Large,
    /// Latency at 100 events a second
    Paced,
}

impl Workload {
    fn name(self) -> String {
        self.to_possible_value()
            .expect("no workload is hidden")
            .get_name()
            .to_owned()
    }

    fn load(self) -> Load {
        match self {
            Self::One => Load::of(15_000),
            Self::Fan10 => Load::of(3_000),
            Self::Batch => Load::batched(20_000),
            Self::Many => Load::of(10_000),
            Self::Large => Load {
                bytes: 64 * 1024,
                ..Load::of(3_000)
            },
            Self::Paced => Load::paced(1_000),
        }
    }

    async fn round(self, sender: &Sender, common: &Common) -> Result<Round> {
        let workspaces = if self == Self::Many { 50 } else { 1 };
        let webhooks = if self == Self::Fan10 { 10 } else { 1 };
        let load = Load {
            events: common.scaled(self.load().events),
            ..self.load()
        };
        let receiver = Receiver::start(Behavior::Accept)?;
        let workspaces = sender.workspaces(workspaces, &receiver, webhooks).await?;

        let warm_up = Load {
            events: load.events.min(WARM_UP_EVENTS),
            interval: None,
            ..load
        };
        warm_up.deliver(&workspaces, &receiver, webhooks).await?;
        sender.meter.settle().await;
        let (outcome, usage) = sender
            .meter
            .measure(load.deliver(&workspaces, &receiver, webhooks))
            .await?;
        Ok(Round { outcome, usage })
    }
}

struct Round {
    outcome: Outcome,
    usage: Usage,
}

impl Round {
    fn cpu_micros_per_delivery(&self) -> Option<f64> {
        Some(self.usage.cpu_millis? * 1000.0 / self.outcome.deliveries as f64)
    }

    fn summary(&self) -> String {
        format!(
            "{} deliveries a second, p50 {} ms, p99 {} ms, CPU {} µs each, {} MB, {} duplicates",
            figure(self.outcome.per_second),
            figure(self.outcome.p50),
            figure(self.outcome.p99),
            figure_if_known(self.cpu_micros_per_delivery()),
            figure_if_known(self.usage.megabytes),
            self.outcome.duplicates
        )
    }
}

/// A workload's rounds, for each sender.
struct Results {
    workload: Workload,
    rounds: Vec<Vec<Round>>,
}

pub async fn run(options: &Options, common: &Common) -> Result<()> {
    let workloads = if options.workloads.is_empty() {
        Workload::value_variants()
    } else {
        &options.workloads
    };
    let redial = Redial::start(common.multithreaded)?;
    let senders: Vec<Sender> = std::iter::once(redial.sender()?)
        .chain(common.svix.sender()?)
        .collect();
    say(format!(
        "Redial is process {}, at {}",
        redial.server.pid(),
        redial.server.url()
    ));

    let mut all = Vec::new();
    for &workload in workloads {
        let mut rounds: Vec<Vec<Round>> = senders.iter().map(|_| Vec::new()).collect();
        for _ in 0..options.rounds.get() {
            for (sender, its_rounds) in senders.iter().zip(&mut rounds) {
                let round = workload.round(sender, common).await?;
                say(format!(
                    "{} on {:?}: {}",
                    workload.name(),
                    sender.kind,
                    round.summary()
                ));
                its_rounds.push(round);
            }
        }
        all.push(Results { workload, rounds });
    }

    let cores = std::thread::available_parallelism()?;
    println!(
        "\nMedians of {} rounds at scale {}, on {cores} cores.",
        options.rounds, common.scale
    );
    let (paced, flat_out): (Vec<_>, Vec<_>) = all
        .iter()
        .partition(|results| results.workload == Workload::Paced);
    let everything: Vec<_> = all.iter().collect();
    let table = |title, results: &[&Results], read| print_table(title, &senders, results, read);
    table("Deliveries a second", &flat_out, |round| {
        Some(round.outcome.per_second)
    });
    table("Publish to arrival, p50 ms", &paced, |round| {
        Some(round.outcome.p50)
    });
    table("Publish to arrival, p99 ms", &paced, |round| {
        Some(round.outcome.p99)
    });
    table(
        "CPU µs a delivery",
        &everything,
        Round::cpu_micros_per_delivery,
    );
    table("Memory after a round, MB", &everything, |round| {
        round.usage.megabytes
    });
    Ok(())
}

fn print_table(title: &str, senders: &[Sender], all: &[&Results], read: fn(&Round) -> Option<f64>) {
    if all.is_empty() {
        return;
    }
    let names = senders.iter().map(|sender| format!("{:?}", sender.kind));
    let ratio_name = (senders.len() > 1).then(|| "Redial ÷ Svix".to_owned());
    report::heading(
        std::iter::once(title.to_owned())
            .chain(names)
            .chain(ratio_name),
    );
    for results in all {
        let medians: Vec<Option<f64>> = results
            .rounds
            .iter()
            .map(|rounds| rounds.iter().map(read).collect::<Option<_>>().map(median))
            .collect();
        let ratio = match medians[..] {
            [Some(redial), Some(svix)] => Some(report::ratio(redial, svix)),
            [_, _] => Some(String::new()),
            _ => None,
        };
        let name = format!("`{}`", results.workload.name());
        report::row(
            std::iter::once(name)
                .chain(medians.into_iter().map(figure_if_known))
                .chain(ratio),
        );
    }
}
