//! Requests as people really send them, and bodies that are broken, huge or endless.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use redial_tests::*;

use crate::checks::*;

const EVENT: &str = r#"{"type":"invoice.paid","data":1}"#;

#[test]
fn a_byte_order_mark_crlf_and_any_content_type_work() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    let saved = "\u{feff}{\r\n  \"type\": \"invoice.paid\",\r\n  \"data\": 1\r\n}\r\n";
    workspace.send("POST", "/v1/events", saved).expect(202);
    workspace
        .send(
            "POST",
            "/v1/events/batch",
            format!("\u{feff}{{\"events\":[{EVENT}]}}\r\n"),
        )
        .expect(202);
    for content_type in [
        "application/x-www-form-urlencoded",
        "Application/JSON; charset=UTF-8",
    ] {
        workspace
            .with_header("content-type", content_type)
            .send("POST", "/v1/events", EVENT)
            .expect(202);
    }
    assert!(
        webhook
            .receiver
            .wait_for(4)
            .iter()
            .all(|request| request.json()["data"] == 1)
    );
    assert_eq!(
        webhook
            .send("PATCH", "", "\u{feff}{\"description\":\"x\"}\r\n")
            .expect(200)["description"],
        "x"
    );
}

#[test]
fn the_bearer_scheme_has_any_letter_case() {
    let redial = Redial::shared();
    for scheme in ["bearer ", "BEARER ", "Bearer   "] {
        let caller = redial
            .anonymous()
            .with_header("authorization", &format!("{scheme}{ADMIN_TOKEN}"));
        caller.get("/v1/notifications").expect(200);
    }
    let bare = redial
        .anonymous()
        .with_header("authorization", ADMIN_TOKEN)
        .get("/v1/notifications");
    assert!(bare.refused(401, "unauthorized").contains("Bearer"));
}

#[test]
fn a_time_may_have_an_offset_but_must_name_its_zone() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    let times = [
        "2026-03-01T01:30:00+02:00",
        "2026-02-28t23:30:00z",
        "2026-02-28T18:30:00.000000-05:00",
    ];
    for (number, time) in (1..).zip(times) {
        workspace.publish_event(json!({"type": "a.b", "data": 1, "occurredAt": time}));
        assert_eq!(
            webhook.receiver.request(number).json()["timestamp"],
            "2026-02-28T23:30:00.000Z"
        );
        webhook.post("/recover", json!({"since": time})).expect(200);
    }
    for time in ["2026-02-28T23:30:00", "2026-02-30T00:00:00Z"] {
        workspace
            .post(
                "/v1/events",
                json!({"type": "a.b", "data": 1, "occurredAt": time}),
            )
            .invalid("occurredAt");
    }
}

#[test]
fn a_body_that_is_not_a_json_object_gets_a_400_that_says_so() {
    let workspace = Workspace::standard(json!({}));
    let utf_16: Vec<u8> = format!("\u{feff}{EVENT}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let bodies: [&[u8]; 8] = [
        b"{",
        b"[]",
        b"null",
        b"type=a.b",
        b"{'type':'a.b'}",
        b"{} {}",
        b"{\"type\":\"a.b\",\"data\":\"\xff\"}",
        &utf_16,
    ];
    for path in [
        "/v1/events",
        "/v1/events/batch",
        "/v1/webhooks",
        "/v1/tokens",
        "/v1/workspaces",
    ] {
        for body in bodies {
            workspace
                .send("POST", path, body)
                .refused(400, "validation_error");
        }
    }
    workspace
        .send("POST", "/v1/events", "type=a.b")
        .invalid("JSON");
    workspace
        .send("POST", "/v1/events", &utf_16)
        .invalid("UTF-8");
    assert!(workspace.list("/v1/events").is_empty());
}

