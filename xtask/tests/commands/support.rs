use std::fs::{self, File};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use tempfile::NamedTempFile;
use xtask::api::Api;
use xtask::process::{Tethered, run};
use xtask::{build, secrets};

pub const TOKEN: &str = "an-admin-token-that-is-long-enough";
pub const KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
pub const SETTINGS: [(&str, &str); 3] = [
    (secrets::ADMIN_TOKEN, TOKEN),
    (secrets::MASTER_KEY, KEY),
    ("REDIAL_ALLOW_NETWORKS", "127.0.0.1/32"),
];

/// `cargo xtask`, with none of the developer's own settings.
pub fn xtask() -> Command {
    // A shell's background job inherits an ignored SIGINT, which a terminal's command does not.
    let mut command = Command::new("env");
    command.args(["--default-signal=INT", env!("CARGO_BIN_EXE_xtask")]);
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("REDIAL_") && name != "REDIAL_TOOLS_DIR")
    {
        command.env_remove(name);
    }
    command.env("REDIAL_WORKER_DIR", build::worker().unwrap());
    command
}

#[track_caller]
pub fn eventually(mut done: impl FnMut() -> bool, complaint: impl Fn() -> String) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !done() {
        assert!(Instant::now() < deadline, "{}", complaint());
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A command that stays in the foreground.
pub struct Running {
    process: Tethered,
    output: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let appending = || File::options().append(true).open(&output).unwrap();
        let process = Tethered::spawn(command.stdout(appending()).stderr(appending())).unwrap();
        Self { process, output }
    }

    /// Runs a `serve` command until it answers.
    pub fn serving(command: &mut Command, data: &Path) -> (Self, Api) {
        let port = xtask::free_port().to_string();
        let running = Self::start(command.args(["serve", "--port", &port, "--data"]).arg(data));
        let api = Api::new(format!("http://127.0.0.1:{port}"), TOKEN);
        eventually(|| api.get("/health").is_ok(), || running.output());
        (running, api)
    }

    pub fn output(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        eventually(
            || self.output().contains(text),
            || format!("no {text:?} in:\n{}", self.output()),
        );
    }

    /// Signals this one process, and waits for it to end.
    pub fn stop(&mut self, signal: &str) -> ExitStatus {
        run(Command::new("sh").args([
            "-c",
            r#"kill -s "$0" "$1""#,
            signal,
            &self.process.id().to_string(),
        ]))
        .unwrap();
        eventually(
            || self.process.exit_status().unwrap().is_some(),
            || format!("SIG{signal} did not stop it"),
        );
        self.process.exit_status().unwrap().unwrap()
    }
}

pub fn wait_until_closed(port: u16) {
    eventually(
        || TcpStream::connect(("127.0.0.1", port)).is_err(),
        || format!("port {port} is still open"),
    );
}

/// A webhook whose receiver accepts everything.
pub struct Inbox {
    /// The webhook's path in the API.
    pub webhook: String,
    bodies: Arc<Mutex<String>>,
}

impl Inbox {
    pub fn subscribe(api: &Api) -> Self {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let webhook = api
            .post(
                "/v1/webhooks",
                &json!({ "url": format!("http://{}/", server.server_addr()) }),
            )
            .unwrap();
        let bodies = Arc::new(Mutex::new(String::new()));
        let received = Arc::clone(&bodies);
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                // A sender that is killed leaves requests unfinished.
                let body = std::io::read_to_string(request.as_reader()).unwrap_or_default();
                received.lock().unwrap().push_str(&body);
                let _ = request.respond(tiny_http::Response::empty(200));
            }
        });
        Self {
            webhook: format!("/v1/webhooks/{}", webhook["id"].as_str().unwrap()),
            bodies,
        }
    }

    pub fn has(&self, event: &str) -> bool {
        self.bodies.lock().unwrap().contains(event)
    }

    #[track_caller]
    pub fn wait_for(&self, event: &str) {
        eventually(|| self.has(event), || format!("{event} never arrived"));
    }
}

/// Returns the event's id.
pub fn publish(api: &Api) -> String {
    let event = api
        .post("/v1/events", &json!({ "type": "invoice.paid", "data": {} }))
        .unwrap();
    event["id"].as_str().unwrap().to_owned()
}
