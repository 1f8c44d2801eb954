//! Who is calling, and what they may do.

use rand_core::RngCore;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::ids::{is_plain_id, random_bytes};
use crate::rate_limit::Allowance;
use crate::settings::Settings;
use crate::{Error, Result};

pub const READ: &str = "webhooks:read";
pub const MANAGE: &str = "webhooks:manage";
pub const PUBLISH: &str = "events:publish";

pub const TOKEN_PREFIX: &str = "rdl_";
pub const PORTAL_PREFIX: &str = "rdp_";
pub const ECHO_PREFIX: &str = "echo_";
const RANDOM_BYTES: usize = 20;
const TOKEN_CALLS_PER_MINUTE: u32 = 1800;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    ReadOnly,
    Standard,
    Full,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::ReadOnly, Self::Standard, Self::Full];

    pub fn prefix(self) -> &'static str {
        match self {
            Self::ReadOnly => "cxp_ro_",
            Self::Standard => "cxp_std_",
            Self::Full => "cxp_full_",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// A customer's admin.
    Admin,
    /// May look, and change nothing.
    Support,
    /// The operator, who sees every workspace.
    Operator,
}

/// What a stored credential is good for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Grant {
    Scopes(Vec<String>),
    Tier(Tier),
    /// Good for one exchange for a session, and nothing else.
    PortalLink(Role),
    PortalSession(Role),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Caller {
    Admin,
    /// The holder of a workspace's credential with this number.
    Holder {
        number: u32,
        grant: Grant,
    },
}

impl Caller {
    pub fn has(&self, scope: &str) -> bool {
        let Self::Holder { grant, .. } = self else {
            return true;
        };
        match grant {
            Grant::Scopes(scopes) => scopes
                .iter()
                .any(|it| it == scope || it == MANAGE && scope == READ),
            Grant::Tier(Tier::ReadOnly) | Grant::PortalSession(Role::Support) => {
                !matches!(scope, MANAGE | PUBLISH)
            }
            Grant::Tier(_) | Grant::PortalSession(_) => scope != PUBLISH,
            Grant::PortalLink(_) => false,
        }
    }

    pub fn portal_role(&self) -> Option<Role> {
        match self {
            Self::Holder {
                grant: Grant::PortalSession(role),
                ..
            } => Some(*role),
            _ => None,
        }
    }

    pub fn require(&self, scope: &str) -> Result<()> {
        match self {
            _ if self.has(scope) => Ok(()),
            Self::Holder {
                grant: Grant::Tier(_),
                ..
            } => Err(Error::new(
                403,
                "insufficient_tier",
                "This call needs a standard or full key.",
            )),
            _ => Err(insufficient(format!(
                "This call needs a token with the scope {scope}."
            ))),
        }
    }

    pub fn require_all(&self, scopes: &[String]) -> Result<()> {
        scopes.iter().try_for_each(|scope| self.require(scope))
    }

    pub fn require_admin(&self) -> Result<()> {
        match self {
            Self::Admin => Ok(()),
            Self::Holder { .. } => Err(insufficient("This call needs the admin token.".into())),
        }
    }

    /// The rate limits on a call, other than publishing, in the workspace `instance`.
    pub fn allowances(&self, instance: &str, writes: bool) -> Vec<Allowance> {
        let Self::Holder { number, grant } = self else {
            return Vec::new();
        };
        let allowance = |holder: &dyn std::fmt::Display, kind, per_minute| Allowance {
            holder: format!("{instance}/{holder}/{kind}"),
            per_minute,
        };
        let (kind, for_key, for_workspace) = match grant {
            Grant::Tier(_) if writes => ("writes", 100, 200),
            Grant::Tier(Tier::ReadOnly) => ("reads", 500, 1000),
            Grant::Tier(_) => ("reads", 300, 1000),
            Grant::Scopes(_) => return vec![allowance(number, "calls", TOKEN_CALLS_PER_MINUTE)],
            _ => return vec![allowance(number, "pages", TOKEN_CALLS_PER_MINUTE)],
        };
        vec![
            allowance(number, kind, for_key),
            allowance(&"all", kind, for_workspace),
        ]
    }
}

fn insufficient(message: String) -> Error {
    Error::new(403, "insufficient_scope", message)
}

pub fn unauthorized() -> Error {
    Error::new(
        401,
        "unauthorized",
        "Send a valid token in the header `Authorization: Bearer <token>`.",
    )
}

pub fn key_not_found() -> Error {
    Error::new(
        401,
        "api_key_not_found",
        "No such API key. Check the X-API-Key header.",
    )
}

/// Reads the `X-API-Key` of a call to `/api/public/v1`. A `/v1` token is refused in either header.
pub fn home_of_key(key: Option<&str>, bearer: Option<&str>, settings: &Settings) -> Result<Home> {
    let key = key.filter(|key| !key.is_empty());
    let is_token =
        |text: &str| settings.is_admin_token(text) || Home::of(text, TOKEN_PREFIX).is_some();
    if key.or(bearer).is_some_and(is_token) {
        let message = "This token is for /v1. Send an API key, which starts with cxp_.";
        return Err(Error::new(403, "wrong_scope", message));
    }
    let missing = || {
        Error::new(
            401,
            "auth_missing",
            "Send an API key in the X-API-Key header.",
        )
    };
    Home::of_key(key.ok_or_else(missing)?)
}

/// An echo URL takes requests with no key, and each one is a write.
pub fn echo_allowance(webhook_id: &str) -> Allowance {
    Allowance {
        holder: format!("{webhook_id}/echo"),
        per_minute: 300,
    }
}

/// The token in an `Authorization` header.
pub fn bearer(header: &str) -> Option<&str> {
    let (scheme, token) = header.trim().split_once([' ', '\t'])?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub fn is_workspace_id(text: &str) -> bool {
    is_plain_id(text, 64)
}

/// Where a credential is stored. Its text carries this, so routing a call needs no look-up.
#[derive(Clone, Debug, PartialEq)]
pub struct Home {
    pub workspace: String,
    pub number: u32,
}

impl Home {
    pub fn mint(&self, prefix: &str, rng: &mut dyn RngCore) -> String {
        let random: [u8; RANDOM_BYTES] = random_bytes(rng);
        let parts = [
            &random[..],
            &self.number.to_be_bytes(),
            self.workspace.as_bytes(),
        ];
        prefix.to_owned() + &hex::encode(parts.concat())
    }

    pub fn of(credential: &str, prefix: &str) -> Option<Self> {
        let bytes = hex::decode(credential.strip_prefix(prefix)?).ok()?;
        let (number, workspace) = bytes.get(RANDOM_BYTES..)?.split_first_chunk()?;
        let workspace = std::str::from_utf8(workspace)
            .ok()
            .filter(|id| is_workspace_id(id))?;
        Some(Self {
            workspace: workspace.into(),
            number: u32::from_be_bytes(*number),
        })
    }

    /// Reads an `X-API-Key`.
    pub fn of_key(key: &str) -> Result<Self> {
        let Some(tier) = Tier::ALL
            .into_iter()
            .find(|tier| key.starts_with(tier.prefix()))
        else {
            let message = "An API key starts with cxp_ro_, cxp_std_ or cxp_full_.";
            return Err(Error::new(401, "api_key_invalid_format", message));
        };
        Self::of(key, tier.prefix()).ok_or_else(key_not_found)
    }
}

/// What is stored in place of a credential.
pub fn digest(credential: &str) -> String {
    hex::encode(Sha256::digest(credential))
}
