use std::net::TcpListener;
use std::process::Command;

use xtask::process::output;

use crate::support::{Inbox, KEY, Running, SETTINGS, TOKEN, publish, xtask};

#[test]
fn events_accepted_before_a_kill_arrive_after_the_restart_and_no_secret_is_stored() {
    let data = tempfile::tempdir().unwrap();
    let (mut serve, api) = Running::serving(xtask().envs(SETTINGS), data.path());
    let inbox = Inbox::subscribe(&api);
    let batch = serde_json::json!({ "events": vec![serde_json::json!({ "type": "invoice.paid", "data": {} }); 1000] });
    let events = api.post("/v1/events/batch", &batch).unwrap();
    serve.stop("KILL");

    let _restarted = Running::serving(xtask().envs(SETTINGS), data.path());
    assert_eq!(events.as_array().unwrap().len(), 1000);
    for event in events.as_array().unwrap() {
        inbox.wait_for(event["id"].as_str().unwrap());
    }
    let search = Command::new("grep")
        .args(["-rlF", "-e", TOKEN, "-e", KEY])
        .arg(data.path())
        .output()
        .unwrap();
    assert_eq!(search.status.code(), Some(1), "{search:?}");
}

#[test]
fn sigterm_stops_it_cleanly_and_ctrl_c_stops_it() {
    for signal in ["TERM", "INT"] {
        let data = tempfile::tempdir().unwrap();
        let (mut serve, api) = Running::serving(xtask().envs(SETTINGS), data.path());
        Inbox::subscribe(&api).wait_for(&publish(&api));
        let status = serve.stop(signal);
        assert!(status.success() || signal == "INT", "{status}");
        api.get("/health").unwrap_err();
    }
}

#[test]
fn without_secrets_it_starts_and_says_what_is_missing() {
    let data = tempfile::tempdir().unwrap();
    let (serve, api) = Running::serving(&mut xtask(), data.path());
    serve.wait_for("REDIAL_MASTER_KEY is not set");
    let refusal = api.get("/v1/webhooks").unwrap_err().to_string();
    assert!(
        refusal.contains("503") && refusal.contains("REDIAL_ADMIN_TOKEN"),
        "{refusal}"
    );
}

#[test]
fn a_data_folder_in_use_is_refused() {
    let data = tempfile::tempdir().unwrap();
    let _first = Running::serving(&mut xtask(), data.path());
    let error = output(
        xtask()
            .args(["serve", "--port=0", "--data"])
            .arg(data.path()),
    )
    .unwrap_err();
    assert!(
        error.to_string().contains("another Redial is using"),
        "{error}"
    );
}

#[test]
fn a_port_in_use_is_refused() {
    let (data, taken) = (
        tempfile::tempdir().unwrap(),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let port = taken.local_addr().unwrap().port().to_string();
    let error = output(
        xtask()
            .args(["serve", "--port", &port, "--data"])
            .arg(data.path()),
    )
    .unwrap_err();
    assert!(error.to_string().contains("choose another port"), "{error}");
}
