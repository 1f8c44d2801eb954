//! Request bodies. In a field of two `Option`s, the inner `None` is a null that clears it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::present;
use crate::Result;
use crate::access::{Role, Tier};
use crate::error::require;
use crate::filter::Filter;
use crate::handover::Status;
use crate::policy::Amount;
use crate::profile::ProfileName;
use crate::signing::Signing;
use crate::time::Timestamp;

/// Creates or changes a workspace.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct WorkspaceInput {
    pub id: Option<String>,
    #[serde(deserialize_with = "present")]
    pub name: Option<Option<String>>,
    pub profile: Option<ProfileName>,
    #[serde(deserialize_with = "present")]
    pub policy: Option<Value>,
    #[serde(deserialize_with = "present")]
    pub suspended: Option<bool>,
    #[serde(deserialize_with = "present")]
    pub admin_emails: Option<Option<Vec<String>>>,
    #[serde(deserialize_with = "present")]
    pub record_source: Option<Option<RecordSourceInput>>,
    #[serde(deserialize_with = "present")]
    pub family_scopes: Option<Option<BTreeMap<String, String>>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RecordSourceInput {
    pub url: String,
    pub headers: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TokenInput {
    pub scopes: Option<Vec<String>>,
    pub tier: Option<Tier>,
    pub expires_at: Option<Timestamp>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PortalLinkInput {
    pub role: Option<Role>,
}

/// Creates or changes a webhook.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct WebhookInput {
    #[serde(deserialize_with = "present")]
    pub url: Option<String>,
    #[serde(deserialize_with = "present")]
    pub event_types: Option<Vec<String>>,
    #[serde(deserialize_with = "present")]
    pub description: Option<Option<String>>,
    /// Only when creating.
    pub secret: Option<String>,
    /// Only when changing.
    #[serde(deserialize_with = "present")]
    pub status: Option<Status>,
    #[serde(deserialize_with = "present")]
    pub headers: Option<Option<BTreeMap<String, String>>>,
    #[serde(deserialize_with = "present")]
    pub rate_per_second: Option<Option<u32>>,
    #[serde(deserialize_with = "present")]
    pub ordered: Option<bool>,
    #[serde(deserialize_with = "present")]
    pub filter: Option<Option<Filter>>,
    #[serde(deserialize_with = "present")]
    pub signing: Option<Signing>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RotationInput {
    pub secret: Option<String>,
    pub overlap_seconds: Option<Amount>,
}

/// The times from `since` up to, and not including, `until`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Span {
    pub since: Timestamp,
    pub until: Option<Timestamp>,
}

impl Span {
    pub fn check(&self) -> Result<()> {
        let is_forward = self.until.is_none_or(|until| until >= self.since);
        require(is_forward, "until", "use a time that is not before since")
    }
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ResealInput {
    pub cursor: Option<String>,
    #[serde(default)]
    pub abandon_lost_key: bool,
}

/// The body of a call that takes no field.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoInput {}
