use std::path::Path;
use std::process::Command;

use xtask::free_port;
use xtask::process::output;

use crate::support::{Running, wait_until_closed, xtask};

fn dev(port: u16, data: &Path, flags: &[&str]) -> Running {
    let dev = Running::start(
        xtask()
            .args(["dev", "--port", &port.to_string(), "--data"])
            .arg(data)
            .args(flags),
    );
    dev.wait_for("Ctrl-C stops Redial");
    dev
}

/// The answers to the `curl` lines that `dev` printed.
fn paste_commands(dev: &Running) -> Vec<String> {
    let printed = dev.output();
    let lines = printed.lines().filter(|line| line.starts_with("curl "));
    lines
        .map(|line| output(Command::new("sh").args(["-c", line])).unwrap())
        .collect()
}

#[test]
fn the_demo_shows_a_retry_and_the_printed_commands_work_then_and_after_a_restart() {
    let (port, data) = (free_port(), tempfile::tempdir().unwrap());
    let mut demo = dev(port, data.path(), &["--demo"]);
    let shown = demo.output();
    let mut rest = shown.as_str();
    for step in [
        "answering 503",
        "signature verified",
        "succeeded",
        "attempt 1",
        ": 503",
        "attempt 2",
        ": 200",
    ] {
        rest = rest
            .split_once(step)
            .unwrap_or_else(|| panic!("no {step:?} in its place in:\n{shown}"))
            .1;
    }
    let answers = paste_commands(&demo);
    assert!(
        answers.len() == 3
            && answers
                .iter()
                .all(|answer| answer.starts_with(r#"{"data":"#)),
        "{answers:?}"
    );
    demo.wait_for(r#""type":"invoice.paid""#);
    assert!(demo.stop("INT").success());
    wait_until_closed(port);

    // The old events can be read only if the data and the secrets were kept.
    let mut again = dev(port, data.path(), &[]);
    assert!(paste_commands(&again)[2].contains("demo.hello"));
    again.wait_for("signature verified");
    assert!(again.stop("TERM").success());
    wait_until_closed(port);
}

#[test]
fn even_a_sigkill_leaves_no_server_behind() {
    let (port, data) = (free_port(), tempfile::tempdir().unwrap());
    dev(port, data.path(), &[]).stop("KILL");
    wait_until_closed(port);
}
