//! Provides Zig as a C compiler for WASI. Zig is unpacked from its Python wheel, and deleted after the build.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::builder::RuntimeBuilder;
use super::download::PinnedPackage;

pub const VERSION: &str = "0.17.1";

fn wheel() -> Result<PinnedPackage> {
    Ok(match (OS, ARCH) {
        ("linux", "x86_64") => PinnedPackage {
            url: "https://files.pythonhosted.org/packages/59/e3/2a34676370a11c36b7cd04ffb2439c1089c0530cf4b01408c77cf7f8d9c3/ziglang-0.17.1-py3-none-manylinux_2_12_x86_64.manylinux2010_x86_64.musllinux_1_1_x86_64.whl",
            sha256: "ea6cc5d87b033cf0aedfbc8f9549a908cae6c50ac31f1698188fa48a74524b54",
        },
        ("linux", "aarch64") => PinnedPackage {
            url: "https://files.pythonhosted.org/packages/91/72/bb7c4f098ba3e535fa2ebefd9f26327ba63fb0672562959255cb5dd37aff/ziglang-0.17.1-py3-none-manylinux_2_17_aarch64.manylinux2014_aarch64.musllinux_1_1_aarch64.whl",
            sha256: "b7c5f02fccd40f89b999ee16a1f5ddced56e6182370f8affe494bcf8a28cf07e",
        },
        ("macos", "x86_64") => PinnedPackage {
            url: "https://files.pythonhosted.org/packages/17/f6/f4dfc8cf0e510980fda251a8edf99823b9446f5d7a2a6a24801e55e09c28/ziglang-0.17.1-py3-none-macosx_13_0_x86_64.whl",
            sha256: "4e0b4b9c02b8d0d220e9948010f860b62ff11d96abb39762eca5fa2ef3f7bc97",
        },
        ("macos", "aarch64") => PinnedPackage {
            url: "https://files.pythonhosted.org/packages/ea/e1/4a9a97324fcf2d292c14a2e0121ea0df86c01d0c307ea24fa35aebaccd15/ziglang-0.17.1-py3-none-macosx_13_0_arm64.whl",
            sha256: "09953b6af7f64168b915180a42774f520f92d86ef6331b28e33915c7e1f0bb23",
        },
        _ => bail!("no compiler is pinned for {OS} on {ARCH}; use `wasmeval runtime install FILE`"),
    })
}

/// Unpacks Zig, and returns a `zig cc` command that uses none of the user's environment or caches.
pub fn c_compiler(builder: &RuntimeBuilder<'_>) -> Result<Command> {
    let wheel = builder.download(&wheel()?)?;
    builder.report_step("unpacking the compiler");
    let temp_folder = builder.temp_folder();
    let mut wheel = zip::ZipArchive::new(io::Cursor::new(wheel)).context("Zig's wheel is not a zip file")?;
    for index in 0..wheel.len() {
        ensure!(!builder.cancel.is_cancelled(), "cancelled");
        let mut member = wheel.by_index(index)?;
        if let Some(name) = member.enclosed_name().filter(|name| member.is_file() && is_needed(name)) {
            let path = temp_folder.join(name);
            extract(&mut member, &path).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    let mut command = Command::new(temp_folder.join("ziglang/zig"));
    command.arg("cc").env_clear();
    command.envs(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"].map(|name| (name, temp_folder.join("zig-cache"))));
    Ok(command)
}

/// Returns whether a file of the wheel is needed for WASI. Half of the wheel is C libraries for other systems.
fn is_needed(path: &Path) -> bool {
    const OF_LIBC: [&str; 4] = ["musl/", "wasi/", "include/generic-musl/", "include/wasm-wasi-musl/"];
    path.strip_prefix("ziglang/lib/libc/").ok().is_none_or(|rest| OF_LIBC.iter().any(|part| rest.starts_with(part)))
}

fn extract(member: &mut impl Read, path: &Path) -> io::Result<u64> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    io::copy(member, &mut File::options().write(true).create_new(true).mode(0o700).open(path)?)
}
