//! `cargo xtask`: every command that a developer or an operator runs in the checkout.

mod check;
mod deploy;
mod dev;
mod package;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use xtask::process::{cargo, say};
use xtask::{build, root, serve, tools};

/// Builds, runs, checks and ships Redial. Each command installs the tools that it lacks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run under wrangler dev, with secrets made for you and loopback receivers allowed
    Dev {
        #[command(flatten)]
        place: serve::Place,
        /// First show an event fail, be retried and arrive signed
        #[arg(long)]
        demo: bool,
    },
    /// Run every check
    Test {
        /// Run only these
        #[arg(value_enum)]
        steps: Vec<check::Step>,
    },
    /// Run the release build on plain workerd, with production defaults
    Serve(serve::Options),
    /// Print a new admin token and master key
    Secrets,
    /// Build the worker into worker/build
    Build {
        #[arg(long, value_enum, default_value_t, env = "REDIAL_BUILD")]
        flavor: build::Flavor,
    },
    /// Measure speed, cost and growth (see `bench --help`)
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Deploy to Cloudflare, first creating the Queue and any secret that is missing
    Deploy {
        /// Where to check /health, if not on workers.dev
        #[arg(long)]
        url: Option<String>,
    },
    /// Make an archive that runs with neither Rust nor Node
    Package {
        /// The folder to put it in [default: dist]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
}

fn main() -> ExitCode {
    xtask::process::finish(run(Task::parse()))
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Dev { place, demo } => dev::run(place.launch(root().join(".redial/dev")), demo),
        Task::Test { steps } => check::run_steps(&steps),
        Task::Serve(options) => {
            let launch = options.launch(root().join(".redial/serve"));
            serve::serve(launch, &tools::workerd()?, &build::worker()?)
        }
        Task::Secrets => {
            serve::print_secrets();
            Ok(())
        }
        Task::Build { flavor } => build::build(flavor).map(drop),
        Task::Bench { arguments } => {
            say("Building the load generator");
            let run = [
                "run",
                "--quiet",
                "--profile=bench-tool",
                "--package=redial-bench",
                "--",
            ];
            Err(cargo().args(run).args(arguments).exec().into())
        }
        Task::Deploy { url } => deploy::run(url),
        Task::Package { out } => package::run(&out.unwrap_or_else(|| root().join("dist"))),
    }
}
