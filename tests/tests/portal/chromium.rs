//! Headless Chromium, driven through the few WebDriver calls that the journey needs.

use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use redial_tests::*;
use tempfile::TempDir;
use xtask::process::Tethered;

/// WebDriver's name for the field that identifies an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
pub const ENTER: &str = "\u{e007}";

pub struct Chromium {
    session: String,
    agent: ureq::Agent,
    _driver: Tethered,
    _profile: TempDir,
}

impl Chromium {
    pub fn start() -> Self {
        let (port, profile) = (xtask::free_port(), tempfile::tempdir().unwrap());
        let mut command = Command::new(xtask::tools::chromedriver().unwrap());
        command.arg(format!("--port={port}")).stdout(Stdio::null());
        let mut arguments = vec![
            "--headless".into(),
            "--disable-gpu".into(),
            "--disable-dev-shm-usage".into(),
            "--disable-component-update".into(),
            "--window-size=1280,900".into(),
            // No name resolves and no proxy is asked, so the browser reaches only the test's server.
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into(),
            "--no-proxy-server".into(),
            format!("--user-data-dir={}", profile.path().display()),
        ];
        if profile.path().metadata().unwrap().uid() == 0 {
            // Chromium's sandbox refuses to start as root.
            arguments.push("--no-sandbox".into());
        }
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None);
        let mut browser = Self {
            session: format!("http://127.0.0.1:{port}"),
            agent: config.build().into(),
            _driver: Tethered::spawn(&mut command).unwrap(),
            _profile: profile,
        };
        wait_until(|| browser.try_call("/status", Value::Null), Result::is_ok).unwrap();
        let options = json!({
            "goog:chromeOptions": {"args": arguments},
            "goog:loggingPrefs": {"browser": "ALL"},
        });
        let started = browser.call(
            "/session",
            json!({"capabilities": {"alwaysMatch": options}}),
        );
        browser.session += &format!("/session/{}", text(&started["sessionId"]));
        browser
    }

    pub fn open(&self, url: &str) {
        self.call("/url", json!({"url": url}));
    }

    pub fn url(&self) -> String {
        text(&self.call("/url", Value::Null))
    }

    /// Clicks the link, button or label whose text starts like this.
    #[track_caller]
    pub fn click(&self, label: &str) {
        let path =
            format!("//main//*[self::a or self::button or self::label][starts-with(., '{label}')]");
        self.act(&path, "click", json!({}));
    }

    /// Types into the field that has this label.
    #[track_caller]
    pub fn fill(&self, label: &str, keys: &str) {
        let path = format!("//*[@id = //label[. = '{label}']/@for or @aria-label = '{label}']");
        self.act(&path, "value", json!({"text": keys}));
    }

    /// Waits until the page shows `wanted`, and returns all of its text.
    #[track_caller]
    pub fn wait_for(&self, wanted: &str) -> String {
        let read = || {
            self.try_run("return document.body.innerText")
                .map(|it| text(&it))
        };
        wait_until(read, |shown| {
            shown.as_ref().is_ok_and(|it| it.contains(wanted))
        })
        .unwrap()
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Value {
        self.try_run(script).unwrap()
    }

    /// What the browser has written to its console since the last call.
    pub fn console(&self) -> String {
        self.call("/se/log", json!({"type": "browser"})).to_string()
    }

    fn try_run(&self, script: &str) -> Result<Value, String> {
        self.try_call("/execute/sync", json!({"script": script, "args": []}))
    }

    /// Tries until it works, since the page may still be loading.
    #[track_caller]
    fn act(&self, xpath: &str, action: &str, body: Value) {
        let attempt = || {
            let found = self.try_call("/element", json!({"using": "xpath", "value": xpath}))?;
            self.try_call(
                &format!("/element/{}/{action}", text(&found[ELEMENT])),
                body.clone(),
            )
        };
        wait_until(attempt, Result::is_ok).unwrap();
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        self.try_call(path, body).unwrap()
    }

    /// A POST, or a GET where `body` is null.
    fn try_call(&self, path: &str, body: Value) -> Result<Value, String> {
        let url = format!("{}{path}", self.session);
        let answer = match body {
            Value::Null => self.agent.get(url).call(),
            body => self.agent.post(url).send(body.to_string()),
        };
        let mut answer = answer.map_err(|error| error.to_string())?;
        let json: Value = serde_json::from_reader(answer.body_mut().as_reader()).unwrap();
        match answer.status().is_success() {
            true => Ok(json["value"].clone()),
            false => Err(format!("{path}: {}", json["value"]["message"])),
        }
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // Lets the browser close its profile. It is killed with its driver either way.
        let _ = self.agent.delete(&self.session).call();
    }
}
