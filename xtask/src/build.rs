//! Builds the worker. Each build gets a folder of its own that never changes, so a new one cannot
//! hurt a server that is running or restarting. `worker/build` links to the newest.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use flate2::{Compression, write::GzEncoder};

use crate::process::{cargo, output, run, say};
use crate::{root, tools};

pub const SCRIPT: &str = "index.js";
pub const WASM: &str = "index_bg.wasm";
const MAX_COMPRESSED_BYTES: usize = 1_000_000;
const KEEP_OLD_BUILDS_FOR: Duration = Duration::from_secs(24 * 3600);
const WASM_FEATURES: [&str; 7] = [
    "mutable-globals",
    "sign-ext",
    "nontrapping-float-to-int",
    "bulk-memory",
    "multivalue",
    "reference-types",
    "exception-handling",
];

#[derive(Clone, Copy, Default, Hash, PartialEq, ValueEnum)]
pub enum Flavor {
    /// What ships.
    #[default]
    Release,
    /// The same code with its function names, for profiles and stack traces.
    Names,
    /// With names, and without the slow wasm-opt pass.
    Quick,
}

/// The worker that servers run: the one in `REDIAL_WORKER_DIR`, or else the checkout's in the flavor
/// that `REDIAL_BUILD` names. It is built at most once in a process.
pub fn worker() -> Result<PathBuf> {
    static BUILT: OnceLock<Result<PathBuf>> = OnceLock::new();
    let built = BUILT.get_or_init(|| {
        if let Some(dir) = env::var_os("REDIAL_WORKER_DIR") {
            return root()
                .join(dir)
                .canonicalize()
                .context("cannot open REDIAL_WORKER_DIR");
        }
        let flavor = env::var("REDIAL_BUILD")
            .map_or(Ok(Flavor::Release), |name| Flavor::from_str(&name, true));
        build(flavor.map_err(|_| anyhow!("REDIAL_BUILD must be release, names or quick"))?)
    });
    built
        .as_ref()
        .cloned()
        .map_err(|error| anyhow!("{error:#}"))
}

/// Brings the build up to date and returns its folder.
pub fn build(flavor: Flavor) -> Result<PathBuf> {
    let builds = target_dir()?.join("worker-builds");
    let _lock = tools::lock(&builds.with_extension("lock"), "building the worker")?;
    tools::wasm_target()?;
    let tools = Tools::install()?;
    let compiled = target_dir()?
        .join(tools::WASM_TARGET)
        .join("release/redial_worker.wasm");
    let folder_for_compiled = || {
        let inputs = (
            fs::read(&compiled)?,
            flavor,
            &tools,
            include_str!("build.rs"),
        );
        anyhow::Ok(builds.join(tools::fingerprint(inputs)))
    };
    compile()?;
    let mut dir = folder_for_compiled()?;
    if !dir.exists() {
        say("Binding and optimising the worker");
        let started = Instant::now();
        fs::create_dir_all(&builds)?;
        remove_old_builds(&builds)?;
        let staging = tempfile::tempdir_in(&builds)?;
        tools.bind(staging.path())?;
        // A file that was saved meanwhile has been compiled in.
        dir = folder_for_compiled()?;
        if flavor != Flavor::Quick {
            optimise(&staging.path().join(WASM), flavor)?;
        }
        let size = compressed_size(staging.path())?;
        ensure!(
            flavor != Flavor::Release || size <= MAX_COMPRESSED_BYTES,
            "the worker is {size} bytes compressed, and must stay under {MAX_COMPRESSED_BYTES}"
        );
        if !dir.exists() {
            fs::rename(staging.keep(), &dir)?;
        }
        say(format!(
            "Built the worker in {:.0?}: {} kB compressed",
            started.elapsed(),
            size / 1000
        ));
    }
    link_as_newest(&dir)?;
    Ok(dir)
}

pub fn target_dir() -> Result<PathBuf> {
    let metadata = output(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    Ok(metadata["target_directory"]
        .as_str()
        .context("cargo names no target folder")?
        .into())
}

/// Compiles exactly as worker-build will, so that its own call to cargo finds nothing to do.
fn compile() -> Result<()> {
    run(cargo()
        .current_dir(root().join("worker"))
        .args([
            "build",
            "--lib",
            "--release",
            "--target",
            tools::WASM_TARGET,
        ])
        .env("WASM_BINDGEN_USE_JS_SYS", "1"))
}

#[derive(Hash)]
struct Tools {
    worker_build: PathBuf,
    wasm_bindgen: PathBuf,
    node_bin: PathBuf,
}

impl Tools {
    fn install() -> Result<Self> {
        Ok(Self {
            node_bin: tools::node_bin()?,
            worker_build: tools::worker_build()?,
            wasm_bindgen: tools::wasm_bindgen()?,
        })
    }

    fn bind(&self, out: &Path) -> Result<()> {
        // Unless it is told where its helpers are, worker-build downloads them from GitHub.
        output(
            Command::new(&self.worker_build)
                .current_dir(root().join("worker"))
                .args(["--release", "--no-opt", "--out-dir"])
                .arg(out)
                .env("WASM_BINDGEN_BIN", &self.wasm_bindgen)
                .env("ESBUILD_BIN", self.node_bin.join("esbuild")),
        )
        .map(drop)
    }
}

/// Run here and not by worker-build, which always keeps the names.
fn optimise(wasm: &Path, flavor: Flavor) -> Result<()> {
    run(tools::node_tool("wasm-opt")?
        .args([
            "-O",
            if flavor == Flavor::Names {
                "--debuginfo"
            } else {
                "--strip-debug"
            },
        ])
        .args(WASM_FEATURES.map(|feature| format!("--enable-{feature}")))
        .arg(wasm)
        .arg("-o")
        .arg(wasm))
}

fn compressed_size(dir: &Path) -> Result<usize> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    for file in [SCRIPT, WASM] {
        std::io::copy(&mut fs::File::open(dir.join(file))?, &mut gzip)?;
    }
    Ok(gzip.finish()?.len())
}

fn link_as_newest(dir: &Path) -> Result<()> {
    let link = root().join("worker/build");
    if link.is_dir() && !link.is_symlink() {
        // Left by a direct run of worker-build.
        fs::remove_dir_all(&link)?;
    }
    let staged = link.with_extension(std::process::id().to_string());
    std::os::unix::fs::symlink(dir, &staged)?;
    Ok(fs::rename(staged, link)?)
}

fn remove_old_builds(builds: &Path) -> Result<()> {
    for entry in fs::read_dir(builds)? {
        let entry = entry?;
        if entry
            .metadata()?
            .modified()?
            .elapsed()
            .is_ok_and(|age| age > KEEP_OLD_BUILDS_FOR)
        {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}
