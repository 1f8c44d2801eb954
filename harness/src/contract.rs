//! A contract: what a sender promises, as data.

use crate::cases;
use crate::document::{CONTRACTS, Document, keyed, word};
use crate::signature::Signing;
use crate::timings::{self, Timing, Timings};
use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    #[serde(skip)]
    pub name: String,
    /// Holds the sender to its `should` and `may` rules as if they were `must`.
    #[serde(default)]
    pub strict: bool,
    pub signature: Signing,
    #[serde(default)]
    pub request: Request,
    #[serde(default, deserialize_with = "keyed")]
    pub timings: Timings,
    #[serde(default)]
    pub limits: Limits,
    pub breaker: Option<Breaker>,
    /// Without it the sender promises nothing about its delivery log.
    pub log: Option<Log>,
    /// The status and error code of each kind of refused call, as in `409 webhook_not_active`.
    #[serde(default, deserialize_with = "keyed")]
    pub refusals: BTreeMap<Refusal, String>,
    pub rules: BTreeMap<String, Rule>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub event_id_header: Option<String>,
    pub delivery_id_header: Option<String>,
    pub event_type_header: Option<String>,
    /// A JSON pointer to the event's id in the body.
    pub envelope_id: Option<String>,
    pub id_pattern: Option<Pattern>,
    pub secret_pattern: Option<Pattern>,
    /// JSON pointers into the body of a test event, each with its value.
    #[serde(default)]
    pub test_body: BTreeMap<String, Pattern>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub webhook_in_flight: Option<usize>,
    pub workspace_in_flight: Option<usize>,
    pub active_webhooks: Option<usize>,
    pub answer_bytes: Option<usize>,
    pub excerpt_characters: Option<usize>,
    pub payload_bytes: Option<usize>,
    pub url_characters: Option<usize>,
    pub writes_per_minute: Option<usize>,
    pub echo_captures: Option<usize>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Breaker {
    pub counts: Counted,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counted {
    FailedAttempts,
    ExhaustedDeliveries,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Disable,
    Hold,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Log {
    /// The fields that every entry has, by the sender's own names.
    #[serde(default)]
    pub fields: Vec<String>,
    #[serde(default)]
    pub filters_by_status: bool,
    #[serde(default, deserialize_with = "keyed")]
    statuses: BTreeMap<State, String>,
    #[serde(default, deserialize_with = "keyed")]
    pub errors: BTreeMap<Cause, Pattern>,
}

impl Log {
    pub fn status(&self, state: State) -> String {
        self.statuses
            .get(&state)
            .cloned()
            .unwrap_or_else(|| word(state))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Pending,
    InProgress,
    Held,
    Failed,
    Succeeded,
    Exhausted,
}

/// Why an attempt failed or a delivery ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Status,
    Redirect,
    Silence,
    Deadline,
    ConnectTimeout,
    Connection,
    Unresolvable,
    PrivateAddress,
    Truncated,
    Disabled,
    HeldExpired,
    Expired,
    RecordGone,
    Unsubscribed,
    ScopeMissing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    InvalidUrl,
    NotRetryable,
    NotActive,
    NotFound,
    RateLimited,
    ReadOnly,
    Suspended,
    TooManyWebhooks,
}

/// A regular expression for a whole value. `{status}` in it stands for the HTTP status.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub String);

impl Pattern {
    pub fn with_status(&self, status: u16) -> Self {
        Self(self.0.replace("{status}", &status.to_string()))
    }

    pub fn matches(&self, text: &str) -> bool {
        self.regex().is_ok_and(|regex| regex.is_match(text))
    }

    fn regex(&self) -> Result<Regex, regex_lite::Error> {
        Regex::new(&format!("^(?:{})$", self.0.replace("{status}", r"\d+")))
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let pattern = Self(text);
        pattern.regex().map(|_| pattern)
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub text: String,
    #[serde(default)]
    pub level: Level,
    #[serde(default)]
    pub checks: Vec<String>,
    /// What the checks leave out, or why there are none.
    pub unseen: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    #[default]
    Must,
    Should,
    May,
}

impl Contract {
    /// `source` is a built-in name, or a path that starts from `folder`.
    pub fn load(source: &str, folder: &Path) -> Result<Self> {
        let document = Document::open(source, folder, CONTRACTS)?;
        let contract = document.parse(Self::validate)?;
        Ok(Self {
            name: document.name,
            ..contract
        })
    }

    fn validate(&self) -> Result<()> {
        timings::validate(&self.timings)?;
        ensure!(!self.rules.is_empty(), "rules: there is none to judge by");
        for (id, rule) in &self.rules {
            let explained = !rule.checks.is_empty() || rule.unseen.is_some();
            ensure!(
                explained,
                "rules.{id}: give `checks`, or a reason in `unseen`"
            );
            for check in &rule.checks {
                cases::making(check).with_context(|| {
                    format!("rules.{id}.checks: unknown check `{check}`. `redial-harness checks` lists them")
                })?;
            }
        }
        Ok(())
    }

    pub fn fixes_the_ladder(&self) -> bool {
        self.timings.contains_key(&Timing::RetrySeconds)
    }

    /// The rules whose ids start with one of `prefixes`, in any letter case, or all with none.
    pub fn select(&self, prefixes: &[String]) -> Result<BTreeMap<&String, &Rule>> {
        let mut selected = BTreeMap::new();
        for prefix in prefixes {
            let start = prefix.trim().to_uppercase();
            let rules = self
                .rules
                .iter()
                .filter(|(id, _)| id.to_uppercase().starts_with(&start));
            let rules: Vec<_> = rules.collect();
            ensure!(
                !rules.is_empty(),
                "the contract {} has no rule `{prefix}`",
                self.name
            );
            selected.extend(rules);
        }
        Ok(if prefixes.is_empty() {
            self.rules.iter().collect()
        } else {
            selected
        })
    }
}