#[test]
fn odd_paths_and_methods_get_a_4xx_in_json() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200).path();
    for (method, path) in [
        ("PUT", "/v1/events".to_owned()),
        ("DELETE", "/v1/webhooks".to_owned()),
        ("GET", "/v1/webhooks/%00%ff".to_owned()),
        ("GET", format!("/v1/events/{}", "x".repeat(5000))),
        ("GET", format!("{webhook}/deliveries/'%20OR%201=1")),
        (
            "GET",
            format!("{webhook}/deliveries?limit=99999999999999999999"),
        ),
    ] {
        let answer = workspace.call(method, &path, Value::Null);
        assert!(
            (400..500).contains(&answer.status) && answer.json["error"]["code"].is_string(),
            "{answer:?}"
        );
    }
}

#[test]
fn deep_nesting_is_carried_whole_in_data_and_refused_elsewhere() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    let filtered = workspace.webhook_with(200, json!({"filter": {"/0/0": [1]}}));
    let deep = format!("{}{}", "[".repeat(400_000), "]".repeat(400_000));

    let stored = workspace
        .send(
            "POST",
            "/v1/events",
            format!(r#"{{"type":"a.b","data":{deep}}}"#),
        )
        .expect(202);
    assert!(webhook.receiver.request(1).text().contains(&deep));
    assert!(
        workspace
            .get(&format!("/v1/events/{}", text(&stored["id"])))
            .text
            .contains(&deep)
    );
    assert!(filtered.deliveries().is_empty());

    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    webhook
        .send("PATCH", "", format!(r#"{{"filter":{{"/a":{deep}}}}}"#))
        .refused(400, "validation_error");
    let policy = format!(r#"{{"policy":{{"retrySeconds":{deep}}}}}"#);
    workspace
        .send("PATCH", &workspace.path(), policy)
        .refused(400, "validation_error");
}

/// Streams a body of up to 512 MiB. Returns the answer's status line and the MiB sent before it.
fn send_endlessly(redial: &Redial, path: &str, token: &str) -> (String, usize) {
    let address = redial.url().replace("http://", "");
    let mut stream = TcpStream::connect(&address).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    let head =
        format!("host: {address}\r\nauthorization: Bearer {token}\r\ntransfer-encoding: chunked");
    write!(stream, "POST {path} HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
    let chunk = format!("{MIB:x}\r\n{}\r\n", " ".repeat(MIB));

    std::thread::scope(|scope| {
        let mut stream = &stream;
        let writer = scope.spawn(move || {
            (0..512)
                .take_while(|_| stream.write_all(chunk.as_bytes()).is_ok())
                .count()
        });
        let mut status_line = String::new();
        BufReader::new(stream).read_line(&mut status_line).unwrap();
        let _ = stream.shutdown(std::net::Shutdown::Both);
        (status_line, writer.join().unwrap())
    })
}

fn resident_mib(redial: &Redial) -> f64 {
    let ps = Command::new("ps")
        .args(["-o", "rss=", "-p", &redial.pid().to_string()])
        .output()
        .unwrap();
    String::from_utf8(ps.stdout)
        .unwrap()
        .trim()
        .parse::<f64>()
        .unwrap()
        / 1024.0
}

#[test]
fn an_endless_body_is_refused_early_and_memory_stays_capped() {
    let redial = Redial::start(&[]);
    redial.admin().send("POST", "/v1/events", EVENT).expect(202);
    let before = resident_mib(&redial);
    for (path, token, status) in [
        ("/v1/events", ADMIN_TOKEN, "413"),
        ("/v1/events/batch", ADMIN_TOKEN, "413"),
        ("/v1/webhooks", ADMIN_TOKEN, "413"),
        ("/v1/events", "unknown", "401"),
    ] {
        let (status_line, sent) = send_endlessly(&redial, path, token);
        assert!(
            status_line.contains(status) && sent < 128,
            "{path}: {status_line} after {sent} MiB"
        );
    }
    assert!(resident_mib(&redial) - before < 128.0);
    assert!(usage(&redial.admin(), "memoryBytes") < (64 * MIB) as f64);
    redial.admin().send("POST", "/v1/events", EVENT).expect(202);
}
