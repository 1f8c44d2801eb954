//! Making the two secrets that every Redial needs.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};

pub const ADMIN_TOKEN: &str = "REDIAL_ADMIN_TOKEN";
pub const MASTER_KEY: &str = "REDIAL_MASTER_KEY";

pub fn new_admin_token() -> String {
    URL_SAFE_NO_PAD.encode(random_bytes())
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

fn random_bytes() -> [u8; 32] {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system has entropy");
    bytes
}
