//! What the local runtimes and the deploy need to know from `wrangler.toml`.

use anyhow::{Context, Result};
use serde::Deserialize;

/// Compiled in, since the self-hosted launcher runs far from the checkout.
pub(crate) const TEXT: &str = include_str!("../../wrangler.toml");

#[derive(Deserialize)]
pub struct Manifest {
    pub(crate) compatibility_date: String,
    pub(crate) compatibility_flags: Vec<String>,
    pub(crate) durable_objects: DurableObjects,
    pub(crate) queues: Queues,
}

#[derive(Deserialize)]
pub(crate) struct DurableObjects {
    pub bindings: Vec<DurableObject>,
}

#[derive(Deserialize)]
pub(crate) struct DurableObject {
    pub name: String,
    pub class_name: String,
}

#[derive(Deserialize)]
pub(crate) struct Queues {
    pub producers: [Producer; 1],
    pub consumers: [Consumer; 1],
}

#[derive(Deserialize)]
pub(crate) struct Producer {
    pub binding: String,
    pub queue: String,
}

#[derive(Deserialize)]
pub(crate) struct Consumer {
    pub max_batch_size: u32,
    pub max_batch_timeout: u32,
}

impl Manifest {
    pub fn load() -> Result<Self> {
        toml::from_str(TEXT).context("cannot read wrangler.toml")
    }

    /// The name of the Queue that carries retries.
    pub fn queue(&self) -> &str {
        &self.queues.producers[0].queue
    }
}
