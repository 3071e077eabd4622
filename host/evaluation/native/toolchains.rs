//! Finds the user's compilers, and makes them available to a build without exposing the rest of the user's home.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::AllowedPaths;
use crate::values::digest::Digest;

/// Tools whose installations are found from the `PATH`. The list is fixed, because a tool that a
/// mission could name would let the mission choose what is readable.
const TOOLS: [&str; 8] = ["cargo", "rustc", "go", "tinygo", "zig", "clang", "cc", "make"];

/// The folders below its `PREFIX` where a tool in `PREFIX/bin` or `PREFIX` keeps its other files.
const PARTS: [&str; 4] = ["lib", "lib64", "libexec", "share/wasi-sysroot"];

/// A `rustc` wrapper that replaces the build folder's path with `/build`.
///
/// Paths of dependencies end up in panic messages, where their length moves other data and so changes fuel. A
/// wrapper adds its flag to the mission's own flags, whereas `RUSTFLAGS` would replace them.
const RUSTC_WRAPPER: &str = r#"#!/bin/sh
exec "$@" "--remap-path-prefix=${0%/*/*}=/build"
"#;

/// The locations of the user's compilers and downloaded packages.
#[derive(Clone)]
pub struct Toolchains {
    path: Vec<PathBuf>,
    /// Further folders that the user has made readable with `WASMEVAL_TOOLCHAINS`.
    added: Vec<PathBuf>,
    home: Option<PathBuf>,
    cargo_home: Option<PathBuf>,
    rustup_home: Option<PathBuf>,
    rustup_toolchain: Option<OsString>,
    go_root: Option<PathBuf>,
    go_modules: Option<PathBuf>,
}

impl Toolchains {
    /// Reads the locations from environment variables. Relative paths are ignored, since they would lead into a
    /// repository.
    pub fn new(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let list = |name| -> Vec<PathBuf> {
            std::env::split_paths(&variable(name).unwrap_or_default()).filter(|path| path.is_absolute()).collect()
        };
        let one = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = one("HOME");
        let at_home = |name| Some(home.as_ref()?.join(name));
        let go_path = list("GOPATH").into_iter().next().or_else(|| at_home("go"));
        Self {
            path: list("PATH"),
            added: list("WASMEVAL_TOOLCHAINS"),
            cargo_home: one("CARGO_HOME").or_else(|| at_home(".cargo")),
            rustup_home: one("RUSTUP_HOME").or_else(|| at_home(".rustup")),
            rustup_toolchain: variable("RUSTUP_TOOLCHAIN"),
            go_root: one("GOROOT"),
            go_modules: one("GOMODCACHE").or_else(|| Some(go_path?.join("pkg/mod"))),
            home,
        }
    }

    /// Returns the paths that a build may read: the system, the compilers and their downloaded packages.
    pub fn allowed_paths(&self, hidden: &[PathBuf]) -> AllowedPaths {
        let mut folders = self.path.clone();
        for tool in self.tools() {
            let Some(folder) = tool.parent() else { continue };
            let prefix = folder.parent().filter(|_| folder.ends_with("bin")).unwrap_or(folder);
            // These paths show that the whole prefix is an installation of Go or TinyGo.
            if prefix.join("pkg/tool").is_dir() || prefix.join("targets/wasip1.json").is_file() {
                folders.push(prefix.to_owned());
            }
            folders.extend(PARTS.map(|part| prefix.join(part)).into_iter().chain([tool.clone()]));
        }
        folders.extend(self.cargo_home.iter().flat_map(|home| [home.join("registry"), home.join("git")]));
        folders.extend([&self.rustup_home, &self.go_root, &self.go_modules].into_iter().flatten().cloned());
        // Some people have their home, or a folder above it, on their `PATH`. That must not make the home readable.
        let home = self.home.as_ref().and_then(|home| home.canonicalize().ok());
        let holds_home = |folder: PathBuf| home.as_ref().is_some_and(|home| home.starts_with(folder));
        folders.retain(|folder| !folder.canonicalize().is_ok_and(holds_home));
        folders.extend(self.added.iter().cloned());
        AllowedPaths::new(&folders, hidden)
    }

