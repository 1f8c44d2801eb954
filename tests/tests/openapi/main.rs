//! The OpenAPI file against the running worker.

mod client;
mod fuzzing;
mod routes;
mod wrong_types;

use std::path::PathBuf;
use std::process::Command;

use redial_tests::Value;

fn file() -> PathBuf {
    xtask::root().join("openapi/openapi.json")
}

fn document() -> Value {
    serde_json::from_slice(&std::fs::read(file()).unwrap()).unwrap()
}

struct Operation {
    path: String,
    method: String,
    id: String,
}

fn operations() -> Vec<Operation> {
    let mut all = Vec::new();
    for (path, methods) in document()["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            all.push(Operation {
                path: path.clone(),
                method: method.to_uppercase(),
                id: redial_tests::text(&operation["operationId"]),
            });
        }
    }
    all
}

/// A file in this folder.
fn beside(name: &str) -> PathBuf {
    xtask::root().join("tests/tests/openapi").join(name)
}

/// One of the programs of `requirements-dev.txt`, which finds the others and uses no proxy.
fn python_tool(name: &str) -> Command {
    let bin = xtask::tools::python_bin().unwrap();
    let mut command = Command::new(bin.join(name));
    command
        .env("PATH", bin)
        .env("no_proxy", "*")
        .env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

/// Asserts that the command succeeds, and returns what it printed.
#[track_caller]
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{:?}\n{printed}\n{errors}",
        command.get_program()
    );
    printed
}
