//! Drives a sender through a program that speaks JSON lines on its standard streams.

use super::CALL_TIMEOUT;
use super::operation::{Operation, Reply};
use crate::judge::excerpt;
use crate::timings::Timing;
use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adapter {
    /// The program and its arguments. It runs in the target file's folder.
    pub command: Vec<String>,
    /// Variables for the program, on top of the harness's own.
    #[serde(default)]
    environment: BTreeMap<String, String>,
    pub operations: BTreeSet<Operation>,
    /// The timings that `create_workspace` applies.
    #[serde(default)]
    pub adjusts: BTreeSet<Timing>,
    /// Whether it honours the argument `read_only`.
    #[serde(default)]
    pub read_only: bool,
}

/// Sends one request at a time, so that an adapter can be a plain loop.
pub struct AdapterDriver {
    streams: Mutex<Streams>,
    _child: Child,
}

struct Streams {
    requests: ChildStdin,
    replies: Lines<BufReader<ChildStdout>>,
    last_id: u64,
}

impl AdapterDriver {
    pub fn start(adapter: &Adapter, folder: &Path) -> Result<Self> {
        let (program, arguments) = adapter
            .command
            .split_first()
            .context("adapter.command is empty")?;
        let mut child = Command::new(program)
            .args(arguments)
            .envs(&adapter.environment)
            .current_dir(Path::new(".").join(folder))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("adapter.command: cannot start {program}"))?;
        let requests = child.stdin.take().expect("stdin is piped");
        let replies = BufReader::new(child.stdout.take().expect("stdout is piped")).lines();
        let streams = Mutex::new(Streams {
            requests,
            replies,
            last_id: 0,
        });
        Ok(Self {
            streams,
            _child: child,
        })
    }

    pub async fn call(&self, operation: Operation, arguments: Value) -> Result<Reply> {
        let mut streams = self.streams.lock().await;
        let exchange = tokio::time::timeout(CALL_TIMEOUT, streams.exchange(operation, arguments));
        exchange
            .await
            .map_err(|_| anyhow!("the adapter is silent. Does it flush its output?"))?
    }
}

impl Streams {
    async fn exchange(&mut self, operation: Operation, arguments: Value) -> Result<Reply> {
        const GONE: &str = "the adapter has exited";
        self.last_id += 1;
        let request = json!({"id": self.last_id, "operation": operation, "arguments": arguments});
        self.requests
            .write_all(format!("{request}\n").as_bytes())
            .await
            .context(GONE)?;
        loop {
            let line = self.replies.next_line().await?.context(GONE)?;
            if let Some(reply) = parse(&line, self.last_id)? {
                return Ok(reply);
            }
        }
    }
}

/// Gives nothing for the late reply to a call that was given up.
fn parse(line: &str, id: u64) -> Result<Option<Reply>> {
    #[derive(Deserialize)]
    struct Line {
        id: u64,
        error: Option<String>,
        #[serde(flatten)]
        reply: Option<Reply>,
    }
    match serde_json::from_str(line) {
        Ok(Line { id: earlier, .. }) if earlier < id => Ok(None),
        Ok(Line {
            error: Some(error), ..
        }) => bail!("the adapter says: {error}"),
        Ok(Line {
            reply: Some(reply), ..
        }) => Ok(Some(reply)),
        _ => bail!(
            "the adapter printed {:?}, not JSON with `id` and one of `result`, `refused` and `error`",
            excerpt(line)
        ),
    }
}
