//! The operator's `REDIAL_*` settings.

use std::str::FromStr;

use subtle::ConstantTimeEq;
use url::Url;

use crate::address::Networks;
use crate::vault::{MasterKey, Vault};
use crate::{Error, Result};

const DEFAULT_DNS_URL: &str = "https://cloudflare-dns.com/dns-query";
const KEY_FORM: &str = "32 bytes in base64, as `openssl rand -base64 32` prints them";

#[derive(Clone)]
pub struct Settings {
    admin_token: String,
    pub vault: Vault,
    pub networks: Networks,
    pub dns_url: Url,
    pub email_from: Option<String>,
    /// The most that one object may store.
    pub storage_limit: u64,
    /// The connections that one object may have waiting for an answer.
    pub connection_limit: u32,
    /// The outgoing requests that one invocation may make.
    pub subrequest_limit: u32,
}

impl Settings {
    /// Reads the settings through `lookup`. The error names every one that is missing or wrong.
    pub fn read(lookup: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let mut reader = Reader {
            lookup,
            faults: Vec::new(),
        };
        let admin_token = reader.read("REDIAL_ADMIN_TOKEN", "", "32 characters or more", |text| {
            (text.len() >= 32).then(|| text.to_owned())
        });
        let current = reader.read("REDIAL_MASTER_KEY", "", KEY_FORM, MasterKey::parse);
        let previous = reader.read("REDIAL_PREVIOUS_MASTER_KEYS", "", KEY_FORM, |text| {
            list(text).map(MasterKey::parse).collect()
        });
        let networks = reader.read(
            "REDIAL_ALLOW_NETWORKS",
            "",
            "CIDR blocks separated by commas, such as 10.1.0.0/16",
            |text| Networks::parse(list(text)),
        );
        let dns_url = reader.read("REDIAL_DNS_URL", DEFAULT_DNS_URL, "an https URL", |text| {
            Url::parse(text)
                .ok()
                .filter(|url| url.scheme().starts_with("http"))
        });
        let email_from = reader.read("REDIAL_EMAIL_FROM", "", "an e-mail address", |text| {
            let given = (!text.is_empty()).then(|| text.to_owned());
            (text.is_empty() || is_email_address(text)).then_some(given)
        });
        let storage_limit = reader.number("REDIAL_STORAGE_LIMIT_BYTES", "9000000000", 200_000);
        let connection_limit = reader.number("REDIAL_CONNECTION_LIMIT", "6", 1);
        let subrequest_limit = reader.number("REDIAL_SUBREQUEST_LIMIT", "10000", 50);

        let complete = || {
            Some(Self {
                admin_token: admin_token?,
                vault: Vault {
                    current: current?,
                    previous: previous?,
                },
                networks: networks?,
                dns_url: dns_url?,
                email_from: email_from?,
                storage_limit: storage_limit?,
                connection_limit: connection_limit?,
                subrequest_limit: subrequest_limit?,
            })
        };
        complete().ok_or_else(|| Error::new(503, "not_configured", reader.faults.join(" ")))
    }

    pub fn is_admin_token(&self, token: &str) -> bool {
        self.admin_token.as_bytes().ct_eq(token.as_bytes()).into()
    }

    /// `credential` in a form that changes when the admin token does.
    pub(crate) fn tied_to_admin_token(&self, credential: &str) -> String {
        format!("{credential} {}", self.admin_token)
    }

    /// Past this size an object gives up its oldest finished history.
    pub fn history_limit(&self) -> u64 {
        self.storage_limit / 10 * 8
    }
}

/// Whether `text` is one bare address, with nothing that could start another header.
pub fn is_email_address(text: &str) -> bool {
    let plain = |part: &str| {
        let fits = |it: char| it.is_ascii_graphic() && !"@<>(),;:\\\"[]".contains(it);
        !part.is_empty() && part.chars().all(fits)
    };
    let parts = text.split_once('@');
    text.len() <= 254 && parts.is_some_and(|(name, domain)| plain(name) && plain(domain))
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|it| !it.is_empty())
}

struct Reader<'a> {
    lookup: &'a dyn Fn(&str) -> Option<String>,
    faults: Vec<String>,
}

impl Reader<'_> {
    fn read<T>(
        &mut self,
        name: &str,
        default: &str,
        form: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        let given = (self.lookup)(name).unwrap_or_default();
        let given = Some(given.trim()).filter(|text| !text.is_empty());
        let value = parse(given.unwrap_or(default));
        if value.is_none() {
            let fault = given.map_or("missing", |_| "not valid");
            self.faults
                .push(format!("{name} is {fault}: set it to {form}."));
        }
        value
    }

    fn number<T>(&mut self, name: &str, default: &str, least: T) -> Option<T>
    where
        T: FromStr + PartialOrd + std::fmt::Display,
    {
        let form = format!("a whole number, {least} or more");
        self.read(name, default, &form, |text| {
            text.parse().ok().filter(|it| *it >= least)
        })
    }
}
