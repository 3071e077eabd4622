//! Confines a process to a few folders, with Landlock where the kernel has it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

pub use kernel::LandlockRules;
use serde::{Deserialize, Serialize};

/// How a native step ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Confinement {
    /// It could read only the system, the toolchains and its scratch folder, and write only that.
    Confined,
    /// It could do whatever its user can.
    Unconfined,
}

impl Confinement {
    /// The name that results use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Confined => "confined",
            Self::Unconfined => "unconfined",
        }
    }

    /// The most that can be had here.
    #[doc(hidden)]
    pub fn of_this_kernel() -> Self {
        if kernel::is_available() { Self::Confined } else { Self::Unconfined }
    }
}

/// What programs need in order to start. All of `/etc` would give root its secrets, and `/proc`
/// the environment of other processes.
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

/// The files and folders that a confined process may use. Unlike a path, an `OsString` serialises
/// whatever its encoding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AllowedPaths {
    readable: Vec<OsString>,
    writable: Vec<OsString>,
}

impl AllowedPaths {
    /// Reading the system and `toolchains`, but nothing in `hidden`, even if it lies inside those.
    pub fn new(toolchains: &[PathBuf], hidden: &[PathBuf]) -> Self {
        let mut access = Self { readable: Vec::new(), writable: vec!["/dev/null".into()] };
        let hidden: Vec<_> = hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
        for path in SYSTEM.iter().map(Path::new).chain(toolchains.iter().map(PathBuf::as_path)) {
            if let Ok(path) = path.canonicalize() {
                access.read_around(&path, &hidden);
            }
        }
        access
    }

    pub fn reading(mut self, path: &Path) -> Self {
        self.readable.push(path.into());
        self
    }

    pub fn writing(mut self, path: &Path) -> Self {
        self.writable.push(path.into());
        self
    }

    /// Landlock can only allow, so a folder that holds something hidden is allowed piece by piece.
    fn read_around(&mut self, path: &Path, hidden: &[PathBuf]) {
        if hidden.iter().any(|hidden| path.starts_with(hidden)) {
            return;
        } else if !hidden.iter().any(|hidden| hidden.starts_with(path)) {
            return self.readable.push(path.into());
        }
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                self.read_around(&entry.path(), hidden);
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

    /// Before this, a confined compiler cannot move a file from one folder to another.
    const OLDEST: ABI = ABI::V2;
    /// An older kernel enforces as much of this as it knows.
    const NEWEST: ABI = ABI::V9;

    pub fn is_available() -> bool {
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        ruleset.handle_access(AccessFs::from_all(OLDEST)).and_then(Ruleset::create).is_ok()
    }

    pub struct LandlockRules(RulesetCreated);

    impl LandlockRules {
        /// Also forbids TCP, and signals and abstract sockets that lead outside.
        pub fn new(access: &AllowedPaths) -> Result<Self> {
            let ruleset = Ruleset::default()
                .handle_access(AccessFs::from_all(NEWEST))?
                .handle_access(AccessNet::from_all(NEWEST))?
                .scope(Scope::from_all(NEWEST))?;
            let writing = AccessFs::from_all(NEWEST) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
            let ruleset = ruleset
                .create()?
                .add_rules(path_beneath_rules(&access.readable, AccessFs::from_read(NEWEST)))?
                .add_rules(path_beneath_rules(&access.writable, writing))?;
            Ok(Self(ruleset))
        }

        /// Binds the calling thread and all that it starts, for good.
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
        let access = AllowedPaths::new(&[root.clone(), root.join("link/bin")], &[root.join("src/repository")]);
        let mut inside: Vec<_> = access.readable.iter().filter(|path| Path::new(path).starts_with(&root)).collect();
        inside.sort();
        assert_eq!(inside, [root.join("bin").as_os_str(), root.join("src/other").as_os_str()]);
    }
}
