//! The Queue, which carries hints that something is due.

use futures_util::future::join_all;
use redial_engine::handover::Hint;
use redial_engine::{Error, Result};
use worker::{Env, MessageBatch, MessageBuilder, QueueContentType};

use crate::platform::object::{Object, log_failure};
use crate::platform::usage;
use crate::{webhook, workspace};

/// A hint that cannot be sent is left to the alarm.
pub async fn send(object: &Object, hint: Hint, delay_seconds: u32) {
    let connection = object.connection().await;
    connection.count_request();
    let text = serde_json::to_string(&hint).unwrap_or_default();
    usage::count(|usage| {
        usage.queue_messages += 1;
        usage::raise(&mut usage.peak_queue_message_bytes, text.len());
        usage::raise(&mut usage.peak_queue_delay_seconds, delay_seconds);
    });
    let message = MessageBuilder::new(text)
        .content_type(QueueContentType::Text)
        .delay_seconds(delay_seconds);
    let sent = async {
        object
            .env()
            .queue("RETRIES")?
            .send::<String, _>(message.build())
            .await
    };
    if let Err(error) = sent.await {
        log_failure(&Error::unavailable(format!(
            "The Queue refused a message: {error}"
        )));
    }
}

/// Every message is acknowledged, since the alarm covers for one that goes astray.
pub async fn consume(batch: MessageBatch<String>, env: &Env) {
    usage::count(|usage| usage.worker_requests += 1);
    let mut texts: Vec<_> = batch
        .iter()
        .flatten()
        .map(|message| message.into_body())
        .collect();
    texts.sort_unstable();
    texts.dedup();
    let hints = texts
        .iter()
        .filter_map(|text| serde_json::from_str(text).ok());
    for result in join_all(hints.map(|hint| pass_on(hint, env))).await {
        result.unwrap_or_else(|error| log_failure(&error));
    }
}

async fn pass_on(hint: Hint, env: &Env) -> Result<()> {
    match hint {
        Hint::Due { webhook } => {
            webhook::peer(env, &webhook)?
                .ask(webhook::Question::Wake)
                .await
        }
        Hint::Notices { workspace, webhook } => {
            workspace::peer(env, &workspace)?
                .ask(workspace::Question::CollectNotices { webhook })
                .await
        }
    }
}