    /// Returns a digest that changes when a compiler is installed, removed or upgraded.
    pub fn identity(&self) -> Digest {
        let mut files = self.tools();
        if let Some(home) = &self.rustup_home {
            let toolchains = fs::read_dir(home.join("toolchains")).into_iter().flatten().flatten();
            files.extend(toolchains.map(|entry| entry.path().join("bin/rustc")).chain([home.join("settings.toml")]));
        }
        files.sort();
        let stamp = |file: &PathBuf| (file.clone(), file.metadata().ok().map(|file| (file.len(), file.mtime())));
        let stamps: Vec<_> = files.iter().map(stamp).collect();
        Digest::of(format!("{stamps:?} {:?}", self.rustup_toolchain).as_bytes())
    }

    /// Fills `tools`, an empty folder that the build may only read, and returns the build's whole
    /// environment. `work` is the folder beside it that the build may write.
    pub fn prepare_environment(&self, tools: &Path, work: &Path) -> Result<Vec<(&'static str, OsString)>> {
        let wrapper = tools.join("rustc-wrapper");
        fs::write(&wrapper, RUSTC_WRAPPER)?;
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o700))?;
        let mut variables: Vec<(_, OsString)> = vec![
            ("PATH", std::env::join_paths(&self.path)?),
            ("HOME", work.join("home").into()),
            ("TMPDIR", work.join("tmp").into()),
            ("CARGO_HOME", self.create_cargo_home(tools)?.into()),
            ("CARGO_NET_OFFLINE", "true".into()),
            // Otherwise cargo fails on any settings or workspace above the cache, which it may not read.
            ("__CARGO_TEST_ROOT", work.into()),
            ("RUSTC_WRAPPER", wrapper.into()),
            ("RUSTUP_AUTO_INSTALL", "0".into()),
            ("GOFLAGS", "-trimpath -buildvcs=false".into()),
            ("GOPROXY", "off".into()),
            ("GOTOOLCHAIN", "local".into()),
        ];
        let folders = [("RUSTUP_HOME", &self.rustup_home), ("GOROOT", &self.go_root), ("GOMODCACHE", &self.go_modules)];
        for (name, folder) in folders {
            variables.extend(folder.as_ref().filter(|folder| folder.is_dir()).map(|folder| (name, folder.into())));
        }
        variables.extend(self.rustup_toolchain.clone().map(|name| ("RUSTUP_TOOLCHAIN", name)));
        Ok(variables)
    }

    /// Creates a `CARGO_HOME` that has the user's downloads, but not the user's tokens.
    fn create_cargo_home(&self, tools: &Path) -> Result<PathBuf> {
        let build_home = tools.join("cargo");
        fs::create_dir(&build_home)?;
        let Some(home) = &self.cargo_home else { return Ok(build_home) };
        for name in ["registry", "git"].into_iter().filter(|name| home.join(name).is_dir()) {
            symlink(home.join(name), build_home.join(name))?;
        }
        // Cargo files downloads from a mirror under the mirror's address, so the settings for mirrors are copied.
        let settings = fs::read_to_string(home.join("config.toml")).unwrap_or_default();
        let mut settings: toml::Table = settings.parse().unwrap_or_default();
        settings.retain(|key, _| matches!(key, "source" | "registries"));
        let registries = settings.get_mut("registries").and_then(toml::Value::as_table_mut);
        for registry in registries.into_iter().flatten().filter_map(|(_, registry)| registry.as_table_mut()) {
            registry.retain(|key, _| key == "index");
        }
        fs::write(build_home.join("config.toml"), settings.to_string())?;
        Ok(build_home)
    }

    /// Returns the resolved paths of the known tools that are on the `PATH`.
    fn tools(&self) -> Vec<PathBuf> {
        let find = |name| self.path.iter().map(|folder| folder.join(name)).find(|file| file.is_file());
        TOOLS.into_iter().filter_map(|name| find(name)?.canonicalize().ok()).collect()
    }
}
