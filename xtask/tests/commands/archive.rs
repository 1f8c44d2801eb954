use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use xtask::process::{output, run};

use crate::support::{Inbox, Running, SETTINGS, publish, xtask};

fn tar(folder: &Path, arguments: &[&str]) {
    run(Command::new("tar").current_dir(folder).args(arguments)).unwrap();
}

#[test]
fn the_archive_delivers_with_no_tools_and_a_backup_restores_waiting_deliveries() {
    let machine = tempfile::tempdir().unwrap();
    let machine = machine.path();
    let archive = output(xtask().args(["package", "--out"]).arg(machine)).unwrap();
    tar(machine, &["-xzf", archive.trim()]);
    let redial = || {
        // With no PATH, neither Node nor cargo can be found.
        let mut command = Command::new(machine.join("redial/redial"));
        command
            .current_dir(machine)
            .env_clear()
            .env("PATH", "")
            .envs(SETTINGS);
        command
    };
    assert_eq!(output(redial().arg("secrets")).unwrap().lines().count(), 2);

    let data = machine.join("data");
    let (mut server, api) = Running::serving(&mut redial(), &data);
    let inbox = Inbox::subscribe(&api);
    let delivered = publish(&api);
    inbox.wait_for(&delivered);
    api.patch(&inbox.webhook, &json!({ "status": "paused" }))
        .unwrap();
    let held = publish(&api);
    assert!(server.stop("TERM").success());

    tar(machine, &["-czf", "backup.tar.gz", "-C", "data", "."]);
    fs::remove_dir_all(data).unwrap();
    let restored = machine.join("restored here");
    fs::create_dir(&restored).unwrap();
    tar(&restored, &["-xzf", "../backup.tar.gz"]);

    let (_server, api) = Running::serving(&mut redial(), &restored);
    assert!(
        api.get(&format!("{}/deliveries", inbox.webhook))
            .unwrap()
            .to_string()
            .contains(&delivered)
    );
    assert!(!inbox.has(&held));
    api.patch(&inbox.webhook, &json!({ "status": "active" }))
        .unwrap();
    inbox.wait_for(&held);
}
