//! The real Tracy server, on a port of its own.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::Capture;

/// A loopback port that no other test uses while this lives.
#[derive(Debug)]
pub struct Port {
    /// What to put in `TRACY_PORT`.
    pub number: u16,
    _lock: File,
}

impl Port {
    /// Takes one below the range that outgoing connections use, where a server that keeps trying
    /// could end up connected to itself.
    pub fn reserve() -> Self {
        let first = 20_000 + (std::process::id() % 500) as u16 * 16;
        let reserve = |number| {
            let lock = File::create(std::env::temp_dir().join(format!("tracy-port-{number}.lock")))
                .ok()?;
            lock.try_lock().ok()?;
            TcpListener::bind(("127.0.0.1", number)).ok()?;
            Some(Self {
                number,
                _lock: lock,
            })
        };
        (first..30_000).find_map(reserve).expect("no port is free")
    }
}

/// A running capture server, which is killed if this drops.
#[derive(Debug)]
pub struct Server {
    process: Child,
    file: PathBuf,
    log: PathBuf,
}

impl Server {
    /// Starts `$TRACY_CAPTURE`, which connects to `port` and saves to `file`.
    pub fn start(port: &Port, file: &Path) -> Self {
        Self::start_with(Self::command(), port, file)
    }

    /// The command that runs `$TRACY_CAPTURE`.
    pub fn command() -> Command {
        let program = std::env::var_os("TRACY_CAPTURE")
            .expect("TRACY_CAPTURE must name Tracy 0.15.0's capture server; scripts/test sets it");
        Command::new(program)
    }

    /// As [`start`](Self::start), with a command that the test has prepared.
    pub fn start_with(mut command: Command, port: &Port, file: &Path) -> Self {
        let log = file.with_extension("log");
        let output = File::create(&log).unwrap();
        let process = command
            .args([
                "-a",
                "127.0.0.1",
                "-p",
                &port.number.to_string(),
                "-f",
                "-o",
            ])
            .arg(file)
            .stdin(Stdio::null())
            .stderr(output.try_clone().unwrap())
            .stdout(output)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self {
            process,
            file: file.to_owned(),
            log,
        }
    }

    /// Asks the server to disconnect and save, as Ctrl-C does.
    pub fn interrupt(&self) {
        self.signal("INT");
    }

    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        let status = Command::new("sh").args(["-c", &kill]).status().unwrap();
        assert!(status.success());
    }

    /// Checks that the program hangs up on the server, which then ends and saves nothing.
    #[track_caller]
    pub fn assert_refused(mut self) {
        let status = wait(&mut self.process, Duration::from_secs(120), || {});
        let log = fs::read_to_string(&self.log).unwrap();
        assert!(
            status.is_some() && log.contains("disconnected") && !self.file.exists(),
            "the Tracy server ended with {status:?}:\n{log}"
        );
    }

    /// Waits for the server to save, and reads the capture. Panics if it crashed or gave up.
    pub fn finish(mut self, limit: Duration) -> Capture {
        let status = wait(&mut self.process, limit, || {});
        let log = String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned();
        let complaint = log.contains("failure") || log.contains("incompatible");
        assert!(
            status.is_some_and(|status| status.success()) && !complaint,
            "the Tracy server ended with {status:?}:\n{}",
            &log[log.floor_char_boundary(log.len().saturating_sub(1000))..]
        );
        Capture::read(&self.file)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Waits for `process`, calling `meanwhile` now and then. Past `limit`, kills it and gives `None`.
pub(crate) fn wait(
    process: &mut Child,
    limit: Duration,
    mut meanwhile: impl FnMut(),
) -> Option<ExitStatus> {
    let start = Instant::now();
    while start.elapsed() < limit {
        if let Some(status) = process.try_wait().unwrap() {
            return Some(status);
        }
        meanwhile();
        std::thread::sleep(Duration::from_millis(10));
    }
    let _ = process.kill();
    let _ = process.wait();
    None
}
