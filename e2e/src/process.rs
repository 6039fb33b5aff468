//! Child processes, scratch folders and ports, none of which outlive this process.

use std::{
    env,
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

pub use nix::sys::signal::Signal;
use nix::unistd::{Pid, getuid};
use parking_lot::Mutex;

/// Below Linux's range for outgoing connections, which could otherwise take a port between choice and use.
const PORTS: std::ops::Range<u32> = 20_000..32_000;
const LOG_TAIL: usize = 40;

/// A shell that waits for our end of its pipe to close, which even `kill -9` brings about, and then kills the
/// process group that all our children join.
struct Janitor {
    group: i32,
    scratch: PathBuf,
    _pipes: [Child; 2],
}

static JANITOR: LazyLock<Janitor> = LazyLock::new(|| {
    let scratch = tempfile::Builder::new().prefix("vpa-e2e-").tempdir().unwrap().keep();
    let detached = |command: &mut Command| {
        command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let leader = detached(&mut Command::new("cat"));
    let script = r#"read -r _; kill -s KILL -- "-$1"; sleep 1; [ -n "$E2E_KEEP" ] || rm -rf -- "$2""#;
    let shell =
        detached(Command::new("sh").args(["-c", script, "janitor", &leader.id().to_string()]).arg(&scratch));
    Janitor { group: leader.id().try_into().unwrap(), scratch, _pipes: [leader, shell] }
});

/// A new folder, removed when this process ends unless `$E2E_KEEP` is set.
pub fn scratch(name: &str) -> PathBuf {
    tempfile::Builder::new().prefix(&format!("{name}-")).tempdir_in(&JANITOR.scratch).unwrap().keep()
}

/// A free TCP port, locked against other test runs on this machine until dropped.
pub struct Port {
    pub number: u16,
    _lock: File,
}

impl Port {
    pub fn reserve() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let locks = env::temp_dir().join(format!("vpa-e2e-ports-{}", getuid()));
        fs::create_dir_all(&locks).unwrap();
        let mut candidates =
            PORTS.map(|_| PORTS.start + NEXT.fetch_add(1, Ordering::Relaxed) % PORTS.len() as u32);
        let free = candidates.find_map(|number| {
            let lock = File::create(locks.join(number.to_string())).unwrap();
            let number = u16::try_from(number).unwrap();
            lock.try_lock().ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _lock: lock })
        });
        free.expect("no free port")
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}

/// A child with its output in a file. Dropping it kills it, and prints the end of the log if a test has failed.
pub struct Process {
    child: Mutex<Child>,
    log: PathBuf,
}

impl Process {
    /// Output is appended to `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Self {
        let output = File::options().create(true).append(true).open(log).unwrap();
        command
            .process_group(JANITOR.group)
            .stdin(Stdio::null())
            .stdout(output.try_clone().unwrap())
            .stderr(output);
        let child =
            command.spawn().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        Self { child: Mutex::new(child), log: log.to_owned() }
    }

    pub fn id(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().unwrap()
    }

    #[track_caller]
    pub fn assert_running(&self) {
        if let Some(status) = self.exit_status() {
            panic!("{} has ended: {status}", self.log.file_stem().unwrap().display());
        }
    }

    /// Does nothing once the process has ended, when its id may be another's.
    pub fn signal(&self, signal: Signal) {
        if self.exit_status().is_none() {
            nix::sys::signal::kill(Pid::from_raw(self.id().try_into().unwrap()), signal).unwrap();
        }
    }

    /// `kill -9`, and waits.
    pub fn kill(&self) {
        let mut child = self.child.lock();
        let _ = child.kill();
        let _ = child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = &lines[lines.len().saturating_sub(LOG_TAIL)..];
            eprintln!("--- end of {}\n{}", self.log.display(), tail.join("\n"));
        }
    }
}
