//! `cargo xtask package`: the archive for self-hosting.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use xtask::process::{self, cargo, say};
use xtask::{build, root, tools};

const NOTICE: &str = "workerd is Cloudflare's runtime, unchanged, under the Apache License 2.0:
https://github.com/cloudflare/workerd/blob/main/LICENSE
Everything else here is Redial, under the licence in LICENSE.
";

pub fn run(out: &Path) -> Result<()> {
    let worker = build::worker()?;
    // The launcher only writes a file and becomes workerd, so there is nothing in it to optimise.
    process::run(cargo().args(["build", "--quiet", "--package=xtask", "--bin=redial"]))?;

    let staging = tempfile::tempdir()?;
    let folder = staging.path().join("redial");
    fs::create_dir_all(folder.join("worker"))?;
    fs::write(folder.join("NOTICE"), NOTICE)?;
    for (source, name) in [
        (
            build::target_dir()?.join("debug/redial"),
            folder.join("redial"),
        ),
        (tools::workerd()?, folder.join("workerd")),
        (
            worker.join(build::SCRIPT),
            folder.join("worker").join(build::SCRIPT),
        ),
        (
            worker.join(build::WASM),
            folder.join("worker").join(build::WASM),
        ),
        (
            root().join("xtask/redial.service"),
            folder.join("redial.service"),
        ),
        (
            root().join("docs/deploying.md"),
            folder.join("deploying.md"),
        ),
        (root().join("LICENSE"), folder.join("LICENSE")),
    ] {
        fs::copy(&source, name).with_context(|| format!("cannot copy {}", source.display()))?;
    }

    say("Compressing the archive");
    fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    let archive = out.join(format!(
        "redial-{}-{OS}-{ARCH}.tar.gz",
        env!("CARGO_PKG_VERSION")
    ));
    process::run(
        Command::new("tar")
            .arg("-czf")
            .arg(&archive)
            .arg("-C")
            .arg(staging.path())
            .arg("redial"),
    )?;
    println!("{}", archive.display());
    Ok(())
}
