//! A client that a stock generator makes from the served file.

use redial_tests::*;

use crate::{beside, python_tool, run};

#[test]
fn a_generated_client_publishes_an_event_that_arrives() {
    let workspace = Workspace::standard(json!({}));
    let receiver = workspace.receiver(200);
    let (folder, url) = (tempfile::tempdir().unwrap(), workspace.redial.url());
    // The generator warns of any call or schema that it has to leave out.
    run(python_tool("openapi-python-client")
        .args([
            "generate",
            "--fail-on-warning",
            "--meta=none",
            "--output-path=redial_client",
        ])
        .arg(format!("--url={url}/openapi.json"))
        .current_dir(&folder));

    let event = run(python_tool("python")
        .arg(beside("publish.py"))
        .args([&url, ADMIN_TOKEN, &workspace.id, &receiver.url()])
        .env("PYTHONPATH", folder.path()));

    assert_fields(
        &receiver.wait_for(1)[0].json(),
        json!({"id": event.trim(), "type": "invoice.paid", "data": {"total": 42}}),
    );
}
