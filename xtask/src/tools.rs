//! The tools that the commands need, installed on first use and kept outside the checkout.

use std::env;
use std::fs::{self, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{output, run, say};
use crate::root;

pub const WASM_TARGET: &str = "wasm32-unknown-unknown";
/// Must be the version of the `worker` crate.
const WORKER_BUILD_VERSION: &str = "0.8.7";

/// `REDIAL_TOOLS_DIR`, or else `redial` in the user's cache folder.
pub fn cache_dir() -> Result<PathBuf> {
    let from = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let dir = from("REDIAL_TOOLS_DIR")
        .or_else(|| Some(from("XDG_CACHE_HOME")?.join("redial")))
        .or_else(|| Some(env::home_dir()?.join(".cache/redial")))
        .context("there is no home folder to keep tools in: set REDIAL_TOOLS_DIR")?;
    Ok(std::path::absolute(dir)?)
}

/// A short name for some content, for folders that must change when it does.
pub(crate) fn fingerprint(content: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Keeps other processes out of a job until the returned file is dropped.
pub(crate) fn lock(path: &Path, job: &str) -> Result<File> {
    let folder = path.parent().context("a lock file needs a folder")?;
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        say(format!("Waiting for another process that is {job}"));
    }
    file.lock()?;
    Ok(file)
}

/// The cache folder `name`, after `install` has filled it once. An install that was cut short runs again.
fn installed(name: &str, what: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let dir = cache_dir()?.join(name);
    let marker = dir.join(".installed");
    if !marker.exists() {
        let _lock = lock(&dir.join(".lock"), &format!("installing {what}"))?;
        if !marker.exists() {
            say(format!(
                "Installing {what} into {} (only once)",
                dir.display()
            ));
            install(&dir)?;
            fs::write(marker, "")?;
        }
    }
    Ok(dir)
}

fn cargo_install(package: &str, program: &str, version: &str, opt_level: &str) -> Result<PathBuf> {
    let what = format!("{program} {version}, which takes a minute or two,");
    let dir = installed(&format!("{program}-{version}"), &what, |dir| {
        run(Command::new("cargo")
            .args([
                "install",
                "--locked",
                package,
                "--version",
                version,
                "--bin",
                program,
                "--root",
            ])
            .arg(dir)
            // These tools run for seconds: optimising them fully would take longer than it ever saves.
            .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", opt_level))
    })?;
    Ok(dir.join("bin").join(program))
}

pub(crate) fn worker_build() -> Result<PathBuf> {
    cargo_install("worker-build", "worker-build", WORKER_BUILD_VERSION, "0")
}

/// The command-line tool must be the very version of the library in `Cargo.lock`.
pub(crate) fn wasm_bindgen() -> Result<PathBuf> {
    let lock: toml::Table = fs::read_to_string(root().join("Cargo.lock"))?.parse()?;
    let packages = lock.get("package").and_then(toml::Value::as_array);
    let version = packages
        .and_then(|all| {
            all.iter()
                .find(|package| package["name"].as_str() == Some("wasm-bindgen"))
        })
        .and_then(|package| package["version"].as_str())
        .context("Cargo.lock has no wasm-bindgen")?;
    cargo_install("wasm-bindgen-cli", "wasm-bindgen", version, "1")
}

/// Adds the WebAssembly target to the toolchain, if it is missing.
pub fn wasm_target() -> Result<()> {
    let libraries =
        output(Command::new("rustc").args(["--print", "target-libdir", "--target", WASM_TARGET]))?;
    if !Path::new(libraries.trim()).exists() {
        say(format!("Installing Rust's {WASM_TARGET} target"));
        run(Command::new("rustup").args(["target", "add", WASM_TARGET]))?;
    }
    Ok(())
}

/// The folder of the programs in `package.json`: Node 22, wrangler, workerd and the rest.
pub fn node_bin() -> Result<PathBuf> {
    let lock = fs::read(root().join("package-lock.json"))?;
    let name = format!("npm-{}", fingerprint(&lock));
    let dir = installed(
        &name,
        "wrangler, workerd and the other npm packages",
        |dir| {
            fs::write(dir.join("package-lock.json"), &lock)?;
            fs::copy(root().join("package.json"), dir.join("package.json"))?;
            npm_ci(dir)
        },
    )?;
    Ok(dir.join("node_modules/.bin"))
}

/// Installs the locked packages of the project in `dir`.
pub fn npm_ci(dir: &Path) -> Result<()> {
    // npm warns that the system's Node is too old for wrangler, which runs on the one installed here.
    run(Command::new("npm")
        .args([
            "ci",
            "--include=dev",
            "--no-audit",
            "--no-fund",
            "--loglevel=error",
        ])
        .current_dir(dir)
        .stdout(io::stderr()))
}

/// One of the programs in [`node_bin`], set to run on the Node that is installed there.
pub fn node_tool(program: &str) -> Result<Command> {
    let bin = node_bin()?;
    let mut command = Command::new(bin.join(program));
    let inherited = env::var_os("PATH").unwrap_or_default();
    command.env(
        "PATH",
        env::join_paths(std::iter::once(bin).chain(env::split_paths(&inherited)))?,
    );
    Ok(command)
}

/// Wrangler, in the checkout, making no request that the command itself does not need.
pub fn wrangler() -> Result<Command> {
    let mut command = node_tool("wrangler")?;
    command.current_dir(root()).envs([
        ("WRANGLER_SEND_METRICS", "false"),
        ("WRANGLER_SEND_ERROR_REPORTS", "false"),
        // The banner looks for a newer version.
        ("WRANGLER_HIDE_BANNER", "true"),
        ("CLOUDFLARE_CF_FETCH_ENABLED", "false"),
    ]);
    Ok(command)
}

/// The native `workerd` binary, which npm's install step puts in place of the package's Node shim.
pub fn workerd() -> Result<PathBuf> {
    Ok(node_bin()?.join("workerd").canonicalize()?)
}

/// ChromeDriver, which finds Chromium by itself. Only the portal's browser test needs them.
pub fn chromedriver() -> Result<&'static str> {
    const PROGRAM: &str = "chromedriver";
    if output(Command::new(PROGRAM).arg("--version")).is_err() {
        say("Installing Chromium and ChromeDriver");
        let apt = |arguments: &[&str]| {
            output(
                Command::new("apt-get")
                    .args(arguments)
                    .env("DEBIAN_FRONTEND", "noninteractive"),
            )
        };
        let packages = ["chromium", "chromium-driver"];
        apt(&["update"])
            .and_then(|_| {
                apt(&[&["install", "-y", "--no-install-recommends"], &packages[..]].concat())
            })
            .context(
                "the portal's browser test needs Chromium, and `chromedriver` on the PATH. \
                 On Debian: sudo apt-get install chromium chromium-driver",
            )?;
    }
    Ok(PROGRAM)
}

/// The folder of the programs in `requirements-dev.txt`. Only checks need Python.
pub fn python_bin() -> Result<PathBuf> {
    let requirements = root().join("requirements-dev.txt");
    let name = format!("python-{}", fingerprint(fs::read(&requirements)?));
    let dir = installed(&name, "the Python packages", |dir| {
        run(Command::new("python3").args(["-m", "venv"]).arg(dir))?;
        run(Command::new(dir.join("bin/pip"))
            .args([
                "install",
                "--quiet",
                "--disable-pip-version-check",
                "--requirement",
            ])
            .arg(&requirements))
    })?;
    Ok(dir.join("bin"))
}
