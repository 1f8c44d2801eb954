//! `cargo xtask dev`: a Redial that works with no setting, and shows how to use it.

mod receiver;
mod tour;

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use signal_hook::consts::{SIGINT, SIGTERM};
use xtask::process::say;
use xtask::{Launch, Runtime, Server, build, secrets};

use tour::Tour;

const LOOPBACK: &str = "127.0.0.0/8,::1/128";
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn run(mut launch: Launch, demo: bool) -> Result<()> {
    let log_path = launch.data.join("server.log");
    launch.runtime = Runtime::Wrangler;
    launch.log = Some(log_path.clone());
    launch
        .settings
        .entry("REDIAL_ALLOW_NETWORKS".into())
        .or_insert(LOOPBACK.into());
    add_kept_secrets(&mut launch)?;

    build::worker()?;
    say(format!(
        "Starting wrangler dev, with data in {}",
        launch.data.display()
    ));
    let mut server = launch.start()?;
    let tour = Tour::prepare(&server);
    if demo {
        let tour = tour?;
        tour.demo()?;
        tour.print_first_steps();
    } else {
        match tour {
            Ok(tour) => tour.print_first_steps(),
            Err(error) => say(format!(
                "Redial is running at {}, but {error:#}",
                server.url()
            )),
        }
    }

    // Until here the server's output would only have been in the way.
    let mut log = File::open(log_path)?;
    log.seek(SeekFrom::End(0))?;
    follow_until_stopped(&mut server, &mut log)
}

/// Fills in each secret that is not set, from the data folder. One that is not there yet is made.
fn add_kept_secrets(launch: &mut Launch) -> Result<()> {
    let path = launch.data.join("secrets.env");
    let kept = if path.exists() {
        fs::read_to_string(&path)?
    } else {
        String::new()
    };
    for (name, new_value) in secrets::new_pair() {
        if launch.settings.contains_key(name) {
            continue;
        }
        let value = kept
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        if value.is_none() {
            secrets::save(&path, name, &new_value)?;
        }
        launch.set(name, value.unwrap_or(&new_value));
    }
    Ok(())
}

fn follow_until_stopped(server: &mut Server, log: &mut File) -> Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    println!("Ctrl-C stops Redial. Its log follows.\n");
    while !stop.load(Ordering::Relaxed) {
        let ended = server.exit_status()?;
        io::copy(log, &mut io::stdout())?;
        if let Some(status) = ended {
            bail!("wrangler stopped ({status})");
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}
