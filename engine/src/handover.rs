//! What a workspace and its webhooks say to each other. Only the workspace ever calls.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::Seq;
use crate::delivery::Delivery;
use crate::event::Event;
use crate::ids::IdKey;
use crate::policy::Policy;
use crate::profile::ProfileName;
use crate::time::Millis;
use crate::vault::{KeyId, Sealed};

/// The next events for a webhook. One may be lost, late or repeated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handover {
    /// Present until the webhook has confirmed this version.
    pub config: Option<Box<Config>>,
    /// The event before these, where the webhook has not said that it is stored. A webhook that
    /// does not have it was restarted, and takes none of these.
    pub after: Seq,
    pub events: Vec<Rc<Event>>,
    /// The workspace has stored the notices up to this number.
    pub notices_taken: i64,
    /// Someone is waiting, so a busy webhook must not answer slowly.
    pub urgent: bool,
}

/// A webhook's answer to a hand-over.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub config_version: u64,
    /// The last event that it has, in memory at least.
    pub received: Seq,
    /// The last event that would survive a restart.
    pub stored: Seq,
    /// It refused events because only waiting work fills its storage.
    pub full: bool,
    pub health: Health,
    pub notices: Vec<(i64, Notice)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Active,
    Paused,
    Disabled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Health {
    pub status: Status,
    pub circuit_open: bool,
    pub consecutive_failures: u32,
    pub disabled_at: Option<Millis>,
}

/// Something that happened to a webhook, which its workspace passes on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub at: Millis,
    pub host: String,
    pub news: News,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum News {
    Disabled { reason: String },
    CircuitOpened { reason: String },
    CircuitClosed { reason: String },
    Exhausted(Box<crate::api::DeliveryView>),
}

/// Everything that a webhook needs to know from its workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    pub version: u64,
    pub endpoint: Endpoint,
    pub workspace_id: String,
    /// Tells this workspace from an earlier one under the same id.
    pub workspace_instance: String,
    pub profile: ProfileName,
    pub policy: Policy,
    pub suspended: bool,
    pub family_scopes: BTreeMap<String, String>,
    pub record_source: Option<RecordSource>,
    /// The master key that sealed the secrets.
    pub key_id: KeyId,
}

/// A webhook's own settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    pub id: String,
    pub delivery_ids: IdKey,
    pub url: String,
    pub event_types: Vec<String>,
    pub required_scopes: Vec<String>,
    /// The present secret first.
    pub secrets: Vec<Secret>,
    pub headers: Vec<(String, Sealed)>,
    pub rate_per_second: Option<u32>,
    pub ordered: bool,
    pub echo: bool,
    pub order: StatusOrder,
}

impl Endpoint {
    /// The same at every hand-over of the event, so a second one changes nothing.
    pub fn delivery_id(&self, delivery: &Delivery) -> String {
        self.delivery_ids
            .mint(delivery.seq, delivery.event_id.as_bytes())
            .to_string()
    }
}

/// The last status that a user set. The breaker may have changed it since.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StatusOrder {
    pub number: u64,
    pub status: Status,
    pub at: Millis,
    /// The end of the log when it was set.
    pub log_end: Seq,
    /// The end of the log when the workspace last knew the webhook to be off. It still counts
    /// where a disable and an enable reach the webhook as one order.
    pub off_through: Seq,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Secret {
    pub sealed: Sealed,
    pub retired: Option<Retired>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retired {
    pub at: Millis,
    pub signs_until: Millis,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordSource {
    pub url: String,
    pub headers: Vec<(String, Sealed)>,
}

/// A Queue message. It says only that something may be due; storage says what.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "hint", rename_all = "camelCase")]
pub enum Hint {
    /// Wake this webhook.
    Due { webhook: String },
    /// This webhook has notices for its workspace to collect.
    Notices { workspace: String, webhook: String },
}
