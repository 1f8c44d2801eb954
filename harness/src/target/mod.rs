//! A target: how to drive one sender, what it can do, and which timings it has shortened.

mod adapter;
mod http;
mod operation;
mod template;

pub use operation::{Operation, Reply};
pub use template::plain;

use crate::contract::Contract;
use crate::document::{Document, Environment, TARGETS, keyed, word};
use crate::receiver::Network;
use crate::timings::{self, Timing, Timings};
use adapter::{Adapter, AdapterDriver};
use anyhow::{Context, Result, ensure};
use http::{Api, Call, HttpDriver};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// What `redial-harness init` writes.
pub const STARTER_TARGET: &str = include_str!("../../fixtures/targets/starter.toml");

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    folder: PathBuf,
    contract: String,
    /// Rules that the sender is known to break.
    #[serde(default)]
    pub known_failing: Vec<String>,
    /// How late the sender may be, and how long the harness listens for what must not come.
    #[serde(default = "default_slack")]
    pub slack_seconds: f64,
    #[serde(default, deserialize_with = "keyed")]
    pub timings: Timings,
    #[serde(default)]
    pub receivers: Network,
    http: Option<Api>,
    #[serde(default, deserialize_with = "keyed")]
    operations: BTreeMap<Operation, Call>,
    adapter: Option<Adapter>,
}

fn default_slack() -> f64 {
    3.0
}

impl Target {
    /// `source` is a built-in name or a path.
    pub fn load(source: &str, environment: Environment) -> Result<Self> {
        let mut document = Document::open(source, Path::new(""), TARGETS)?;
        document.expand(environment)?;
        let target = document.parse(Self::validate)?;
        Ok(Self {
            name: document.name,
            folder: document.folder,
            ..target
        })
    }

    /// The contract that the target file names.
    pub fn contract(&self) -> Result<Contract> {
        Contract::load(&self.contract, &self.folder)
            .with_context(|| format!("{}: contract", self.name))
    }

    fn validate(&self) -> Result<()> {
        timings::validate(&self.timings)?;
        self.receivers.validate()?;
        ensure!(
            (0.1..=3600.0).contains(&self.slack_seconds),
            "slack_seconds: expected from 0.1 to 3600"
        );
        ensure!(
            self.http.is_some() != self.adapter.is_some(),
            "give either [http] or [adapter]"
        );
        self.http.iter().try_for_each(Api::validate)?;
        for (operation, call) in &self.operations {
            call.validate(*operation)
                .with_context(|| format!("operations.{}", word(operation)))?;
        }
        for name in self.timing_placeholders() {
            serde_json::from_value::<Timing>(name.into()).context("operations.create_workspace")?;
        }
        for needed in [Operation::CreateWebhook, Operation::Publish] {
            ensure!(
                self.can(needed),
                "operations: every target needs `{}`",
                word(needed)
            );
        }
        Ok(())
    }

    pub(crate) fn can(&self, operation: Operation) -> bool {
        match &self.adapter {
            Some(adapter) => adapter.operations.contains(&operation),
            None => self.operations.contains_key(&operation),
        }
    }

    /// Whether the sender takes this timing for each workspace, so that a case may choose it.
    pub(crate) fn adjusts(&self, timing: Timing) -> bool {
        match &self.adapter {
            Some(adapter) => adapter.adjusts.contains(&timing),
            None => self.timing_placeholders().contains(&word(timing)),
        }
    }

    pub(crate) fn has_read_only_credentials(&self) -> bool {
        self.adapter
            .as_ref()
            .is_some_and(|adapter| adapter.read_only)
            || self
                .http
                .as_ref()
                .is_some_and(|api| api.read_only_headers.is_some())
    }

    fn timing_placeholders(&self) -> Vec<String> {
        let call = self.operations.get(&Operation::CreateWorkspace);
        let names = call.into_iter().flat_map(Call::placeholders);
        names
            .filter_map(|name| Some(name.strip_prefix("timings.")?.to_owned()))
            .collect()
    }

    pub(crate) fn driver(&self) -> Result<Driver> {
        if let Some(adapter) = &self.adapter {
            return Ok(Driver::Adapter(
                AdapterDriver::start(adapter, &self.folder)?.into(),
            ));
        }
        let api = self
            .http
            .clone()
            .expect("a valid target has one of the two");
        Ok(Driver::Http(HttpDriver::new(api, self.operations.clone())?))
    }
}

pub enum Driver {
    Http(HttpDriver),
    Adapter(Box<AdapterDriver>),
}

impl Driver {
    pub async fn call(&self, operation: Operation, arguments: Value) -> Result<Reply> {
        match self {
            Self::Http(driver) => driver.call(operation, arguments).await,
            Self::Adapter(driver) => driver.call(operation, arguments).await,
        }
    }
}
