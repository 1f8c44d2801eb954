//! What the forms send, turned into the API's own inputs. The engine checks those.

use std::collections::BTreeMap;

use redial_engine::api::{Query, RotationInput, Span, WebhookInput, WebhookView, read_json};
use redial_engine::filter::Filter;
use redial_engine::policy::Amount;
use redial_engine::profile::Profile;
use redial_engine::signing::Signing;
use redial_engine::time::Timestamp;
use redial_engine::{Error, Result};

pub const TOKEN_FIELD: &str = "formToken";
/// More than the engine accepts, so that it is the one to refuse.
const MOST_TICKED: usize = 250;

/// A webhook's settings as they were typed, so that a refusal can show them again.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WebhookForm {
    pub url: String,
    pub description: String,
    /// `None` is every type.
    pub event_types: Option<Vec<String>>,
    pub rate: String,
    pub ordered: bool,
    pub headers: String,
    pub remove_headers: bool,
    pub filter: String,
    pub signing: Signing,
}

fn text(fields: &mut Query, name: &str) -> String {
    let value = fields.take(name).unwrap_or_default();
    value.trim().replace("\r\n", "\n")
}

impl WebhookForm {
    pub fn of(webhook: &WebhookView) -> Self {
        let mut form = Self {
            url: webhook.url.clone(),
            description: webhook.description.clone().unwrap_or_default(),
            event_types: Some(webhook.event_types.clone()).filter(|it| it != &["*"]),
            ..Self::default()
        };
        if let Some(extras) = &webhook.extras {
            let filter = extras.filter.as_ref().map(serde_json::to_vec);
            let filter = filter.and_then(|json| String::from_utf8(json.ok()?).ok());
            form.filter = filter.unwrap_or_default();
            form.rate = extras
                .rate_per_second
                .map_or(String::new(), |it| it.to_string());
            form.ordered = extras.ordered;
            form.signing = extras.signing;
        }
        form
    }

    pub fn read(fields: &mut Query) -> Self {
        let ticked = std::iter::from_fn(|| fields.take("type")).take(MOST_TICKED);
        let mut types: Vec<_> = ticked.collect();
        let typed = text(fields, "eventTypes");
        for name in typed
            .split([',', ' ', '\t', '\n'])
            .filter(|it| !it.is_empty())
        {
            if types.len() < MOST_TICKED && !types.iter().any(|it| it == name) {
                types.push(name.into());
            }
        }
        Self {
            url: text(fields, "url"),
            description: text(fields, "description"),
            event_types: (text(fields, "events") == "chosen").then_some(types),
            rate: text(fields, "ratePerSecond"),
            ordered: fields.take("ordered").is_some(),
            headers: text(fields, "headers"),
            remove_headers: fields.take("removeHeaders").is_some(),
            filter: text(fields, "filter"),
            signing: match text(fields, "signing").as_str() {
                "ed25519" => Signing::Ed25519,
                _ => Signing::Hmac,
            },
        }
    }

    /// For a change, it leaves out the URL and the event types where they are as `before`:
    /// setting them has effects of its own.
    pub fn input(&self, profile: &Profile, before: Option<&WebhookView>) -> Result<WebhookInput> {
        let types = self.event_types.clone().unwrap_or_else(|| vec!["*".into()]);
        let has_same_types = before.is_some_and(|it| it.event_types == types);
        let mut input = WebhookInput {
            url: before
                .is_none_or(|it| it.url != self.url)
                .then(|| self.url.clone()),
            description: Some(Some(self.description.clone()).filter(|it| !it.is_empty())),
            event_types: (profile.event_types && !has_same_types).then_some(types),
            ..WebhookInput::default()
        };
        if profile.extras {
            input.rate_per_second = Some(self.rate()?);
            input.ordered = Some(self.ordered);
            input.filter = Some(self.filter()?);
            input.signing = Some(self.signing);
            input.headers = match self.headers()? {
                none if none.is_empty() => self.remove_headers.then_some(None),
                headers => Some(Some(headers)),
            };
        }
        Ok(input)
    }

    fn rate(&self) -> Result<Option<u32>> {
        let fault = |_| Error::invalid("ratePerSecond", "use a whole number, or leave it empty");
        let given = Some(&self.rate).filter(|it| !it.is_empty());
        given.map(|it| it.parse().map_err(fault)).transpose()
    }

    fn filter(&self) -> Result<Option<Filter>> {
        let fix = r#"use JSON that gives each pointer a list, such as {"/currency": ["EUR"]}"#;
        let filter: Filter =
            read_json(self.filter.as_bytes()).map_err(|_| Error::invalid("filter", fix))?;
        Ok(Some(filter).filter(|it| !it.0.is_empty()))
    }

    fn headers(&self) -> Result<BTreeMap<String, String>> {
        let fault = || Error::invalid("headers", "write each header once, as Name: value");
        let mut headers = BTreeMap::new();
        for line in self.headers.lines().filter(|it| !it.trim().is_empty()) {
            let (name, value) = line.split_once(':').ok_or_else(fault)?;
            if headers
                .insert(name.trim().into(), value.trim().into())
                .is_some()
            {
                return Err(fault());
            }
        }
        Ok(headers)
    }
}

pub fn rotation(fields: &mut Query) -> RotationInput {
    RotationInput {
        secret: None,
        overlap_seconds: (text(fields, "oldSecret") == "end").then_some(Amount(0.0)),
    }
}

/// The span to send again, and whether that includes what was delivered.
pub fn recovery(fields: &mut Query) -> Result<(Span, bool)> {
    let since = Timestamp::parse(&format!("{}Z", text(fields, "since")))
        .map_err(|_| Error::invalid("since", "give a date and a time, such as 2027-01-04 09:30"))?;
    Ok((Span { since, until: None }, text(fields, "which") == "all"))
}
