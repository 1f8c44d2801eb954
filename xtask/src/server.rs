//! Starting, killing and restarting the built worker.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use socket2::{Domain, Socket, Type};

use crate::api::Api;
use crate::process::Tethered;
use crate::{build, tools, workerd, wrangler};

const START_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a server that was just stopped may take to let go of its port and its data folder.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The worker's own default is Cloudflare's limit of 6, which a local runtime does not have.
const LOCAL_CONNECTION_LIMIT: &str = "256";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Runtime {
    /// Plain `workerd`, as for self-hosting.
    #[default]
    Workerd,
    /// `wrangler dev`, which simulates e-mail and keeps the Queue in memory.
    Wrangler,
}

/// How to start a server.
#[derive(Clone, Debug)]
pub struct Launch {
    pub data: PathBuf,
    pub host: IpAddr,
    /// 0 takes a free one.
    pub port: u16,
    /// The worker sees these and nothing else of the environment.
    pub settings: BTreeMap<String, String>,
    /// The file that the server's output is appended to. Without one, it shares this process's.
    pub log: Option<PathBuf>,
    pub runtime: Runtime,
    /// On plain `workerd`: an isolate for each core. `/v1/usage` then counts only a part of the work.
    pub multithreaded: bool,
    /// The Queue accepts every message and delivers none.
    pub lose_queue_messages: bool,
}

impl Launch {
    pub fn new(data: impl Into<PathBuf>) -> Self {
        Self {
            data: data.into(),
            host: Ipv4Addr::LOCALHOST.into(),
            port: 0,
            settings: BTreeMap::new(),
            log: None,
            runtime: Runtime::default(),
            multithreaded: false,
            lose_queue_messages: false,
        }
    }

    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.settings.insert(name.into(), value.into());
        self
    }

    /// Builds the worker if need be, and returns once it answers.
    pub fn start(&self) -> Result<Server> {
        let mut server = Server {
            launch: self.clone(),
            process: None,
            pid: 0,
        };
        server.restart()?;
        Ok(server)
    }

    pub(crate) fn address(&self) -> SocketAddr {
        SocketAddr::new(self.host, self.port)
    }

    pub(crate) fn settings_with_defaults(&self) -> BTreeMap<String, String> {
        let mut settings = self.settings.clone();
        settings
            .entry("REDIAL_CONNECTION_LIMIT".into())
            .or_insert(LOCAL_CONNECTION_LIMIT.into());
        settings
    }

    /// Claims the port and the data folder for the command that `runtime` makes.
    pub(crate) fn prepare(
        &mut self,
        runtime: impl FnOnce(&Self) -> Result<Command>,
    ) -> Result<Command> {
        if self.port == 0 {
            self.port = free_port();
        }
        let (data, address) = (self.data.display(), self.address());
        let private_folder = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.data);
        private_folder.with_context(|| format!("cannot create the data folder {data}"))?;
        let lock = File::create(self.data.join("lock"))
            .with_context(|| format!("cannot write in {data}"))?;
        patiently(|| lock.try_lock()).ok().with_context(|| {
            format!("another Redial is using {data}: choose another folder with --data")
        })?;
        patiently(|| can_listen_on(address)).with_context(|| {
            format!("cannot listen on {address}: choose another port with --port")
        })?;

        // Each active workspace and webhook keeps three files open, and the usual soft limit is 1,024.
        rlimit::increase_nofile_limit(u64::MAX)?;

        let mut command = runtime(self)?;
        // As the server's standard input, the lock lasts exactly as long as the server does.
        command.stdin(lock).envs(self.settings_with_defaults());
        if let Some(path) = &self.log {
            let log = File::options().create(true).append(true).open(path);
            let log = log.with_context(|| format!("cannot write {}", path.display()))?;
            command.stdout(log.try_clone()?).stderr(log);
        }
        Ok(command)
    }
}

/// Binds without listening, so the port stays free even if a child that is just starting inherits the socket.
fn can_listen_on(address: SocketAddr) -> std::io::Result<()> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())
}

fn patiently<T, E>(mut attempt: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    let deadline = Instant::now() + RELEASE_TIMEOUT;
    loop {
        match attempt() {
            Err(_) if Instant::now() < deadline => sleep(POLL_INTERVAL),
            outcome => return outcome,
        }
    }
}

/// A running worker. It is killed when this is dropped, or when this process dies.
pub struct Server {
    /// Changes take effect at the next [`Server::restart`].
    pub launch: Launch,
    process: Option<Tethered>,
    pid: u32,
}

impl Server {
    pub fn url(&self) -> String {
        format!("http://{}", self.launch.address())
    }

    pub fn port(&self) -> u16 {
        self.launch.port
    }

    /// Of `workerd` itself, or of wrangler. It changes at each restart.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// All that the server has printed, in this run and earlier ones, if it has a log file.
    pub fn log(&self) -> String {
        let bytes = self
            .launch
            .log
            .as_ref()
            .and_then(|path| fs::read(path).ok());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }

    /// `kill -9`, and waits until the process is gone.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Kills the server if it is running, and starts it on the same port and data.
    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        let worker = build::worker()?;
        let mut process =
            Tethered::spawn(&mut self.launch.prepare(|launch| match launch.runtime {
                Runtime::Workerd => workerd::command(launch, &tools::workerd()?, &worker),
                Runtime::Wrangler => wrangler::command(launch, &worker),
            })?)?;
        let deadline = Instant::now() + START_TIMEOUT;
        let api = Api::new(self.url(), "");
        while api.get("/health").is_err() {
            if let Some(status) = process.exit_status()? {
                bail!(
                    "the server stopped while starting ({status})\n{}",
                    self.log()
                );
            }
            ensure!(
                Instant::now() < deadline,
                "the server never answered /health\n{}",
                self.log()
            );
            sleep(POLL_INTERVAL);
        }
        self.pid = process.id();
        self.process = Some(process);
        Ok(())
    }

    /// How the server ended, if it has stopped by itself.
    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        self.process
            .as_mut()
            .context("the server was killed")?
            .exit_status()
    }
}

/// A loopback port that nothing listens on. It lies below the range that the kernel hands out, so
/// no outgoing connection takes it while its server starts or restarts.
pub fn free_port() -> u16 {
    const FIRST: u32 = 10_000;
    const COUNT: u32 = 22_000;
    static NEXT: LazyLock<AtomicU32> =
        LazyLock::new(|| AtomicU32::new(getrandom::u32().expect("the system has entropy")));
    (0..COUNT)
        .map(|_| (FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT) as u16)
        .find(|&port| can_listen_on((Ipv4Addr::LOCALHOST, port).into()).is_ok())
        .expect("a loopback port is free")
}
