//! The error answers that calls share.

use redial_engine::api::{Refusal, casexchange};
use serde_json::{Value, json};

use crate::schemas::{Schemas, shape};
use crate::{json_content, reference};

/// The two APIs have errors of different shapes.
#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    V1,
    Public,
}

/// A status, its name, and its codes in `/v1` and in `/api/public/v1`.
const ERRORS: [(u16, &str, &str, &str); 8] = [
    (
        400,
        "BadRequest",
        "`validation_error`, `invalid_webhook_url`, `subscription_limit_reached` or `echo_mode_active`",
        "`validation_error`, `invalid_webhook_url`, `subscription_limit_reached`, `echo_mode_active`, \
            `echo_not_active` or `echo_requires_active`",
    ),
    (
        401,
        "Unauthorized",
        "`unauthorized`: the token is missing, unknown, revoked or expired",
        "`auth_missing`, `api_key_invalid_format`, `api_key_not_found`, `api_key_revoked` or `api_key_expired`",
    ),
    (
        403,
        "Forbidden",
        "`insufficient_scope` or `workspace_suspended`",
        "`insufficient_tier`, `wrong_scope` or `workspace_suspended`",
    ),
    (404, "NotFound", NOT_FOUND, NOT_FOUND),
    (
        409,
        "Conflict",
        "`workspace_exists`, `event_id_conflict`, `webhook_not_active`, `delivery_not_retryable` \
            or `subscription_inactive`",
        "`subscription_inactive`",
    ),
    (
        413,
        "TooLarge",
        "`payload_too_large`",
        "`payload_too_large`",
    ),
    (
        429,
        "RateLimited",
        "`rate_limit_exceeded`",
        "`rate_limit_exceeded`",
    ),
    (503, "Unavailable", UNAVAILABLE, UNAVAILABLE),
];
const NOT_FOUND: &str = "`not_found`: the id is unknown, or belongs to another workspace";
const UNAVAILABLE: &str = "`unavailable`, `storage_failure` or `storage_full`, which may be tried again; \
    `not_configured` or `master_key_mismatch`, which the operator must fix";

impl Api {
    pub fn error(self, status: u16) -> Value {
        let known = ERRORS.iter().find(|error| error.0 == status);
        reference("responses", &self.name(known.expect("a listed status").1))
    }

    fn name(self, name: &str) -> String {
        match self {
            Self::V1 => name.into(),
            Self::Public => format!("Public{name}"),
        }
    }
}

pub fn responses(schemas: &mut Schemas) -> Value {
    let plain = schemas.answer("ErrorAnswer", shape::<Refusal>());
    let public = schemas.answer("PublicErrorAnswer", shape::<casexchange::Refusal>());
    let mut responses = json!({});
    for (status, name, codes, public_codes) in ERRORS {
        for (api, codes, body) in [
            (Api::V1, codes, &plain),
            (Api::Public, public_codes, &public),
        ] {
            let mut response = json!({"description": codes, "content": json_content(body.clone())});
            if matches!(status, 429 | 503) {
                response["headers"]["Retry-After"] = json!({
                    "description": "Seconds to wait.",
                    "required": status == 429,
                    "schema": {"type": "integer", "minimum": 0},
                });
            }
            responses[api.name(name)] = response;
        }
    }
    responses
}
