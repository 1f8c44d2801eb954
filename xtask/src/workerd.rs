//! The command and configuration that run the worker on plain `workerd`.

use std::fs;
use std::net::IpAddr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use ipnet::IpNet;
use serde_json::json;

use crate::{Launch, Manifest};

pub(crate) fn command(launch: &Launch, workerd: &Path, worker: &Path) -> Result<Command> {
    let config_path = launch.data.join("workerd.capnp");
    let objects = launch.data.join("objects");
    fs::write(&config_path, config(launch)?)?;
    fs::create_dir_all(&objects)?;
    let mut command = Command::new(workerd);
    command
        .args(["serve", "--experimental", "--import-path"])
        .arg(worker)
        .arg(format!("--socket-addr=http={}", launch.address()))
        .arg(format!("--directory-path=objects={}", objects.display()))
        .args(launch.multithreaded.then_some("--multithreaded"))
        .arg(config_path);
    Ok(command)
}

fn config(launch: &Launch) -> Result<String> {
    let manifest = Manifest::load()?;
    let objects = &manifest.durable_objects.bindings;
    let ([producer], [consumer]) = (&manifest.queues.producers, &manifest.queues.consumers);
    let queue = if launch.lose_queue_messages {
        "never-consumed"
    } else {
        &producer.queue
    };
    let consumers = json!({ &producer.queue: {
        "consumer": "MAIN",
        "maxBatchSize": consumer.max_batch_size,
        "maxBatchTimeout": consumer.max_batch_timeout,
    }});

    let object_bindings = objects.iter().map(|object| {
        format!(
            "(name = {}, durableObjectNamespace = {})",
            text(&object.name),
            text(&object.class_name)
        )
    });
    let queue_binding = format!(
        r#"(name = {}, queue = (name = "queues", props = (json = {})))"#,
        text(&producer.binding),
        text(json!({ "queue": queue }))
    );
    let settings = launch.settings_with_defaults();
    let setting_bindings = settings
        .keys()
        .map(|name| format!("(name = {0}, fromEnvironment = {0})", text(name)));
    // The key names the folder of a class's objects and seeds their ids: changing it loses them.
    let namespaces = objects.iter().map(|object| {
        format!(
            "(className = {0}, uniqueKey = {0}, enableSql = true)",
            text(&object.class_name)
        )
    });
    let allowed = settings
        .get("REDIAL_ALLOW_NETWORKS")
        .map_or("", String::as_str);

    Ok(include_str!("workerd.capnp")
        .replace("$date", &text(&manifest.compatibility_date))
        .replace(
            "$flags",
            &list(manifest.compatibility_flags.iter().map(text)),
        )
        .replace("$namespaces", &list(namespaces))
        .replace("$consumers", &text(consumers))
        .replace(
            "$networks",
            &list(reachable_networks(allowed)?.iter().map(text)),
        )
        .replace(
            "$bindings",
            &list(
                object_bindings
                    .chain([queue_binding])
                    .chain(setting_bindings),
            ),
        ))
}

/// What the runtime may connect to, whatever a name resolves to after the worker has checked it.
fn reachable_networks(allowed: &str) -> Result<Vec<String>> {
    let blocks = allowed
        .split(',')
        .map(str::trim)
        .filter(|block| !block.is_empty());
    let blocks = blocks.map(|block| {
        let network = block
            .parse()
            .or_else(|_| block.parse::<IpAddr>().map(IpNet::from));
        let network = network.ok().with_context(|| {
            format!(
                "REDIAL_ALLOW_NETWORKS has {block:?}, which is not a CIDR block such as 10.0.0.0/8"
            )
        })?;
        Ok(network.trunc().to_string())
    });
    std::iter::once(Ok("public".to_owned()))
        .chain(blocks)
        .collect()
}

/// A string literal. Cap'n Proto quotes as JSON does.
fn text(value: impl ToString) -> String {
    json!(value.to_string()).to_string()
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_are_reachable_by_default() {
        assert_eq!(reachable_networks("").unwrap(), ["public"]);
    }

    #[test]
    fn allowed_blocks_are_added() {
        let networks = reachable_networks(" 127.0.0.9/8 , ::1,").unwrap();
        assert_eq!(networks, ["public", "127.0.0.0/8", "::1/128"]);
    }

    #[test]
    fn the_runtimes_own_words_are_not_blocks() {
        let error = reachable_networks("private").unwrap_err().to_string();
        assert!(
            error.contains(r#"REDIAL_ALLOW_NETWORKS has "private""#),
            "{error}"
        );
    }

    #[test]
    fn the_config_names_a_secret_without_holding_it() {
        let mut launch = Launch::new("unused");
        let config = config(launch.set("REDIAL_MASTER_KEY", "the-key-itself")).unwrap();
        assert!(config.contains(r#"fromEnvironment = "REDIAL_MASTER_KEY""#));
        assert!(!config.contains("the-key-itself"));
    }
}
