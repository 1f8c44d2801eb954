//! Support for black-box tests: the built worker on the real runtime, and real sockets around it.
//!
//! ```text
//! let workspace = Workspace::standard(json!({"retrySeconds": [0.2]}));
//! let webhook = workspace.webhook([500, 200]);
//! let event = workspace.publish();
//! assert_eq!(webhook.wait_for(&event, "succeeded")["attempts"], 2);
//! ```

mod api;
mod dns;
mod port;
mod receiver;
mod redial;
mod reply;
mod wait;
mod webhook;
mod workspace;

pub use api::{Answer, Api};
pub use dns::{Dns, Resolution};
pub use port::{ClosedPort, FullBacklog};
pub use receiver::{Receiver, Request};
pub use redial::{ADMIN_TOKEN, MASTER_KEY, Redial};
pub use reply::{Gate, Reply, Script};
pub use serde_json::{Value, json};
pub use wait::{pause, wait_until};
pub use webhook::Webhook;
pub use workspace::Workspace;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

/// A name that no other test in this process gets.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// The string inside a JSON value.
#[track_caller]
pub fn text(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.to_owned(),
        None => panic!("expected a string, got {value}"),
    }
}

/// Asserts that `actual` has each field of `expected`, with that value. It may have more.
#[track_caller]
pub fn assert_fields(actual: &Value, expected: Value) {
    for (name, value) in expected.as_object().expect("fields come as an object") {
        assert_eq!(actual.get(name), Some(value), "`{name}` of {actual}");
    }
}

/// `base` with the fields of `extra` added or replaced.
pub fn merged(mut base: Value, extra: Value) -> Value {
    for (name, value) in extra.as_object().expect("fields come as an object") {
        base[name] = value.clone();
    }
    base
}

/// Every file below a folder, at any depth.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter();
    let paths = entries.map(|entry| entry.expect("a readable folder").into_path());
    paths.filter(|path| path.is_file()).collect()
}
