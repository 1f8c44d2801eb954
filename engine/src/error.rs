//! The one error type: what a caller is told, and under which status.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

const STORAGE_FAILURE: &str = "storage_failure";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Error {
    pub status: u16,
    pub code: String,
    pub message: String,
    pub retry_after_seconds: Option<u32>,
}

impl Error {
    pub fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self {
            status,
            code: code.into(),
            message: message.into(),
            retry_after_seconds: None,
        }
    }

    pub fn retry_after(mut self, seconds: u32) -> Self {
        self.retry_after_seconds = Some(seconds);
        self
    }

    /// A field that is wrong, and how to put it right.
    pub fn invalid(field: &str, fix: impl AsRef<str>) -> Self {
        Self::new(
            400,
            "validation_error",
            format!("{field}: {}", fix.as_ref()),
        )
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(404, "not_found", format!("No such {what}. Check its id."))
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(413, "payload_too_large", message)
    }

    /// A passing fault on Redial's side. The same call may be made again.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(503, "unavailable", message).retry_after(1)
    }

    /// Storage failed, so memory may be ahead of it: the host must open the engine again.
    pub fn storage(cause: impl std::fmt::Display) -> Self {
        Self::new(503, STORAGE_FAILURE, format!("Storage failed: {cause}")).retry_after(1)
    }

    pub fn is_storage_failure(&self) -> bool {
        self.code == STORAGE_FAILURE
    }

    /// Says where in a larger request the fault is, as in `events[3].type`.
    pub fn within(mut self, place: &str) -> Self {
        self.message = format!("{place}.{}", self.message);
        self
    }
}

/// Refuses `field` unless `holds`.
pub fn require(holds: bool, field: &str, fix: &str) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::invalid(field, fix))
    }
}
