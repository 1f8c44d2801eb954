//! `cargo xtask`: every command that a developer or an operator runs in the checkout.

use anyhow::Result;
use clap::Parser;
use xtask::{build, root, serve, tools};

/// Builds, runs, checks and ships Redial. Each command installs the tools that it lacks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the release build on plain workerd, with production defaults
    Serve(serve::Options),
    /// Print a new admin token and master key
    Secrets,
    /// Build the worker into worker/build
    Build {
        #[arg(long, value_enum, default_value_t, env = "REDIAL_BUILD")]
        flavor: build::Flavor,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Serve(options) => {
            let launch = options.launch(root().join(".redial/serve"));
            serve::serve(launch, &tools::workerd()?, &build::worker()?)
        }
        Task::Secrets => {
            serve::print_secrets();
            Ok(())
        }
        Task::Build { flavor } => build::build(flavor).map(drop),
    }
}
