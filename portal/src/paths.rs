//! Where the pages are. A workspace's are below one path, to which its session cookie is tied.

pub const ROOT: &str = "/portal";
pub const ENTER: &str = "/portal/enter";
pub const SIGN_IN: &str = "/portal/sign-in";
pub const SIGN_OUT: &str = "/portal/sign-out";
pub const SIGNED_OUT: &str = "/portal/signed-out";
pub const WORKSPACES: &str = "/portal/workspaces";

pub fn workspace(id: &str) -> String {
    format!("{WORKSPACES}/{id}")
}

pub fn webhook(workspace: &str, id: &str) -> String {
    format!("{WORKSPACES}/{workspace}/webhooks/{id}")
}

/// `path` with the parameters that have a value.
pub(crate) fn with_query(path: &str, parameters: &[(&str, &str)]) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    for (name, value) in parameters.iter().filter(|(_, value)| !value.is_empty()) {
        query.append_pair(name, value);
    }
    match query.finish() {
        query if query.is_empty() => path.into(),
        query => format!("{path}?{query}"),
    }
}
