//! `cargo xtask test`: every check, the quick ones first.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use xtask::process::{cargo, output, run, say};
use xtask::{build, root, tools};

/// The worker compiles for WebAssembly only, and is tested from outside.
const NATIVE_CRATES: [&str; 3] = ["--workspace", "--exclude=redial-worker", "--locked"];
/// End-to-end tests spend their time waiting, so many more can run than there are cores.
const TEST_THREADS: &str = "24";
const GENERATED_FOLDERS: [&str; 3] = ["target", "node_modules", "dist"];

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Step {
    /// rustfmt
    Format,
    /// Biome and tsc on every .mjs file, and Biome on every .css file
    Javascript,
    /// Ruff and mypy on every .py file
    Python,
    /// Clippy, on the worker for WebAssembly and on all else natively
    Clippy,
    /// Build the worker and hand it to `wrangler deploy --dry-run`
    Deploy,
    /// Every test of the workspace
    Tests,
}

/// Runs the chosen steps, or all of them. One that fails does not keep the rest from running.
pub fn run_steps(chosen: &[Step]) -> Result<()> {
    let steps = if chosen.is_empty() {
        Step::value_variants()
    } else {
        chosen
    };
    let mut summary = Vec::new();
    let mut failures = 0;
    for step in steps {
        say(format!("{step:?}"));
        let started = Instant::now();
        let outcome = step.run().inspect_err(|error| eprintln!("{error:#}"));
        failures += usize::from(outcome.is_err());
        let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
        summary.push(format!(
            "{verdict:<7}{:>5} s  {step:?}",
            started.elapsed().as_secs()
        ));
    }
    println!("\n{}", summary.join("\n"));
    ensure!(failures == 0, "{failures} of {} steps failed", steps.len());
    Ok(())
}

impl Step {
    fn run(self) -> Result<()> {
        match self {
            Self::Format => run(cargo_component("fmt", "rustfmt")?.args(["--all", "--check"])),
            Self::Javascript => javascript(),
            Self::Python => python(),
            Self::Clippy => clippy(),
            Self::Deploy => {
                // Built first, so that the progress is not hidden behind wrangler.
                build::worker()?;
                run(tools::wrangler()?.args(["deploy", "--dry-run"]))
            }
            Self::Tests => run(cargo()
                .args(["test", "--no-fail-fast"])
                .args(NATIVE_CRATES)
                .env("REDIAL_WORKER_DIR", build::worker()?)
                .env("RUST_TEST_THREADS", TEST_THREADS)),
        }
    }
}

/// A cargo subcommand that a minimal toolchain lacks.
fn cargo_component(subcommand: &str, component: &str) -> Result<Command> {
    if output(cargo().args([subcommand, "--version"])).is_err() {
        say(format!("Installing {component}"));
        run(Command::new("rustup").args(["component", "add", component]))?;
    }
    let mut command = cargo();
    command.arg(subcommand);
    Ok(command)
}

fn clippy() -> Result<()> {
    tools::wasm_target()?;
    let clippy = |scope: &[&str]| {
        run(cargo_component("clippy", "clippy")?
            .args(scope)
            .args(["--", "-D", "warnings"]))
    };
    clippy(&[NATIVE_CRATES.as_slice(), &["--all-targets"]].concat())?;
    clippy(&["--package=redial-worker", "--target", tools::WASM_TARGET])
}

fn javascript() -> Result<()> {
    let files = sources(root(), "mjs")?;
    let styles = sources(root(), "css")?;
    tools::npm_ci(&root().join("examples"))?;
    run(tools::node_tool("biome")?
        .current_dir(root())
        .args([
            "ci",
            "--error-on-warnings",
            "--indent-style=space",
            "--line-width=100",
            "--css-formatter-enabled=false",
            "--colors=off",
        ])
        .args(files.iter().chain(&styles)))?;
    run(tools::node_tool("tsc")?
        .current_dir(root())
        .args([
            "--noEmit",
            "--allowJs",
            "--checkJs",
            "--strict",
            "--module",
            "nodenext",
            "--types",
            "node",
        ])
        .arg("--typeRoots")
        .arg(tools::node_bin()?.with_file_name("@types"))
        .args(&files))
}

fn python() -> Result<()> {
    let files = sources(root(), "py")?;
    if files.is_empty() {
        return Ok(());
    }
    let bin = tools::python_bin()?;
    let check = |program, arguments: &[&str]| {
        run(Command::new(bin.join(program)).args(arguments).args(&files))
    };
    check("ruff", &["check", "--no-cache"])?;
    check(
        "ruff",
        &["format", "--check", "--no-cache", "--line-length=100"],
    )?;
    check("mypy", &["--strict", "--cache-dir=/dev/null"])
}

/// Found on disk and not through git, so that an unpacked source archive is checked too.
fn sources(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type()?.is_dir() {
            if !name.starts_with('.') && !GENERATED_FOLDERS.contains(&name.as_str()) {
                found.extend(sources(&entry.path(), extension)?);
            }
        } else if entry.path().extension().is_some_and(|its| its == extension) {
            found.push(entry.path());
        }
    }
    Ok(found)
}
