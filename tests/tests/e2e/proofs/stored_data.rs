//! Today's worker opens the storage of every earlier format. See `fixtures/storage/README.md`.

use std::path::Path;

use redial_tests::*;

use crate::checks::*;

fn restore(dump: &Path, objects: &Path) {
    for file in files_below(dump)
        .into_iter()
        .filter(|file| file.extension().is_some_and(|it| it == "sql"))
    {
        let database = objects
            .join(file.strip_prefix(dump).unwrap())
            .with_extension("sqlite");
        std::fs::create_dir_all(database.parent().unwrap()).unwrap();
        let sql = std::fs::read_to_string(file).unwrap();
        let connection = rusqlite::Connection::open(database).unwrap();
        connection
            .execute_batch(&format!("BEGIN; {sql} COMMIT;"))
            .unwrap();
    }
}

fn finish_waiting_deliveries(redial: &std::sync::Arc<Redial>, contents: &Value) {
    let id = text(&contents["workspace"]);
    let workspace = redial.admin_in(&id);
    let update = |fields| {
        workspace
            .patch(&format!("/v1/workspaces/{id}"), fields)
            .expect(200)
    };
    let webhook = Webhook::new(&workspace, contents["webhook"].clone(), Receiver::new(200));
    let source = Receiver::new(Reply::json(json!({"total": 42})));

    let customer = redial.anonymous().with_token(&text(&contents["token"]));
    let profile = text(&update(json!({"suspended": true}))["profile"]);
    webhook.update(json!({"url": webhook.receiver.url()}));
    if profile == "shortcut" {
        update(json!({"recordSource": {"url": source.url()}}));
    }
    let waiting = contents["waiting"].as_array().unwrap();
    webhook.wait_for_count(waiting.len(), "held");
    // The end of a suspension makes every delivery due, whatever the date.
    update(json!({"suspended": false}));

    for event in waiting {
        webhook.wait_for(&text(event), "succeeded");
    }
    workspace
        .post(
            "/v1/events",
            json!({"type": "invoice.paid", "data": {"total": 42}}),
        )
        .expect(202);
    webhook.receiver.settles_at(waiting.len() + 1);
    for request in webhook.receiver.requests() {
        assert_eq!(request.json()["data"], json!({"total": 42}));
        match profile.as_str() {
            "standard" => assert!(stock_library_accepts(&request, &webhook.secret)),
            _ => drop(assert_signed(
                &request,
                signature_header(&profile),
                &webhook.secret,
            )),
        }
    }
    let history = customer.list(&format!("{}/deliveries", webhook.path()));
    for finished in contents["finished"].as_array().unwrap() {
        assert_fields(
            history
                .iter()
                .find(|delivery| delivery["id"] == finished["id"])
                .unwrap(),
            finished.clone(),
        );
    }
}

fn signature_header(profile: &str) -> &'static str {
    if profile == "shortcut" {
        "shortcut-signature"
    } else {
        "x-casexchange-signature"
    }
}

#[test]
fn every_committed_dump_opens_and_its_waiting_deliveries_finish() {
    let mut dumps = files_below(&xtask::root().join("fixtures/storage"));
    dumps.retain(|file| file.ends_with("contents.json"));
    assert!(!dumps.is_empty());

    for contents in dumps {
        let redial = Redial::launch(|launch| {
            restore(contents.parent().unwrap(), &launch.data.join("objects"))
        });
        let workspaces: Vec<Value> =
            serde_json::from_slice(&std::fs::read(contents).unwrap()).unwrap();
        at_once(workspaces.len(), |n| {
            finish_waiting_deliveries(&redial, &workspaces[n])
        });
    }
}
