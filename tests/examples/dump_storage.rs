//! Writes a small dump of every kind of object into a new folder. See `fixtures/storage/README.md`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use redial_tests::*;
use rusqlite::Connection;

fn main() {
    let folder = std::env::args_os().nth(1).expect("name the new folder");
    let folder = PathBuf::from(folder);
    std::fs::create_dir(&folder).expect("a new folder: old dumps are never replaced");

    let redial = Redial::start(&[]);
    let (_workspaces, contents): (Vec<_>, Vec<_>) = ["standard", "shortcut", "casexchange"]
        .into_iter()
        .map(|profile| fill(&redial, profile))
        .unzip();
    redial.kill();

    let contents = serde_json::to_string_pretty(&contents).unwrap();
    std::fs::write(folder.join("contents.json"), contents + "\n").unwrap();
    let objects = redial.data_folder().join("objects");
    for database in files_below(&objects) {
        let file = database
            .strip_prefix(&objects)
            .unwrap()
            .with_extension("sql");
        // The Queue's messages are only hints, and its storage is the runtime's own.
        if database.extension().is_some_and(|it| it == "sqlite")
            && file.to_string_lossy().contains("Object/")
        {
            let file = folder.join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, dump(&database).expect("a readable database")).unwrap();
        }
    }
}

/// Makes a workspace with finished and waiting deliveries, and says what a reader should find in it.
fn fill(redial: &Arc<Redial>, profile: &str) -> (Workspace, Value) {
    // Nothing expires, however old the dump is.
    let policy = json!({
        "retrySeconds": [], "heldSeconds": null, "expirySeconds": null, "heldPerMinute": null,
        "retention": {"recordSeconds": null, "succeededPayloadSeconds": null, "exhaustedPayloadSeconds": null},
    });
    let workspace = Workspace::on(
        redial,
        json!({"id": profile, "profile": profile, "policy": policy}),
    );
    let token = workspace
        .post("/v1/tokens", json!({"scopes": ["webhooks:read"]}))
        .expect(201);
    let webhook = workspace.webhook([200, 500]);
    let finished =
        ["succeeded", "exhausted"].map(|status| webhook.wait_for(&workspace.publish(), status));

    workspace.set_policy(json!({"retrySeconds": [3600, 3600, 3600]}));
    let mut waiting = vec![workspace.publish()];
    webhook.wait_for(&waiting[0], "failed");
    // Whoever opens the dump finds no such name, so nothing goes to a port of this run.
    let host = redial.dns.add(Resolution::Addresses(&["127.0.0.1"], 0));
    webhook.update(json!({"url": format!("https://{host}:{}/in", webhook.receiver.port())}));

    if profile != "standard" {
        workspace.update(json!({"suspended": true}));
        waiting
            .push(workspace.publish_event(
                json!({"type": "invoice.paid", "body": r#"{"data":{"total":42}}"#}),
            ));
    }
    if profile == "shortcut" {
        workspace.record_source(503);
        waiting
            .push(workspace.publish_event(json!({"type": "invoice.paid", "record": "invoices/7"})));
    }
    wait_until(
        || webhook.deliveries().len(),
        |count| *count == finished.len() + waiting.len(),
    );

    let contents = json!({
        "workspace": workspace.id, "token": token["token"], "finished": finished, "waiting": waiting,
        "webhook": {"id": webhook.id, "secret": webhook.secret},
    });
    (workspace, contents)
}

/// The statements that make the database again.
fn dump(database: &Path) -> rusqlite::Result<String> {
    let connection = Connection::open(database)?;
    let texts = |query: &str| -> rusqlite::Result<Vec<String>> {
        connection
            .prepare(query)?
            .query_map([], |row| row.get(0))?
            .collect()
    };
    let schema = "FROM sqlite_schema WHERE name NOT LIKE 'sqlite_%'";
    let mut sql = texts(&format!("SELECT sql || ';\n' {schema}"))?.concat();
    for table in texts(&format!("SELECT name {schema} AND type = 'table'"))? {
        let columns = texts(&format!(
            "SELECT 'quote(\"' || name || '\")' FROM pragma_table_info('{table}')"
        ))?;
        for values in texts(&format!(
            "SELECT {} FROM {table}",
            columns.join(" || ', ' || ")
        ))? {
            writeln!(sql, "INSERT INTO {table} VALUES ({values});").unwrap();
        }
    }
    Ok(sql)
}
