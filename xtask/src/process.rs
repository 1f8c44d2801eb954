//! Running other programs.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};

/// Tells the user what is happening. Standard output is kept for results.
pub fn say(message: impl AsRef<str>) {
    eprintln!("==> {}", message.as_ref());
}

/// The end of a `main`: an error is printed with its causes, and no backtrace.
pub fn finish(outcome: Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Cargo, in the checkout.
pub fn cargo() -> Command {
    let mut command = Command::new("cargo");
    command.current_dir(crate::root());
    command
}

/// Runs a command to its end, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| cannot_run(command))?;
    ensure!(
        status.success(),
        "`{}` failed ({status})",
        describe(command)
    );
    Ok(())
}

/// Like [`run`], but returns the standard output. On failure, the error holds all that was printed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| cannot_run(command))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    ensure!(
        output.status.success(),
        "`{}` failed ({}):\n{stdout}{}",
        describe(command),
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(stdout.into_owned())
}

fn cannot_run(command: &Command) -> String {
    format!(
        "cannot run {}: is it installed?",
        command.get_program().display()
    )
}

fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ")
}

/// A child whose whole process group ends with this value, or with this process, however that dies.
pub struct Tethered {
    child: Child,
    /// Kills the group once its standard input closes, which the kernel sees to even after a SIGKILL.
    reaper: Child,
}

impl Tethered {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let child = command
            .process_group(0)
            .spawn()
            .with_context(|| cannot_run(command))?;
        let reaper = Command::new("sh")
            .args([
                "-c",
                r#"read -r _; kill -s KILL -- "-$0""#,
                &child.id().to_string(),
            ])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot run sh")?;
        Ok(Self { child, reaper })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// How the child ended, if it has.
    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        // These fail only for a process that is already gone.
        let _ = self.child.kill();
        let _ = self.reaper.wait();
        let _ = self.child.wait();
    }
}
