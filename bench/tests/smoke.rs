//! The benchmark still runs against the real worker. At this size its figures mean nothing.

use std::process::Command;

use xtask::process::output;

fn bench(arguments: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_redial-bench"));
    command
        .env_remove("SVIX_URL")
        .env("REDIAL_WORKER_DIR", xtask::build::worker().unwrap());
    output(command.args(arguments).arg("--scale=0.002")).unwrap()
}

#[test]
fn every_workload_delivers_all_its_events() {
    let report = bench(&["--rounds=1"]);
    for workload in ["one", "fan10", "batch", "many", "64k", "paced"] {
        assert!(report.contains(&format!("| `{workload}` |")), "{report}");
    }
}

#[test]
fn every_scenario_runs() {
    let report = bench(&["scenarios"]);
    assert!(report.contains("`webhookConcurrency` 256"), "{report}");
}
