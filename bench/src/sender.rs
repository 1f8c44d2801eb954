//! The two senders, behind the few calls that a workload needs.

use std::path::PathBuf;

use anyhow::Result;
use hyper::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use xtask::{Launch, Server, build, secrets};

use crate::client::{Client, text_at};
use crate::meter::Meter;
use crate::receiver::Receiver;

pub const EVENT_TYPE: &str = "invoice.paid";

#[derive(clap::Args)]
pub struct SvixOptions {
    /// A running Svix server to compare with. It must be allowed to reach 127.0.0.1
    #[arg(long, global = true, env = "SVIX_URL", requires = "svix_token")]
    svix_url: Option<String>,
    #[arg(long, global = true, env = "SVIX_TOKEN", hide_env_values = true)]
    svix_token: Option<String>,
    /// Svix, Postgres and Redis, whose CPU time and memory are then reported, children included
    #[arg(long, global = true, env = "SVIX_PIDS", value_delimiter = ',')]
    svix_pids: Vec<u32>,
}

impl SvixOptions {
    pub fn sender(&self) -> Result<Option<Sender>> {
        let (Some(url), Some(token)) = (&self.svix_url, &self.svix_token) else {
            return Ok(None);
        };
        Ok(Some(Sender {
            kind: Kind::Svix,
            client: Client::new(url, token)?,
            meter: Meter::new(self.svix_pids.clone()),
        }))
    }
}

/// A Redial with no data and default settings, but for reaching the receiver.
pub struct Redial {
    pub server: Server,
    _data: TempDir,
}

impl Redial {
    pub fn start(multithreaded: bool) -> Result<Self> {
        // The system's temporary folder may be in memory, where a commit costs nothing.
        let data = tempfile::Builder::new()
            .prefix("bench-data-")
            .tempdir_in(build::target_dir()?)?;
        let mut launch = Launch {
            multithreaded,
            log: Some(data.path().join("server.log")),
            ..Launch::new(PathBuf::from(data.path()))
        };
        for (name, value) in secrets::new_pair() {
            launch.set(name, value);
        }
        launch.set("REDIAL_ALLOW_NETWORKS", "127.0.0.1/32");
        Ok(Self {
            server: launch.start()?,
            _data: data,
        })
    }

    pub fn sender(&self) -> Result<Sender> {
        Ok(Sender {
            kind: Kind::Redial,
            client: Client::new(
                &self.server.url(),
                &self.server.launch.settings[secrets::ADMIN_TOKEN],
            )?,
            meter: Meter::new(vec![self.server.pid()]),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Redial,
    Svix,
}

pub struct Sender {
    pub kind: Kind,
    pub client: Client,
    pub meter: Meter,
}

impl Sender {
    /// A new workspace (to Svix, an application) with webhooks for every event. `fields` are for Redial.
    pub async fn workspace(
        &self,
        fields: Value,
        receiver: &Receiver,
        webhooks: u64,
    ) -> Result<Workspace> {
        let (client, path) = match self.kind {
            Kind::Redial => {
                let id = text_at(
                    &self.client.post("/v1/workspaces", fields).await?,
                    "/data/id",
                )?;
                (
                    self.client.in_workspace(&id)?,
                    format!("/v1/workspaces/{id}"),
                )
            }
            Kind::Svix => {
                let app = self
                    .client
                    .post("/api/v1/app", json!({ "name": "redial-bench" }))
                    .await?;
                (
                    self.client.clone(),
                    format!("/api/v1/app/{}", text_at(&app, "/id")?),
                )
            }
        };
        let mut workspace = Workspace {
            kind: self.kind,
            client,
            path,
            webhooks: Vec::new(),
        };
        for _ in 0..webhooks {
            workspace.add_webhook(receiver).await?;
        }
        Ok(workspace)
    }

    /// Several workspaces with default settings.
    pub async fn workspaces(
        &self,
        count: u64,
        receiver: &Receiver,
        webhooks: u64,
    ) -> Result<Vec<Workspace>> {
        let mut workspaces = Vec::new();
        for _ in 0..count {
            workspaces.push(self.workspace(json!({}), receiver, webhooks).await?);
        }
        Ok(workspaces)
    }
}

pub struct Workspace {
    kind: Kind,
    pub client: Client,
    /// Its own path in the API.
    pub path: String,
    /// The paths of its webhooks in Redial's API.
    pub webhooks: Vec<String>,
}

impl Workspace {
    pub async fn add_webhook(&mut self, receiver: &Receiver) -> Result<()> {
        let fields = json!({ "url": receiver.new_url() });
        if self.kind == Kind::Svix {
            self.client
                .post(&format!("{}/endpoint", self.path), fields)
                .await?;
        } else {
            let id = text_at(&self.client.post("/v1/webhooks", fields).await?, "/data/id")?;
            self.webhooks.push(format!("/v1/webhooks/{id}"));
        }
        Ok(())
    }

    /// Of the first webhook.
    pub async fn set_status(&self, status: &str) -> Result<()> {
        self.client
            .patch(&self.webhooks[0], json!({ "status": status }))
            .await
            .map(drop)
    }

    pub async fn delete(&self) -> Result<()> {
        self.client
            .send(Method::DELETE, &self.path, String::new())
            .await
            .map(drop)
    }

    pub fn takes_batches(&self) -> bool {
        self.kind == Kind::Redial
    }

    /// An event's JSON. Only Redial is ever given an id.
    pub fn event(&self, data: &str, id: Option<u64>) -> String {
        match (self.kind, id) {
            (Kind::Svix, _) => format!(r#"{{"eventType":"{EVENT_TYPE}","payload":{data}}}"#),
            (Kind::Redial, None) => format!(r#"{{"type":"{EVENT_TYPE}","data":{data}}}"#),
            (Kind::Redial, Some(number)) => {
                // Scattered, as the UUIDs of a real caller would be.
                let id = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
                format!(r#"{{"id":"{id:016x}{number:016x}","type":"{EVENT_TYPE}","data":{data}}}"#)
            }
        }
    }

    pub async fn publish(&self, mut events: Vec<String>) -> Result<()> {
        let (path, body) = match (self.kind, events.len()) {
            // Svix would otherwise spend time on sending the payload back.
            (Kind::Svix, _) => (
                &*format!("{}/msg?with_content=false", self.path),
                events.remove(0),
            ),
            (Kind::Redial, 1) => ("/v1/events", events.remove(0)),
            (Kind::Redial, _) => (
                "/v1/events/batch",
                format!(r#"{{"events":[{}]}}"#, events.join(",")),
            ),
        };
        self.client.send(Method::POST, path, body).await.map(drop)
    }
}
