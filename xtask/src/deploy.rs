//! `cargo xtask deploy`: everything between a fresh clone and a working Redial on Cloudflare.

use std::fs;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;
use xtask::process::{self, output, say};
use xtask::{Manifest, root, secrets, tools};

type Wrangler<'a> = &'a dyn Fn() -> Result<Command>;

pub fn run(url: Option<String>) -> Result<()> {
    deploy(
        &tools::wrangler,
        &root().join(".redial/cloudflare-secrets.env"),
        url,
    )
}

fn deploy(wrangler: Wrangler, secrets_file: &Path, url: Option<String>) -> Result<()> {
    create_queue(wrangler)?;
    // Secrets come second, because those of a worker that does not exist yet cannot be listed, and a
    // failed listing must never pass for an empty one. Without them, Redial refuses every call.
    let deployed_at = upload(wrangler)?;
    create_secrets(wrangler, secrets_file)?;
    let url = url
        .or(deployed_at)
        .context("deployed, but not on workers.dev: pass --url to check /health")?;
    check_health(url.trim_end_matches('/'))
}

fn create_queue(wrangler: Wrangler) -> Result<()> {
    let manifest = Manifest::load()?;
    let queue = manifest.queue();
    say(format!("Looking for the Queue {queue}"));
    if !wrangler()?
        .args(["queues", "info", queue])
        .status()?
        .success()
    {
        say("Creating it");
        process::run(wrangler()?.args(["queues", "create", queue]))?;
    }
    Ok(())
}

/// Returns the worker's address, if wrangler reports one.
fn upload(wrangler: Wrangler) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Entry {
        targets: Vec<String>,
    }
    say("Deploying");
    let report = tempfile::NamedTempFile::new()?;
    process::run(
        wrangler()?
            .arg("deploy")
            .env("WRANGLER_OUTPUT_FILE_PATH", report.path()),
    )?;
    let report = fs::read_to_string(report.path())?;
    let entries = report
        .lines()
        .filter_map(|line| serde_json::from_str::<Entry>(line).ok());
    Ok(entries
        .flat_map(|entry| entry.targets)
        .find(|target| target.contains("://")))
}

fn create_secrets(wrangler: Wrangler, secrets_file: &Path) -> Result<()> {
    #[derive(Deserialize)]
    struct Secret {
        name: String,
    }
    let listing = output(wrangler()?.args(["secret", "list", "--format=json"]))?;
    let existing: Vec<Secret> = serde_json::from_str(&listing).with_context(|| {
        format!("no secret was set, since wrangler's list of them is unreadable:\n{listing}")
    })?;
    for (name, value) in secrets::new_pair() {
        if existing.iter().any(|secret| secret.name == name) {
            say(format!("{name} is set already, and stays as it is"));
            continue;
        }
        // Saved first: Cloudflare never shows a secret again.
        secrets::save(secrets_file, name, &value)?;
        let mut input = tempfile::tempfile()?;
        input.write_all(value.as_bytes())?;
        input.rewind()?;
        process::run(wrangler()?.args(["secret", "put", name]).stdin(input))?;
        say(format!(
            "Made {name}. Move it from {} to your password manager",
            secrets_file.display()
        ));
    }
    Ok(())
}

fn check_health(url: &str) -> Result<()> {
    say(format!("Checking {url}/health"));
    // A new workers.dev name can take a minute to answer.
    output(
        Command::new("curl")
            .args(["--fail", "--silent", "--show-error", "--max-time", "10"])
            .args(["--retry", "6", "--retry-all-errors", "--url"])
            .arg(format!("{url}/health")),
    )?;
    say(format!("Redial is up at {url}"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::sync::mpsc;

    use super::*;

    /// Plays an account whose state is the files of its working folder.
    const FAKE_WRANGLER: &str = r#"
        case "$1 $2" in
            "queues info") test -e "queue-$3" ;;
            "queues create") mkdir "queue-$3" ;;
            "deploy ") test -e queue-redial-retries && touch deployed && cat report > "$WRANGLER_OUTPUT_FILE_PATH" ;;
            "secret list") test -e deployed && cat listing ;;
            "secret put") cat > "$3" ;;
            *) exit 2 ;;
        esac"#;

    struct Account {
        folder: tempfile::TempDir,
        requests: mpsc::Receiver<String>,
    }

    impl Account {
        /// With no `listing`, listing the secrets fails.
        fn new(listing: Option<&str>) -> Self {
            let worker = tiny_http::Server::http("127.0.0.1:0").unwrap();
            let folder = tempfile::tempdir().unwrap();
            let deployed = serde_json::json!({ "type": "deploy", "targets": [format!("http://{}", worker.server_addr())] });
            fs::write(
                folder.path().join("report"),
                format!("{{\"type\":\"wrangler-session\"}}\n{deployed}\n"),
            )
            .unwrap();
            if let Some(listing) = listing {
                fs::write(folder.path().join("listing"), listing).unwrap();
            }
            let (seen, requests) = mpsc::channel();
            std::thread::spawn(move || {
                for request in worker.incoming_requests() {
                    seen.send(request.url().to_owned()).unwrap();
                    request.respond(tiny_http::Response::empty(200)).unwrap();
                }
            });
            Self { folder, requests }
        }

        fn deploy(&self) -> Result<()> {
            let wrangler = || {
                let mut command = Command::new("sh");
                command
                    .args(["-c", FAKE_WRANGLER, "wrangler"])
                    .current_dir(&self.folder);
                Ok(command)
            };
            deploy(&wrangler, &self.folder.path().join("saved.env"), None)
        }

        fn file(&self, name: &str) -> Option<String> {
            fs::read_to_string(self.folder.path().join(name)).ok()
        }
    }

    #[test]
    fn a_first_deploy_makes_the_queue_and_both_secrets_and_checks_health() {
        let account = Account::new(Some("[]"));
        account.deploy().unwrap();
        let (token, key) = (
            account.file(secrets::ADMIN_TOKEN).unwrap(),
            account.file(secrets::MASTER_KEY).unwrap(),
        );
        assert_eq!((token.len(), key.len()), (49, 44));
        assert_eq!(
            account.file("saved.env").unwrap(),
            format!("REDIAL_ADMIN_TOKEN={token}\nREDIAL_MASTER_KEY={key}\n")
        );
        let mode = fs::metadata(account.folder.path().join("saved.env"))
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o600);
        assert_eq!(account.requests.try_recv().unwrap(), "/health");
    }

    #[test]
    fn what_exists_is_left_alone() {
        let account = Account::new(Some(
            r#"[{"name":"REDIAL_MASTER_KEY","type":"secret_text"}]"#,
        ));
        fs::create_dir(account.folder.path().join("queue-redial-retries")).unwrap();
        account.deploy().unwrap();
        assert_eq!(account.file(secrets::MASTER_KEY), None);
        assert!(account.file(secrets::ADMIN_TOKEN).is_some());
    }

    #[test]
    fn no_secret_is_set_when_the_existing_ones_are_unknown() {
        for listing in [None, Some("Please log in")] {
            let account = Account::new(listing);
            account.deploy().unwrap_err();
            assert!(account.file("deployed").is_some());
            assert_eq!(
                (
                    account.file(secrets::ADMIN_TOKEN),
                    account.file(secrets::MASTER_KEY)
                ),
                (None, None)
            );
        }
    }
}
