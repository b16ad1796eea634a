//! Runs a program, or part of a test, in a process of its own with its own port, cache and server.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use crate::capture::{Capture, trace};
use crate::server::{Port, Server, wait};

const CHILD: &str = "TESTKIT_CHILD";
const DIR: &str = "TESTKIT_DIR";

/// How to run a program under test.
///
/// With a server, `KERNELSCOPE_WAIT` and `TRACY_NO_EXIT` are set, so that nothing is missed. Sources
/// are cached under the run's directory, through `XDG_CACHE_HOME`.
#[derive(Debug)]
#[must_use]
pub struct Scenario {
    env: Vec<(OsString, OsString)>,
    with_server: bool,
    with_trace: bool,
    may_fail: bool,
    limit: Duration,
    dir: TempDir,
}

/// What a program did.
#[derive(Debug)]
pub struct Run {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// What the server that was connected at the end saved. Empty if there was none.
    pub capture: Capture,
    /// What the servers that left before the end saved.
    pub earlier_captures: Vec<Capture>,
    dir: TempDir,
}

impl Run {
    /// The directory that the program knew as [`scratch_dir`].
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }
}

impl Default for Scenario {
    fn default() -> Self {
        Self::new()
    }
}

impl Scenario {
    /// With a server, and a limit of three minutes.
    pub fn new() -> Self {
        let limit = Duration::from_secs(180);
        Self {
            env: Vec::new(),
            with_server: true,
            with_trace: false,
            may_fail: false,
            limit,
            dir: TempDir::new().unwrap(),
        }
    }

    /// The directory that the program will know as [`scratch_dir`].
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Sets a variable for the program.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env
            .push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Starts no server, unless the program asks for one through [`viewer`].
    pub fn without_server(self) -> Self {
        self.with_server(false)
    }

    /// Starts a server only if `wanted`, as for a test that is also built without Tracy.
    pub fn with_server(self, wanted: bool) -> Self {
        Self {
            with_server: wanted,
            with_trace: false,
            ..self
        }
    }

    /// Fills [`Run::capture`] in any build: from a server if it has Tracy, and else from a trace file.
    pub fn captured(self, has_tracy: bool) -> Self {
        Self {
            with_server: has_tracy,
            with_trace: !has_tracy,
            ..self
        }
    }

    /// Leaves the exit status to the test.
    pub fn may_fail(self) -> Self {
        Self {
            may_fail: true,
            ..self
        }
    }

    /// Changes how long the program may take.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// Runs `part` in a copy of this test, which starts from the top and exits after `part`. So a
    /// test has one such call, though it may be in a loop that varies [`env`](Self::env).
    #[track_caller]
    pub fn run(self, part: impl FnOnce()) -> Run {
        let caller = Location::caller().to_string();
        if let Ok(wanted) = std::env::var(CHILD) {
            assert_eq!(
                caller, wanted,
                "a test can have only one call of `Scenario::run`"
            );
            part();
            drop(self);
            File::create(scratch_dir().join("part-ran")).unwrap();
            std::process::exit(0);
        }
        let test = std::thread::current()
            .name()
            .expect("a test's thread has its name")
            .to_owned();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--exact", &test, "--nocapture", "--include-ignored"])
            .env(CHILD, caller);
        let run = self.command(&mut command);
        assert!(
            !run.status.success() || run.dir().join("part-ran").exists(),
            "no test is called {test}"
        );
        run
    }

    /// Runs another program. Panics if it passes its time limit or fails, or if a server does.
    pub fn command(self, command: &mut Command) -> Run {
        let (port, dir) = (Port::reserve(), self.dir.path());
        let mut env = vec![
            ("TRACY_PORT".into(), port.number.to_string().into()),
            ("XDG_CACHE_HOME".into(), dir.join("cache").into()),
            (DIR.into(), dir.into()),
        ];
        if self.with_server {
            env.extend(
                [("KERNELSCOPE_WAIT", "60"), ("TRACY_NO_EXIT", "1")]
                    .map(|(k, v)| (k.into(), v.into())),
            );
        }
        let trace_file = self.with_trace.then(|| dir.join("capture.json"));
        env.extend(
            trace_file
                .iter()
                .map(|file| ("KERNELSCOPE_TRACE".into(), file.into())),
        );
        let given: Vec<_> = command
            .get_envs()
            .map(|(name, _)| name.to_owned())
            .collect();
        env.retain(|(name, _): &(OsString, OsString)| !given.contains(name));
        let start_server = || Server::start(&port, &dir.join("capture.tracy"));
        let mut server = self.with_server.then(start_server);
        let mut process = command
            .envs(env.into_iter().chain(self.env))
            .stdin(Stdio::null())
            .stdout(File::create(dir.join("stdout")).unwrap())
            .stderr(File::create(dir.join("stderr")).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));

        let (mut earlier_captures, mut stopped) = (Vec::new(), None::<Server>);
        let status = wait(&mut process, self.limit, || {
            let Some(request) = Viewer::ALL
                .into_iter()
                .find(|request| request.file(dir).exists())
            else {
                return;
            };
            match (request, server.take()) {
                (Viewer::Connect, _) => server = Some(start_server()),
                (Viewer::Leave, Some(server)) => {
                    server.interrupt();
                    earlier_captures.push(server.finish(self.limit));
                }
                (Viewer::Stop, Some(stopping)) => stopped.insert(stopping).signal("STOP"),
                (Viewer::Continue, _) => server = stopped.take().inspect(|it| it.signal("CONT")),
                (Viewer::Leave | Viewer::Die | Viewer::Stop, _) => {}
            }
            fs::remove_file(request.file(dir)).unwrap();
        });

        let read = |name| String::from_utf8_lossy(&fs::read(dir.join(name)).unwrap()).into_owned();
        let (stdout, stderr) = (read("stdout"), read("stderr"));
        let status = status
            .filter(|status| status.success() || self.may_fail)
            .unwrap_or_else(|| {
                let ending = status.map_or("passed its time limit".to_owned(), |status| {
                    status.to_string()
                });
                panic!("{command:?}: {ending}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
            });
        let capture = server
            .map(|server| server.finish(self.limit))
            .or_else(|| trace_file.as_deref().map(trace::read))
            .unwrap_or_default();
        Run {
            status,
            stdout,
            stderr,
            capture,
            earlier_captures,
            dir: self.dir,
        }
    }
}

/// In a program under test, a directory that the test can read afterwards.
pub fn scratch_dir() -> PathBuf {
    std::env::var_os(DIR)
        .expect("this runs outside a scenario")
        .into()
}

/// What a program under test can ask of the server.
#[derive(Clone, Copy, Debug)]
pub enum Viewer {
    /// Start a new one. It connects soon after.
    Connect,
    /// Disconnect, and save to [`Run::earlier_captures`].
    Leave,
    /// Be killed.
    Die,
    /// Stop, as at a breakpoint. One that is still stopped at the end saves nothing.
    Stop,
    /// Go on after stopping.
    Continue,
}

impl Viewer {
    const ALL: [Self; 5] = [
        Self::Connect,
        Self::Leave,
        Self::Die,
        Self::Stop,
        Self::Continue,
    ];

    fn file(self, dir: &Path) -> PathBuf {
        dir.join(format!("viewer-{self:?}"))
    }
}

/// In a program under test, has the test carry out `request`, and waits until it has.
pub fn viewer(request: Viewer) {
    let file = request.file(&scratch_dir());
    File::create(&file).unwrap();
    while file.exists() {
        std::thread::sleep(Duration::from_millis(5));
    }
}
