//! A profiled program, and viewers of its own user and of a stranger.
//!
//! Under root the stranger is the user `nobody`. Any other user cannot become someone else, and so plays
//! the stranger to a program that is told that it has another owner.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Lines, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use tempfile::TempDir;
use testkit::{Port, Server};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/access");
const NOBODY: u32 = 65534;
const LIMIT: Duration = Duration::from_secs(120);

fn own_id() -> u32 {
    // SAFETY: this takes no argument, and cannot fail.
    unsafe { libc::geteuid() }
}

pub fn strangers_id() -> u32 {
    if own_id() == 0 { NOBODY } else { own_id() }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Who {
    Owner,
    Stranger,
}

/// The directory with the program and the plug-in. `cargo test --test access` does not build them.
static EXAMPLES: LazyLock<PathBuf> = LazyLock::new(|| {
    let features = [
        ("profile", true),
        ("run", cfg!(feature = "run")),
        ("vulkan", cfg!(feature = "vulkan")),
        ("cuda", cfg!(feature = "cuda")),
    ];
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args("build --quiet --example access-program --example access-plugin".split(' '));
    for (feature, _) in features.iter().filter(|(_, is_on)| *is_on) {
        cargo.args(["--features", feature]);
    }
    assert!(cargo.current_dir(HERE).status().unwrap().success());
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("../debug/examples")
});

pub fn executable() -> Command {
    Command::new(EXAMPLES.join("access-program"))
}

pub fn plugin_in_python() -> Command {
    let mut python = Command::new("python3");
    (python.arg(format!("{HERE}/host.py"))).arg(EXAMPLES.join("libaccess_plugin.so"));
    python
}

pub struct Program {
    process: Child,
    echoes: Lines<BufReader<ChildStdout>>,
    pub port: Port,
    dir: TempDir,
}

impl Program {
    /// Returns once `main` runs, and so Tracy listens.
    pub fn start(command: &mut Command) -> Self {
        let (port, dir) = (Port::reserve(), TempDir::new().unwrap());
        fs::set_permissions(&dir, PermissionsExt::from_mode(0o777)).unwrap();
        if own_id() != 0 {
            let library = dir.path().join("other_owner.so");
            let mut cc = Command::new("cc");
            cc.args(["-shared", "-fPIC", "other_owner.c", "-o"])
                .arg(&library);
            assert!(cc.current_dir(HERE).status().unwrap().success());
            command.env("LD_PRELOAD", library);
        }
        if !command.get_envs().any(|(name, _)| name == "SUDO_UID") {
            command.env_remove("SUDO_UID");
        }
        let mut process = (command.current_dir(&dir))
            .env("TRACY_PORT", port.number.to_string())
            .env("XDG_CACHE_HOME", dir.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(dir.path().join("stderr")).unwrap())
            .spawn()
            .unwrap();
        let echoes = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut program = Self {
            process,
            echoes,
            port,
            dir,
        };
        program.step("nothing");
        program
    }

    pub fn step(&mut self, step: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{step}").unwrap();
        let echo = self.echoes.next().map(Result::unwrap);
        assert_eq!(echo.as_deref(), Some(step), "{}", self.stderr());
    }

    fn stderr(&self) -> String {
        fs::read_to_string(self.dir.path().join("stderr")).unwrap()
    }

    /// Tells a program that is not root's whose connection comes next.
    fn expect(&self, who: Who) {
        let file = self.dir.path().join("other-owner");
        match who {
            Who::Owner => drop(fs::remove_file(file)),
            Who::Stranger => drop(File::create(file).unwrap()),
        }
    }

    pub fn viewer(&self, who: Who) -> Server {
        self.expect(who);
        self.viewer_at(who, &self.port)
    }

    fn viewer_at(&self, who: Who, port: &Port) -> Server {
        let dir = TempDir::new_in(&self.dir).unwrap().keep();
        let mut command = Server::command();
        if who == Who::Stranger && own_id() == 0 {
            // The server may be installed where only root can reach it. Had this process written the
            // copy, a child of another test could still have it open, and it would not start.
            let mut cp = Command::new("cp");
            assert!(
                cp.arg(command.get_program())
                    .arg(dir.join("server"))
                    .status()
                    .unwrap()
                    .success()
            );
            std::os::unix::fs::chown(&dir, Some(NOBODY), None).unwrap();
            command = Command::new(dir.join("server"));
            command.uid(NOBODY).gid(NOBODY);
        }
        Server::start_with(command, port, &dir.join("capture.tracy"))
    }

    /// A stranger's viewer that reaches the program through a port that `who` forwards, as `ssh -L` does.
    pub fn viewer_forwarded_by(&self, who: Who) -> Server {
        let port = Port::reserve();
        let listener = TcpListener::bind(("127.0.0.1", port.number)).unwrap();
        let server = self.viewer_at(Who::Stranger, &port);
        let (near, _) = listener.accept().unwrap();
        let far = self.connect(who);
        for (from, to) in [(&near, &far), (&far, &near)] {
            let [mut from, mut to] = [from, to].map(|it| it.try_clone().unwrap());
            std::thread::spawn(move || {
                let _ = std::io::copy(&mut from, &mut to);
                let _ = to.shutdown(Shutdown::Both);
            });
        }
        server
    }

    /// A connection to Tracy's port on which nothing has been said.
    pub fn connect(&self, who: Who) -> TcpStream {
        self.expect(who);
        let port = self.port.number;
        let connect = move || {
            if who == Who::Stranger {
                // SAFETY: this takes no pointer. It changes who owns the sockets of this thread alone.
                unsafe { libc::setfsuid(strangers_id()) };
            }
            TcpStream::connect(("127.0.0.1", port)).unwrap()
        };
        std::thread::spawn(connect).join().unwrap()
    }

    /// Ends the program, and gives the lines that it wrote to standard error.
    pub fn finish(mut self) -> Vec<String> {
        self.end();
        self.stderr().lines().map(str::to_owned).collect()
    }

    fn end(&mut self) {
        drop(self.process.stdin.take());
        assert!(self.process.wait().unwrap().success(), "{}", self.stderr());
    }

    /// Checks that `viewer` saves the program's one launch, and then does as [`finish`](Self::finish).
    pub fn finish_before(mut self, viewer: Server) -> Vec<String> {
        self.step("wait for a viewer");
        self.step("launch");
        self.end();
        assert_eq!(viewer.finish(LIMIT).zones_of("k").len(), 1);
        self.finish()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
