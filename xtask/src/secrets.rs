//! Making and keeping the two secrets that every Redial needs.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};

pub const ADMIN_TOKEN: &str = "REDIAL_ADMIN_TOKEN";
pub const MASTER_KEY: &str = "REDIAL_MASTER_KEY";

pub fn new_admin_token() -> String {
    // The prefix keeps a token from starting with a dash, which commands would take for a flag.
    format!("admin_{}", URL_SAFE_NO_PAD.encode(random_bytes()))
}

pub fn new_master_key() -> String {
    STANDARD.encode(random_bytes())
}

/// Both settings, each with a new value.
pub fn new_pair() -> [(&'static str, String); 2] {
    [
        (ADMIN_TOKEN, new_admin_token()),
        (MASTER_KEY, new_master_key()),
    ]
}

/// Appends a line to an environment file that only its owner can read.
pub fn save(path: &Path, name: &str, value: &str) -> Result<()> {
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(path)?;
        writeln!(file, "{name}={value}")?;
        file.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn random_bytes() -> [u8; 32] {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system has entropy");
    bytes
}
