//! `cargo xtask bench`. Everything runs on one thread, which leaves the cores to the sender.

mod client;
mod cost;
mod growth;
mod load;
mod meter;
mod receiver;
mod report;
mod scenarios;
mod sender;
mod speed;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use sender::SvixOptions;

/// Measures Redial through its public API, on plain workerd, and prints Markdown.
/// Deliveries count when they reach the receiver, and a missing one fails the run.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Cli {
    #[command(subcommand)]
    mode: Option<Mode>,
    #[command(flatten)]
    speed: speed::Options,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Mode {
    /// Count what Cloudflare bills, and price it
    Cost(cost::Options),
    /// Time profiles, retries, backlogs, slow receivers, lists and a cold start
    Scenarios {
        /// Run only these
        #[arg(value_enum)]
        only: Vec<scenarios::Scenario>,
    },
    /// Compare a webhook with a long history and a backlog to an empty one
    Growth,
}

#[derive(clap::Args)]
struct Common {
    /// Multiplies the number of events
    #[arg(long, global = true, default_value_t = 1.0)]
    scale: f64,
    /// As for `serve`. Cost and growth always use one thread, whose counters see all the work
    #[arg(long, global = true, env = "REDIAL_MULTITHREADED", default_value_t = true, action = clap::ArgAction::Set)]
    multithreaded: bool,
    #[command(flatten)]
    svix: SvixOptions,
}

impl Common {
    fn scaled(&self, count: u64) -> u64 {
        ((count as f64 * self.scale).round() as u64).max(1)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Cli {
        mode,
        speed,
        common,
    } = Cli::parse();
    xtask::process::finish(match mode {
        None => speed::run(&speed, &common).await,
        Some(Mode::Cost(options)) => cost::run(&options, &common).await,
        Some(Mode::Scenarios { only }) => scenarios::run(&only, &common).await,
        Some(Mode::Growth) => growth::run(&common).await,
    })
}
