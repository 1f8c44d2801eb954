//! The file and the worker have the same paths, with the same methods.

use std::collections::BTreeSet;

use redial_tests::*;

use crate::{Operation, document, operations};

const SOME_ID: &str = "00000000-0000-4000-8000-000000000000";
const ROUTERS: [&str; 3] = ["edge.rs", "workspace/v1.rs", "workspace/public.rs"];

/// The methods that the file has for a path, under any template that fits it.
fn documented(operations: &[Operation], path: &str) -> BTreeSet<String> {
    let fits = |template: &str| {
        let mut pairs = template.split('/').zip(path.split('/'));
        template.split('/').count() == path.split('/').count()
            && pairs.all(|(wanted, segment)| wanted == segment || wanted.starts_with('{'))
    };
    let fitting = operations.iter().filter(|it| fits(&it.path));
    fitting.map(|it| it.method.clone()).collect()
}

/// Every word that a router could match a segment with.
fn words_of_routers() -> BTreeSet<String> {
    let literal = regex_lite::Regex::new(r#""([a-z0-9.-]+)""#).unwrap();
    let source = |name| std::fs::read_to_string(xtask::root().join("worker/src").join(name));
    let text = ROUTERS.map(|name| source(name).unwrap()).concat();
    literal
        .captures_iter(&text)
        .map(|it| it[1].to_owned())
        .collect()
}

#[test]
fn the_worker_serves_the_file_with_no_token() {
    let answer = Redial::shared().anonymous().get("/openapi.json");
    assert_eq!(answer.header("content-type"), "application/json");
    assert!(
        answer.json == document(),
        "the worker was built with another file"
    );
}

#[test]
fn every_path_allows_the_methods_in_the_file_and_no_other_path_exists() {
    let workspace = Workspace::casexchange(json!({}));
    let subscription = workspace.webhook(200).id;
    let key = text(
        &workspace
            .post("/v1/tokens", json!({"tier": "full"}))
            .expect(201)["token"],
    );
    let caller = workspace.with_header("x-api-key", &key);
    let enable = format!("/api/public/v1/webhooks/{subscription}/echo/enable");
    let echo_token = text(&caller.post(&enable, Value::Null).expect(200)["echoToken"]);

    let (operations, words) = (operations(), words_of_routers());
    let mut paths = BTreeSet::new();
    for operation in &operations {
        let mut path = String::new();
        for segment in operation.path.split('/').skip(1) {
            path += "/";
            path += match segment {
                "{workspaceId}" => &workspace.id,
                "{echoToken}" => &echo_token,
                _ if segment.starts_with('{') => SOME_ID,
                _ => segment,
            };
            paths.insert(path.clone());
        }
    }
    // These are routed by what their last segment names, so an unknown one is a 404 in any case.
    let is_looked_up = |path: &&String| path.ends_with("/workspaces") || path.ends_with("/v1/echo");
    let parents = paths.iter().filter(|path| !is_looked_up(path));
    let guesses: Vec<_> = parents
        .flat_map(|path| words.iter().map(move |word| format!("{path}/{word}")))
        .flat_map(|path| [format!("{path}/{SOME_ID}"), path])
        .filter(|path| documented(&operations, path).is_empty())
        .collect();

    for path in paths.iter().chain(&guesses) {
        // No path takes PUT, so one that exists says what it does take.
        let answer = caller.send("PUT", path, "");
        let allowed: BTreeSet<String> = match answer.status {
            405 => answer.header("allow").split(", ").map(Into::into).collect(),
            404 => BTreeSet::new(),
            status => panic!("PUT {path}: {status} {}", answer.text),
        };
        assert_eq!(
            allowed,
            documented(&operations, path),
            "the worker and openapi/src/calls disagree on {path}"
        );
    }
}
