//! Schemathesis, in each profile. `FUZZ_EXAMPLES` and `FUZZ_SEED` make a longer or another run.
//!
//! Nothing leaves this machine: `hooks.py` points every URL at a receiver of the test, and the
//! resolver knows no name.

use std::fs;

use redial_tests::*;

use crate::{Operation, beside, file, operations, python_tool, run};

const PUBLIC: &str = "/api/public/";
const ONLY_STANDARD: [&str; 4] = [
    "listEvents",
    "getEvent",
    "recoverDeliveries",
    "replayEvents",
];

#[test]
fn schemathesis_finds_nothing_in_standard() {
    fuzz("standard", |it| !it.path.starts_with(PUBLIC), &[]);
}

#[test]
fn schemathesis_finds_nothing_in_shortcut() {
    fuzz("shortcut", depends_on_profile, &ONLY_STANDARD);
}

#[test]
fn schemathesis_finds_nothing_in_casexchange() {
    let refused = [&ONLY_STANDARD[..], &["retryDelivery"]].concat();
    fuzz("casexchange", depends_on_profile, &refused);
}

#[test]
fn schemathesis_finds_nothing_in_the_casexchange_view() {
    fuzz("casexchange", |it| it.path.starts_with(PUBLIC), &[]);
}

fn depends_on_profile(operation: &Operation) -> bool {
    let roots = [
        "/v1/events",
        "/v1/webhooks",
        "/v1/tokens",
        "/v1/workspaces/",
    ];
    roots.iter().any(|root| operation.path.starts_with(root))
}

/// Every chosen operation must also succeed at least once, unless the profile has it `refused`.
fn fuzz(profile: &str, is_chosen: fn(&Operation) -> bool, refused: &[&str]) {
    let redial = Redial::start(&[]);
    let new_workspace = || {
        Workspace::on(
            &redial,
            json!({"profile": profile, "policy": {"retrySeconds": []}}),
        )
    };
    let chosen: Vec<_> = operations().into_iter().filter(is_chosen).collect();
    // With a workspace of its own, no operation deletes another's things or spends its rate limit.
    let workspaces: Vec<_> = chosen.iter().map(|_| new_workspace()).collect();
    let (shared, receiver) = (new_workspace(), Receiver::new(200));
    let mut scenes = json!({"sequences": scene(&shared, &chosen[0])});
    for (operation, workspace) in chosen.iter().zip(&workspaces) {
        scenes[&operation.id] = scene(workspace, operation);
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("scenes.json"), scenes.to_string()).unwrap();

    let setting = |name, default: &str| std::env::var(name).unwrap_or(default.into());
    let mut command = python_tool("schemathesis");
    command
        .arg("--config-file")
        .arg(beside("schemathesis.toml"))
        .arg("run")
        .arg(file())
        .args(["--url", &redial.url(), "--seed", &setting("FUZZ_SEED", "1")])
        .args(["--max-examples", &setting("FUZZ_EXAMPLES", "5")])
        .args(
            chosen
                .iter()
                .flat_map(|it| ["--include-operation-id", &it.id]),
        )
        .env("SCHEMATHESIS_HOOKS", beside("hooks.py"))
        .env("RECEIVER_URL", receiver.url())
        .current_dir(&folder);
    println!("{}", run(&mut command));

    let statuses = fs::read_to_string(folder.path().join("statuses")).unwrap();
    for Operation { id, .. } in &chosen {
        let succeeded = statuses
            .lines()
            .any(|line| line.starts_with(&format!("{id} 2")));
        assert!(
            succeeded || refused.contains(&id.as_str()),
            "{id} never got a 2xx"
        );
    }
}

/// Gives a workspace some history, and returns the credentials and ids that reach it.
fn scene(workspace: &Workspace, operation: &Operation) -> Value {
    let refusal = if operation.id == "listNotifications" {
        410
    } else {
        500
    };
    let webhook = workspace.webhook([refusal, 200]);
    let event = workspace.publish();
    let is_public = operation.path.starts_with(PUBLIC);
    let grant = if is_public {
        json!({"tier": "full"})
    } else {
        json!({"scopes": ["webhooks:read"]})
    };
    let token = workspace.post("/v1/tokens", grant).expect(201);
    let mut ids = json!({
        "workspaceId": workspace.id,
        "tokenId": token["id"],
        "webhookId": webhook.id,
        "subscriptionId": webhook.id,
        "eventId": event,
        "deliveryId": webhook.wait_for(&event, "exhausted")["id"],
    });
    if operation.path.contains("/echo/") {
        let view = workspace.redial.view(&text(&token["token"]));
        let echo = view.post(
            &format!("/webhooks/{}/echo/enable", webhook.id),
            Value::Null,
        );
        ids["echoToken"] = echo.expect(200)["echoToken"].clone();
        webhook.wait_for(&workspace.publish(), "succeeded");
    }
    let credentials = if is_public {
        json!({"X-API-Key": token["token"]})
    } else {
        json!({"Authorization": format!("Bearer {ADMIN_TOKEN}")})
    };
    json!({"credentials": credentials, "ids": ids})
}
