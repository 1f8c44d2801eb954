//! Builds the worker and runs it on a real runtime, for the commands, the tests and the benchmark.

pub mod api;
pub mod build;
mod manifest;
pub mod process;
pub mod secrets;
pub mod serve;
mod server;
pub mod tools;
mod workerd;
mod wrangler;

use std::path::Path;

pub use manifest::Manifest;
pub use server::{Launch, Runtime, Server, free_port};

/// The checkout that this program was built from.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask lies inside the workspace")
}
