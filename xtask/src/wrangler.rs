//! The command and configuration that run the worker under `wrangler dev`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use crate::{Launch, build, free_port, manifest, tools};

/// Everything that wrangler writes goes into the data folder, so that several can run at once.
pub(crate) fn command(launch: &Launch, worker: &Path) -> Result<Command> {
    let data = std::path::absolute(&launch.data)?;
    let config_path = data.join("wrangler.json");
    fs::write(&config_path, format!("{:#}", config(launch, worker)?))?;
    let mut command = tools::wrangler()?;
    command
        .current_dir(&data)
        .args([
            "dev",
            "--local",
            "--show-interactive-dev-session=false",
            "--config",
        ])
        .arg(config_path)
        .arg(format!("--ip={}", launch.host))
        .arg(format!("--port={}", launch.port))
        .arg(format!("--inspector-port={}", free_port()))
        .arg("--persist-to")
        .arg(data.join("state"))
        .env("WRANGLER_LOG_PATH", data.join("wrangler-logs"))
        .env("WRANGLER_REGISTRY_PATH", data.join("wrangler-registry"));
    Ok(command)
}

fn config(launch: &Launch, worker: &Path) -> Result<Value> {
    let mut config: serde_json::Map<String, Value> = toml::from_str(manifest::TEXT)?;
    // The worker is built already, and the variables are those of the deployment on Cloudflare.
    config.retain(|key, _| !["build", "vars"].contains(&key.as_str()));
    if launch.lose_queue_messages {
        config["queues"]["consumers"] = json!([]);
    }
    config["main"] = json!(worker.join(build::SCRIPT));
    config.insert("send_email".into(), json!([{ "name": "EMAIL" }]));
    // Wrangler reads the secrets that are named here from its environment.
    let names: Vec<_> = launch.settings_with_defaults().into_keys().collect();
    config.insert("secrets".into(), json!({ "required": names }));
    Ok(config.into())
}
