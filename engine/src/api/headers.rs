//! Request headers that users may add.

use std::collections::BTreeMap;

use crate::Result;
use crate::error::require;

const MOST_HEADERS: usize = 20;
const LONGEST_NAME: usize = 128;
const MOST_VALUE_BYTES: usize = 8 * 1024;
/// Set by Redial or by HTTP itself.
const OWNED_NAMES: [&str; 13] = [
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "user-agent",
];
const OWNED_PREFIXES: [&str; 4] = ["webhook-", "redial-", "proxy-", "cf-"];
/// A receiver behind Cloudflare Access is reached with these.
const LENT_PREFIX: &str = "cf-access-client-";

pub fn check_headers(field: &str, headers: &BTreeMap<String, String>) -> Result<()> {
    require(
        headers.len() <= MOST_HEADERS,
        field,
        "use at most 20 headers",
    )?;
    let value_bytes: usize = headers.values().map(String::len).sum();
    require(
        value_bytes <= MOST_VALUE_BYTES,
        field,
        "keep the values to 8 KiB in all",
    )?;
    let mut seen = Vec::new();
    for (name, value) in headers {
        let is_token = |it: char| it.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(it);
        let is_name = (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(is_token);
        require(
            is_name,
            field,
            "a name is 1 to 128 letters, digits and hyphens",
        )?;
        let (field, name) = (format!("{field}.{name}"), name.to_ascii_lowercase());
        let is_owned = OWNED_NAMES.contains(&name.as_str())
            || OWNED_PREFIXES.iter().any(|it| name.starts_with(it))
                && !name.starts_with(LENT_PREFIX);
        require(
            !is_owned,
            &field,
            "Redial or HTTP sets this header; leave it out",
        )?;
        require(
            !seen.contains(&name),
            &field,
            "it is given twice, in different letter case",
        )?;
        require(
            is_header_value(value),
            &field,
            "use printable ASCII, on one line",
        )?;
        seen.push(name);
    }
    Ok(())
}

pub(super) fn is_header_value(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte == b'\t' || (b' '..=b'~').contains(&byte))
}
