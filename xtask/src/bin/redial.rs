//! The launcher in the self-hosting archive. It runs the `workerd` and the worker that lie beside it.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use xtask::serve;

/// Redial sends webhooks. Its settings are the REDIAL_* variables of the environment.
#[derive(Parser)]
#[command(name = "redial", version)]
enum Task {
    /// Run in the foreground. Data goes into ./redial-data unless --data is given
    Serve(serve::Options),
    /// Print a new admin token and master key
    Secrets,
}

fn main() -> ExitCode {
    xtask::process::finish(run(Task::parse()))
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Serve(options) => {
            let launcher = std::env::current_exe()?.canonicalize()?;
            let launch = options.launch("redial-data".into());
            serve::serve(
                launch,
                &launcher.with_file_name("workerd"),
                &launcher.with_file_name("worker"),
            )
        }
        Task::Secrets => {
            serve::print_secrets();
            Ok(())
        }
    }
}
