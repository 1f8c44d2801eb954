use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use serde_json::Value;
use tempfile::TempDir;
use xtask::{Launch, Server};

use crate::{Api, Dns};

pub const ADMIN_TOKEN: &str = "the-admin-token-of-the-redial-tests";
/// "the master key of Redial's tests" in base64.
pub const MASTER_KEY: &str = "dGhlIG1hc3RlciBrZXkgb2YgUmVkaWFsJ3MgdGVzdHM=";

/// The built worker on the real runtime, with a data folder and a resolver of its own.
/// It may reach 127.0.0.1 and no other private address. It is killed with its last `Arc`.
pub struct Redial {
    server: Mutex<Server>,
    running: AtomicBool,
    pub dns: Dns,
    folder: TempDir,
}

impl Redial {
    /// The server that tests share. It lives for as long as any of them holds it.
    pub fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<Redial>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let redial = shared.upgrade().unwrap_or_else(Self::multithreaded);
        *shared = Arc::downgrade(&redial);
        redial
    }

    /// A server with an isolate for each core, as under `serve`.
    pub fn multithreaded() -> Arc<Self> {
        Self::launch(|launch| launch.multithreaded = true)
    }

    /// A server for one test alone, with these settings changed.
    pub fn start(settings: &[(&str, &str)]) -> Arc<Self> {
        Self::launch(|launch| apply(launch, settings))
    }

    /// A server for one test alone, which may change anything about its start.
    pub fn launch(prepare: impl FnOnce(&mut Launch)) -> Arc<Self> {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let dns = Dns::default();
        let mut launch = Launch::new(folder.path().join("data"));
        launch.log = Some(folder.path().join("log"));
        launch
            .set("REDIAL_ADMIN_TOKEN", ADMIN_TOKEN)
            .set("REDIAL_MASTER_KEY", MASTER_KEY)
            .set("REDIAL_ALLOW_NETWORKS", "127.0.0.1/32")
            .set("REDIAL_DNS_URL", dns.url());
        prepare(&mut launch);
        Arc::new(Self {
            server: Mutex::new(launch.start().expect("Redial starts")),
            running: AtomicBool::new(true),
            dns,
            folder,
        })
    }

    fn server(&self) -> MutexGuard<'_, Server> {
        self.server.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn url(&self) -> String {
        self.server().url()
    }

    pub fn pid(&self) -> u32 {
        self.server().pid()
    }

    pub fn data_folder(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// All that the runtime has printed, over every restart.
    pub fn log(&self) -> String {
        self.server().log()
    }

    /// The logged attempts of one webhook, oldest first.
    pub fn logged_attempts(&self, webhook_id: &str) -> Vec<Value> {
        self.log()
            .lines()
            .filter(|line| line.contains(webhook_id))
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|line| line["log"] == "attempt")
            .collect()
    }

    pub fn is_running(&self) -> bool {
        self.running.load(Ordering::SeqCst)
    }

    /// `kill -9`.
    pub fn kill(&self) {
        self.running.store(false, Ordering::SeqCst);
        self.server().kill();
    }

    /// `kill -9` if it is running, then a start on the same data.
    pub fn restart(&self) {
        self.restart_with(&[]);
    }

    /// A restart with these settings changed. An empty value unsets one.
    pub fn restart_with(&self, settings: &[(&str, &str)]) {
        let mut server = self.server();
        apply(&mut server.launch, settings);
        server.restart().expect("Redial starts again");
        self.running.store(true, Ordering::SeqCst);
    }

    pub fn anonymous(self: &Arc<Self>) -> Api {
        Api::new(Arc::clone(self))
    }

    pub fn admin(self: &Arc<Self>) -> Api {
        self.anonymous().with_token(ADMIN_TOKEN)
    }

    pub fn admin_in(self: &Arc<Self>, workspace_id: &str) -> Api {
        self.admin().with_header("redial-workspace", workspace_id)
    }

    /// A caller of the CaseXchange view, with paths below `/api/public/v1`.
    pub fn view(self: &Arc<Self>, key: &str) -> Api {
        self.anonymous()
            .under("/api/public/v1")
            .with_header("x-api-key", key)
    }
}

fn apply(launch: &mut Launch, settings: &[(&str, &str)]) {
    for &(name, value) in settings {
        launch.set(name, value);
    }
    launch.settings.retain(|_, value| !value.is_empty());
}
