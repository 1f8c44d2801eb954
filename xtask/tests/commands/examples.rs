use std::fs;
use std::process::Command;

use serde_json::json;
use xtask::api::Api;
use xtask::process::output;
use xtask::{free_port, root, tools};

use crate::support::{Running, SETTINGS, xtask};

#[test]
fn the_publisher_reaches_the_receiver_which_verifies_and_deduplicates() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for file in [
        "package.json",
        "package-lock.json",
        "publisher.mjs",
        "receiver.mjs",
    ] {
        fs::copy(root().join("examples").join(file), folder.join(file)).unwrap();
    }
    tools::npm_ci(folder).unwrap();
    let node = |script| {
        let mut command = Command::new("node");
        command.current_dir(folder).arg(script);
        command
    };

    let (_redial, api) = Running::serving(xtask().envs(SETTINGS), &folder.join("data"));
    let port = free_port().to_string();
    let url = format!("http://127.0.0.1:{port}");
    let secret = format!("whsec_{}", xtask::secrets::new_master_key());
    let receiver = Running::start(
        node("receiver.mjs")
            .env("PORT", &port)
            .env("WEBHOOK_SECRET", &secret),
    );
    receiver.wait_for("listening");
    // Two webhooks for one receiver deliver each event twice.
    for _ in 0..2 {
        api.post("/v1/webhooks", &json!({ "url": url, "secret": secret }))
            .unwrap();
    }

    let token = api
        .post("/v1/tokens", &json!({ "scopes": ["events:publish"] }))
        .unwrap();
    let publish = |data| {
        let settings = [
            ("REDIAL_URL", api.url()),
            ("REDIAL_TOKEN", token["token"].as_str().unwrap()),
        ];
        output(
            node("publisher.mjs")
                .args(["invoice.paid", data, "paid-42"])
                .envs(settings),
        )
    };
    assert_eq!(publish(r#"{"cents":1999}"#).unwrap(), "published paid-42\n");
    receiver.wait_for("handled paid-42");
    receiver.wait_for("skipped paid-42");
    assert!(
        fs::read_to_string(folder.join("inbox/paid-42.event"))
            .unwrap()
            .contains(r#""data":{"cents":1999}"#)
    );

    let conflict = publish(r#"{"cents":1}"#).unwrap_err().to_string();
    assert!(
        conflict.contains("409") && conflict.contains("event_id_conflict"),
        "{conflict}"
    );
    let unsigned = Api::new(url, "")
        .post("/", &json!({}))
        .unwrap_err()
        .to_string();
    assert!(unsigned.contains("401"), "{unsigned}");
}
