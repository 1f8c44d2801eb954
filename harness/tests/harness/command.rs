//! The `redial-harness` command, run from a folder of its own.

use crate::faults::Fault;
use crate::sender::{Profile, Sender};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn with_target(text: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        std::fs::write(folder.0.path().join("mine.toml"), text).unwrap();
        folder
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_redial-harness"));
        command.args(line.split(' ')).current_dir(self.0.path());
        command
    }

    fn expect(&self, line: &str, code: i32, phrases: &[&str]) {
        let output = self.command(line).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{text}");
        assert_mentions(&text, phrases);
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

fn assert_mentions(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

#[test]
fn a_broken_rule_is_explained_in_every_report() {
    let sender = Sender::start(Profile::Shortcut, Some(Fault::MakesExtraAttempt));
    let folder = Folder::with_target(&sender.target());
    let evidence = [
        "SC-14",
        "6 attempts, then silence",
        "got 7 request(s)",
        "attempt 7, and answers 403",
    ];
    let line = "run --target mine.toml --only sc-14,SC-02,SC-42 --junit out/r.xml --json r.json --html r.html";
    folder.expect(
        line,
        1,
        &[
            &evidence[..],
            &["Shortened timings: ", "1 pass, 1 fail, 1 skipped"],
        ]
        .concat(),
    );
    for report in ["out/r.xml", "r.json", "r.html"] {
        assert_mentions(&folder.read(report), &evidence);
    }
    assert_mentions(
        &folder.read("out/r.xml"),
        &[
            r#"tests="3" failures="1" errors="0" skipped="1""#,
            "http_&lt;status&gt;",
        ],
    );

    folder.expect("compare r.json r.json --html both.html", 0, &[]);
    assert_eq!(
        folder
            .read("both.html")
            .matches(r#"<td class="fail">"#)
            .count(),
        2
    );
}

#[test]
fn a_known_failure_passes_the_run_until_it_is_mended() {
    for (fault, code, verdict) in [
        (Some(Fault::ChangesDeliveryId), 0, "1 known failure"),
        (None, 1, "1 unexpected pass"),
    ] {
        let sender = Sender::start(Profile::Shortcut, fault);
        let folder = Folder::with_target(&sender.target());
        folder.expect(
            "run --target mine.toml --only SC-15 --known-failing SC-15",
            code,
            &[verdict],
        );
    }
}

#[test]
fn a_should_rule_only_warns() {
    let sender = Sender::start(Profile::Standard, Some(Fault::HasNoOverlap));
    let folder = Folder::with_target(&sender.target());
    folder.expect(
        "run --target mine.toml --contract standard-webhooks --only SW-10",
        0,
        &["SW-10 warn"],
    );
}

#[test]
fn real_time_holds_the_sender_to_the_contracts_own_timings() {
    let sender = Sender::start(Profile::Standard, None);
    let folder = Folder::with_target(&sender.target());
    folder.expect(
        "run --target mine.toml --only RD-05 --real-time --longest-wait 60",
        0,
        &["needs a wait of 432000 s"],
    );
    // The sender gives up sooner than the real contract allows.
    folder.expect(
        "run --target mine.toml --only SW-07 --real-time",
        1,
        &["hangs up after 15.0 s"],
    );
}

#[test]
fn behind_a_single_port_the_cases_that_need_more_are_skipped() {
    let sender = Sender::start(Profile::Shortcut, None);
    // Below the range from which the kernel hands out ports, so no connection takes it meanwhile.
    let is_free = |port: &u16| {
        (*port..port + 2).all(|port| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok())
    };
    let port = (9100..9200).find(is_free).unwrap();
    let receivers = format!(
        "[receivers]\nlisten = '127.0.0.1:{port}'\nurl = 'http://127.0.0.1:{port}/tunnel/'"
    );
    let folder = Folder::with_target(&sender.target().replace("[receivers]", &receivers));
    folder.expect(
        "run --target mine.toml --only SC-11,SC-15",
        0,
        &["needs {port} in receivers.url", "1 pass, 1 skipped"],
    );
}

#[test]
fn what_cannot_be_judged_exits_with_2_and_the_cause() {
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", closed.local_addr().unwrap());
    let down = redial_harness::STARTER_TARGET
        .replace("${SENDER_TOKEN}", "x")
        .replace("${SENDER_URL:-http://127.0.0.1:8787}", &url);
    let folder = Folder::with_target(&down);
    folder.expect(
        "run --target mine.toml",
        2,
        &[
            "cannot judge mine",
            "operations.create_workspace",
            "http.url",
            "refused",
        ],
    );
    folder.expect("run --target mine.toml --only XX", 2, &["has no rule `XX`"]);
    folder.expect(
        "run --target absent.toml",
        2,
        &["absent.toml: No such file"],
    );
}

#[test]
fn an_adapter_that_misbehaves_is_named_as_the_cause() {
    let adapters = [
        (
            "'sh', '-c', 'read line; echo hello'",
            "the adapter printed \"hello\"",
        ),
        (
            r#"'sh', '-c', '''read line; echo '{"id":1,"error":"no database"}' '''"#,
            "the adapter says: no database",
        ),
        ("'true'", "the adapter has exited"),
        (
            "'no-such-program'",
            "adapter.command: cannot start no-such-program",
        ),
    ];
    for (command, cause) in adapters {
        let target = format!(
            "contract = 'shortcut'\n[adapter]\ncommand = [{command}]\noperations = ['create_webhook', 'publish']"
        );
        Folder::with_target(&target).expect("run --target mine.toml", 2, &[cause]);
    }
}

#[test]
fn init_writes_a_target_and_never_overwrites_one() {
    let folder = Folder::with_target("");
    folder.expect("init", 0, &["target.toml"]);
    assert_eq!(folder.read("target.toml"), redial_harness::STARTER_TARGET);
    folder.expect("init mine.toml", 2, &["exists already"]);
    assert_eq!(folder.read("mine.toml"), "");
}

#[test]
fn rules_lists_each_case_or_the_reason_for_none() {
    Folder::with_target("").expect(
        "rules",
        0,
        &[
            "SC-03",
            "case redirects",
            "no case: no API call",
            "CX-24",
            "RD-08",
        ],
    );
}

#[test]
fn listen_fails_on_request_and_refuses_a_bad_signature() {
    let folder = Folder::with_target("");
    let mut command = folder.command(
        "listen --address 127.0.0.1:0 --contract shortcut --secret key --fail 1 --status 503",
    );
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let url = lines.next().unwrap().replace("Listening on ", "");

    let digest = ring::hmac::sign(
        &ring::hmac::Key::new(ring::hmac::HMAC_SHA256, b"key"),
        b"1.signed",
    );
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let statuses = ["signed", "signed", "forged\x1b[2J"].map(|body| {
        let request = reqwest::Client::new().post(&url).header(
            "shortcut-signature",
            format!("t=1,v1={}", hex::encode(digest)),
        );
        runtime
            .block_on(async { request.body(body).send().await })
            .ok()
            .map(|response| response.status().as_u16())
    });
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(statuses, [Some(503), Some(200), Some(401)]);
    let printed = lines.collect::<Vec<_>>().join("\n");
    assert_mentions(
        &printed,
        &[
            "signed\nSignature valid. Answered 200.",
            "forged\u{fffd}[2J\nSignature INVALID",
        ],
    );
}
