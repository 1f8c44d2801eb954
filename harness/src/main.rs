//! The `redial-harness` command.

use anyhow::{Context, Result};
use clap::{Args, Parser, builder::RangedU64ValueParser};
use redial_harness::{CaseReport, Contract, Listener, Options, Report, STARTER_TARGET, Target};
use std::cell::Cell;
use std::io::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

/// Judges a webhook sender against the promises in its documentation.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Judges a sender. Exits with 0 for a pass, 1 for a broken rule, 2 when it could not judge
    Run(Run),
    /// Writes a commented target file to start from
    Init {
        #[arg(default_value = "target.toml")]
        file: PathBuf,
    },
    /// Lists a contract's rules, each with its cases or the reason that it has none
    Rules {
        /// A built-in name or a file [default: all that are built in]
        contract: Option<String>,
    },
    /// Lists the checks that a contract of your own can name
    Checks,
    /// Prints and verifies incoming webhooks
    Listen(Listen),
    /// Puts the JSON reports of earlier runs side by side on one page
    Compare {
        #[arg(required = true)]
        reports: Vec<PathBuf>,
        #[arg(long, value_name = "FILE")]
        html: PathBuf,
    },
}

#[derive(Args)]
struct Run {
    /// A target file, or redial-standard, redial-shortcut, redial-casexchange or svix. Repeat it to compare
    #[arg(long, required = true, value_name = "FILE")]
    target: Vec<String>,
    /// A built-in contract or a file, in place of the one that the target names
    #[arg(long, value_name = "FILE")]
    contract: Option<String>,
    /// Judges only the rules whose ids start like this, as in SC-03,SW
    #[arg(long, value_delimiter = ',', value_name = "RULES")]
    only: Vec<String>,
    /// Rules that are expected to fail. If one passes, the run fails
    #[arg(long, value_delimiter = ',', value_name = "RULES")]
    known_failing: Vec<String>,
    /// Ignores shortened timings, and sits through the contract's own
    #[arg(long)]
    real_time: bool,
    /// Skips a case that would wait longer for one thing [default: 120, and no limit with --real-time]
    #[arg(long, value_name = "SECONDS")]
    longest_wait: Option<u32>,
    /// How many cases run at once
    #[arg(long, default_value_t = Options::default().jobs, value_parser = at_least_one())]
    jobs: usize,
    /// Replays the generated scripts of an earlier run [default: a new one]
    #[arg(long)]
    seed: Option<u64>,
    /// How many scripts to generate
    #[arg(long, default_value_t = Options::default().scripts, value_parser = at_least_one())]
    scripts: usize,
    /// Writes a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Writes a JSON report
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Writes a self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Args)]
struct Listen {
    #[arg(long, default_value = "127.0.0.1:9000")]
    address: SocketAddr,
    /// The webhook's secret, or its whpk_ public key. A request that does not verify gets a 401
    #[arg(long, env = "WEBHOOK_SECRET", hide_env_values = true)]
    secret: Option<String>,
    /// The contract whose signature scheme is used
    #[arg(long, default_value = "standard-webhooks")]
    contract: String,
    /// Fails the first COUNT requests, or without COUNT all of them
    #[arg(long, value_name = "COUNT")]
    fail: Option<Option<usize>>,
    /// The status of a failure
    #[arg(long, default_value_t = 500, requires = "fail", value_parser = clap::value_parser!(u16).range(300..600))]
    status: u16,
    /// Waits before each answer
    #[arg(long, default_value_t = 0, value_name = "SECONDS")]
    delay: u32,
}

fn at_least_one() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=10_000)
}

fn main() -> ExitCode {
    let done = match Command::parse() {
        Command::Run(arguments) => run(arguments),
        Command::Init { file } => init(&file).map(|()| 0),
        Command::Rules { contract } => rules(contract).map(|()| 0),
        Command::Checks => print(checks()).map(|()| 0),
        Command::Listen(arguments) => listen(arguments).map(|()| 0),
        Command::Compare { reports, html } => compare(&reports, &html).map(|()| 0),
    };
    ExitCode::from(done.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        2
    }))
}

fn contract(source: &str) -> Result<Contract> {
    Contract::load(source, Path::new(""))
}

