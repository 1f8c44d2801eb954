//! Serving in the foreground, for `cargo xtask serve` and the self-hosted launcher alike.

use std::env;
use std::net::IpAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::process::say;
use crate::{Launch, secrets, workerd};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    place: Place,
    /// Use every core, with an isolate for each.
    #[arg(long, env = "REDIAL_MULTITHREADED", default_value_t = true, action = clap::ArgAction::Set)]
    multithreaded: bool,
}

impl Options {
    pub fn launch(self, default_data: PathBuf) -> Launch {
        Launch {
            multithreaded: self.multithreaded,
            ..self.place.launch(default_data)
        }
    }
}

/// Where a server listens and stores.
#[derive(clap::Args)]
pub struct Place {
    /// The address to listen on. 0.0.0.0 is every interface.
    #[arg(long, env = "REDIAL_HOST", default_value = "127.0.0.1")]
    host: IpAddr,
    /// The port to listen on. 0 takes a free one.
    #[arg(long, env = "REDIAL_PORT", default_value_t = 8787)]
    port: u16,
    /// The folder that holds everything stored.
    #[arg(long, env = "REDIAL_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
}

impl Place {
    /// A launch with every `REDIAL_*` setting of the environment. An empty one counts as set.
    pub fn launch(self, default_data: PathBuf) -> Launch {
        let variables = env::vars_os().filter_map(|(name, value)| {
            Some((
                name.into_string().ok()?,
                value.to_string_lossy().into_owned(),
            ))
        });
        Launch {
            host: self.host,
            port: self.port,
            settings: variables
                .filter(|(name, _)| name.starts_with("REDIAL_"))
                .collect(),
            ..Launch::new(self.data.unwrap_or(default_data))
        }
    }
}

/// Replaces this process with `workerd`, so that signals and supervisors reach the server itself.
pub fn serve(mut launch: Launch, workerd: &Path, worker: &Path) -> Result<()> {
    let mut command = launch.prepare(|launch| workerd::command(launch, workerd, worker))?;
    for name in [secrets::ADMIN_TOKEN, secrets::MASTER_KEY] {
        if launch.settings.get(name).is_none_or(String::is_empty) {
            say(format!(
                "{name} is not set, so calls will get a 503. The `secrets` command makes one."
            ));
        }
    }
    say(format!(
        "Serving on http://{}, with data in {}",
        launch.address(),
        launch.data.display()
    ));
    Err(command.exec()).with_context(|| format!("cannot run {}", workerd.display()))
}

/// Prints new secrets as the lines of an environment file.
pub fn print_secrets() {
    for (name, value) in secrets::new_pair() {
        println!("{name}={value}");
    }
}
