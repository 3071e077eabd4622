//! Confines a process to a few folders, with Landlock where the kernel has it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

pub use kernel::LandlockRules;
use serde::{Deserialize, Serialize};

/// Whether a native step was restricted to a few folders when it ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Confinement {
    /// The step could read only the system, the toolchains and its own build folder, and could write only that folder.
    Confined,
    /// The step could do whatever the user can.
    Unconfined,
}

impl Confinement {
    /// Returns the name that results use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Confined => "confined",
            Self::Unconfined => "unconfined",
        }
    }

    /// Returns the strictest confinement that this machine's kernel supports.
    #[doc(hidden)]
    pub fn of_this_kernel() -> Self {
        if kernel::is_available() { Self::Confined } else { Self::Unconfined }
    }
}

/// The system paths that programs need in order to start. `/etc` and `/proc` are not allowed as a whole: `/etc`
/// would expose secrets to a build that runs as root, and `/proc` would expose the environment of other processes.
const SYSTEM: [&str; 25] = [
    "/bin",
    "/lib",
    "/lib32",
    "/lib64",
    "/sbin",
    "/usr",
    "/gnu/store",
    "/nix/store",
    "/etc/group",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/localtime",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/ssl/openssl.cnf",
    "/dev/random",
    "/dev/urandom",
    "/dev/zero",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/stat",
    "/sys/devices/system/cpu",
    "/sys/kernel/mm/transparent_hugepage",
];

/// The files and folders that a confined process may use. They are held as `OsString`s, because a `PathBuf` cannot
/// be serialised unless it is UTF-8.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AllowedPaths {
    readable: Vec<OsString>,
    writable: Vec<OsString>,
}

impl AllowedPaths {
    /// Allows reading the system and `toolchains`, except for anything in `hidden`.
    pub fn new(toolchains: &[PathBuf], hidden: &[PathBuf]) -> Self {
        let mut allowed = Self { readable: Vec::new(), writable: vec!["/dev/null".into()] };
        let hidden: Vec<_> = hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
        for path in SYSTEM.iter().map(Path::new).chain(toolchains.iter().map(PathBuf::as_path)) {
            if let Ok(path) = path.canonicalize() {
                allowed.allow_reading_except(&path, &hidden);
            }
        }
        allowed
    }

    pub fn reading(mut self, path: &Path) -> Self {
        self.readable.push(path.into());
        self
    }

    pub fn writing(mut self, path: &Path) -> Self {
        self.writable.push(path.into());
        self
    }

    /// Allows reading `path`, except for anything in `hidden`. Landlock has no rules that deny, so a folder that
    /// contains a hidden path is allowed entry by entry.
    fn allow_reading_except(&mut self, path: &Path, hidden: &[PathBuf]) {
        if hidden.iter().any(|hidden| path.starts_with(hidden)) {
            return;
        } else if !hidden.iter().any(|hidden| hidden.starts_with(path)) {
            return self.readable.push(path.into());
        }
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                self.allow_reading_except(&entry.path(), hidden);
            }
        }
    }
}

#[cfg(target_os = "linux")]
mod kernel {
    use std::io;

    use anyhow::Result;
    use landlock::{
        ABI, Access as _, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
        RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
    };

    use super::AllowedPaths;

    /// Under an older Landlock, a confined compiler cannot move a file from one folder to another.
    const OLDEST: ABI = ABI::V2;
    /// An older kernel enforces the parts of this version that it supports.
    const NEWEST: ABI = ABI::V9;

    pub fn is_available() -> bool {
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        ruleset.handle_access(AccessFs::from_all(OLDEST)).and_then(Ruleset::create).is_ok()
    }

    /// A Landlock ruleset that is ready to be enforced.
    pub struct LandlockRules(RulesetCreated);

    impl LandlockRules {
        /// Builds rules that allow only the given paths. They also forbid TCP, and any signal or abstract socket
        /// that reaches an unconfined process.
        pub fn new(allowed: &AllowedPaths) -> Result<Self> {
            let ruleset = Ruleset::default()
                .handle_access(AccessFs::from_all(NEWEST))?
                .handle_access(AccessNet::from_all(NEWEST))?
                .scope(Scope::from_all(NEWEST))?;
            let writing = AccessFs::from_all(NEWEST) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
            let ruleset = ruleset
                .create()?
                .add_rules(path_beneath_rules(&allowed.readable, AccessFs::from_read(NEWEST)))?
                .add_rules(path_beneath_rules(&allowed.writable, writing))?;
            Ok(Self(ruleset))
        }

        /// Confines the calling thread and everything that it starts. This cannot be undone.
        pub fn enforce(&self) -> io::Result<()> {
            match self.0.try_clone()?.restrict_self() {
                Ok(status) if status.ruleset != RulesetStatus::NotEnforced => Ok(()),
                _ => Err(io::ErrorKind::Unsupported.into()),
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    pub fn is_available() -> bool {
        false
    }

    /// A stand-in for systems without Landlock, which can never be constructed.
    pub enum LandlockRules {}

    impl LandlockRules {
        pub fn new(_: &super::AllowedPaths) -> anyhow::Result<Self> {
            anyhow::bail!("this system has no Landlock")
        }

        pub fn enforce(&self) -> std::io::Result<()> {
            match *self {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_inside_a_toolchain_folder_stays_hidden() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        for folder in ["bin", "src/other", "src/repository/bin"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        std::os::unix::fs::symlink("src/repository", root.join("link")).unwrap();
        let allowed = AllowedPaths::new(&[root.clone(), root.join("link/bin")], &[root.join("src/repository")]);
        let mut inside: Vec<_> = allowed.readable.iter().filter(|path| Path::new(path).starts_with(&root)).collect();
        inside.sort();
        assert_eq!(inside, [root.join("bin").as_os_str(), root.join("src/other").as_os_str()]);
    }
}