fn run(arguments: Run) -> Result<u8> {
    let usual_wait = if arguments.real_time {
        f64::INFINITY
    } else {
        Options::default().longest_wait
    };
    let options = Options {
        only: arguments.only,
        known_failing: arguments.known_failing,
        real_time: arguments.real_time,
        longest_wait: arguments.longest_wait.map_or(usual_wait, f64::from),
        jobs: arguments.jobs,
        seed: arguments
            .seed
            .unwrap_or_else(|| uuid::Uuid::new_v4().as_fields().0.into()),
        scripts: arguments.scripts,
    };
    // Every file is read before the first run, so that a mistake in the last costs no time.
    let mut pairs = Vec::new();
    for source in &arguments.target {
        let target = Target::load(source, &|name| std::env::var(name).ok())?;
        pairs.push((
            arguments
                .contract
                .as_deref()
                .map_or_else(|| target.contract(), contract)?,
            target,
        ));
    }
    let mut reports = Vec::new();
    for (contract, target) in &pairs {
        eprintln!("Judging {} by {}", target.name, contract.name);
        let ended = Cell::new(0);
        let progress = |case: &CaseReport, total| {
            ended.update(|count| count + 1);
            eprintln!("[{:2}/{total}] {case}", ended.get());
        };
        let report = redial_harness::run(target, contract, &options, &progress)?;
        print(format!("\n{report}"))?;
        reports.push(report);
    }
    let outputs = [
        (arguments.json, serde_json::to_string_pretty(&reports)?),
        (arguments.junit, redial_harness::junit(&reports)),
        (arguments.html, redial_harness::html(&reports)),
    ];
    for (path, text) in outputs {
        path.iter().try_for_each(|path| write(path, &text))?;
    }
    // A broken rule outranks a doubt.
    Ok(reports
        .iter()
        .map(Report::exit_code)
        .filter(|code| *code != 0)
        .min()
        .unwrap_or(0))
}

fn write(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder
        .and_then(|()| std::fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// A reader that has had enough, such as `head`, is no error.
fn print(text: String) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn init(file: &Path) -> Result<()> {
    let name = file.display();
    anyhow::ensure!(!file.exists(), "{name} exists already. Give another name");
    write(file, STARTER_TARGET)?;
    print(format!(
        "Wrote {name}. Fit it to your API, then: redial-harness run --target {name}\n"
    ))
}

fn rules(source: Option<String>) -> Result<()> {
    let built_in = || {
        redial_harness::built_in_contracts()
            .map(str::to_owned)
            .collect()
    };
    for source in source.map_or_else(built_in, |source| vec![source]) {
        let contract = contract(&source)?;
        let mut text = format!("{}\n", contract.name);
        for (id, rule) in &contract.rules {
            text += &format!("  {id:7} {}\n", rule.text);
            for (check, case, _) in redial_harness::checks() {
                if rule.checks.iter().any(|named| named == check) {
                    text += &format!("{:10}case {case}, check {check}\n", "");
                }
            }
            if let Some(reason) = &rule.unseen {
                text += &format!("{:10}no case: {reason}\n", "");
            }
        }
        print(text)?;
    }
    Ok(())
}

fn checks() -> String {
    redial_harness::checks()
        .map(|(check, _, summary)| format!("{check:25} {summary}\n"))
        .collect()
}

fn listen(arguments: Listen) -> Result<()> {
    let listener = Listener {
        signing: contract(&arguments.contract)?.signature,
        secret: arguments.secret,
        failures: arguments
            .fail
            .map_or(0, |count| count.unwrap_or(usize::MAX)),
        failure_status: arguments.status,
        delay: Duration::from_secs(arguments.delay.into()),
    };
    listener.serve(arguments.address)
}

fn compare(files: &[PathBuf], page: &Path) -> Result<()> {
    let mut reports = Vec::new();
    for file in files {
        let read = || -> Result<Vec<Report>> { Ok(serde_json::from_slice(&std::fs::read(file)?)?) };
        reports
            .extend(read().with_context(|| {
                format!("{} is not a report from `run --json`", file.display())
            })?);
    }
    write(page, &redial_harness::html(&reports))
}
