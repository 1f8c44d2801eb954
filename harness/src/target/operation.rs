//! What the harness can ask of a sender, and what it gets back.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    CreateWorkspace,
    DeleteWorkspace,
    Suspend,
    Unsuspend,
    RequireScope,
    ListNotifications,
    CreateWebhook,
    CreateEd25519Webhook,
    GetWebhook,
    DeleteWebhook,
    SetUrl,
    Unsubscribe,
    Pause,
    Disable,
    Activate,
    RotateSecret,
    Publish,
    PublishWithId,
    PublishBody,
    PublishRecord,
    SendTest,
    ListDeliveries,
    Retry,
    Recover,
    EnableEcho,
    DisableEcho,
    ListCaptures,
}

impl Operation {
    /// The placeholders that this operation's templates may use.
    pub fn arguments(self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Self::CreateWorkspace => &["timings", "record_source_url"],
            Self::DeleteWorkspace
            | Self::Suspend
            | Self::Unsuspend
            | Self::RequireScope
            | Self::ListNotifications => &[],
            Self::CreateWebhook | Self::CreateEd25519Webhook => &["url"],
            Self::SetUrl => &["webhook", "url"],
            Self::Publish => &["data"],
            Self::PublishWithId => &["data", "event_id"],
            Self::PublishBody => &["body", "content_type"],
            Self::PublishRecord => &["record"],
            Self::ListDeliveries => &["webhook", "limit", "page", "cursor", "status"],
            Self::ListCaptures => &["webhook", "limit"],
            Self::Retry => &["webhook", "delivery_id"],
            Self::Recover => &["webhook", "since"],
            _ => &["webhook"],
        };
        [&["name", "event_type", "workspace", "result"], own].concat()
    }

    pub fn only_reads(self) -> bool {
        matches!(
            self,
            Self::GetWebhook | Self::ListDeliveries | Self::ListNotifications | Self::ListCaptures
        )
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Result(Value),
    Refused(Refused),
}

/// The sender understood the call and said no.
#[derive(Debug, Deserialize)]
pub struct Refused {
    pub status: u16,
    pub code: Option<String>,
    #[serde(default)]
    pub message: String,
}

impl Refused {
    pub fn status_and_code(&self) -> String {
        match &self.code {
            Some(code) => format!("{} {code}", self.status),
            None => self.status.to_string(),
        }
    }
}
