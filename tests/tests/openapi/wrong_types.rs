//! A value of another type than the file gives is refused in JSON's words.

use redial_tests::*;

#[test]
fn the_message_names_the_field_and_the_type_that_it_takes() {
    let workspace = Workspace::standard(json!({}));
    for (fields, field, wanted) in [
        (
            json!({"policy": {"maxWebhooks": 1.5}}),
            "policy.maxWebhooks",
            "a positive whole number",
        ),
        (
            json!({"policy": {"jitter": "0.1"}}),
            "policy.jitter",
            "a number",
        ),
        (
            json!({"adminEmails": "ops@example.com"}),
            "adminEmails",
            "a list",
        ),
        (json!({"familyScopes": []}), "familyScopes", "an object"),
        (json!({"profile": 1}), "profile", "as a string"),
    ] {
        let message = workspace
            .patch(&workspace.path(), fields)
            .refused(400, "validation_error");
        assert!(
            message.starts_with(field) && message.contains(wanted),
            "{message}"
        );
    }
    workspace
        .send("PATCH", &workspace.path(), r#"{"profile": standard}"#)
        .invalid("not valid JSON");
}
