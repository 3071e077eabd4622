//! Turns a guest's function symbols into readable names.

use std::fmt::{self, Write};
use std::sync::LazyLock;

use regex::Regex;
use wasmtime::WasmBacktrace;

use crate::values::text;

const MAX_WIDTH: usize = 200;

/// Longer symbols are not demangled, and demangling stops after this many bytes of output.
const MAX_BYTES: usize = 2048;

/// Matches the hashes that Rust's two mangling schemes add to tell crates and instantiations apart.
static HASH: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"::h[0-9a-f]{16}\b|\[[0-9a-f]{8,16}\]").ok());

/// Returns the name of the innermost function, as one short line that is safe to print.
pub fn innermost(stack: &WasmBacktrace) -> Option<String> {
    let symbol = stack.frames().first()?.func_name()?;
    let symbol = &symbol[..symbol.floor_char_boundary(MAX_BYTES)];
    let demangled = (symbol.len() < MAX_BYTES - 4 && is_rust(symbol)).then(|| demangled(stack)).flatten();
    Some(text::one_line(demangled.as_deref().unwrap_or(symbol), MAX_WIDTH)).filter(|name| !name.is_empty())
}

/// Returns whether `symbol` is a mangled Rust name.
///
/// Wasmtime would treat any other name as C++, whose demangler has no limit on its output. C++ names need no
/// demangling anyway, since their linker writes plain names.
fn is_rust(symbol: &str) -> bool {
    if !symbol.bytes().all(|byte| byte.is_ascii_graphic()) {
        return false;
    }
    let Some(mut path) = symbol.strip_prefix("_ZN") else { return symbol.starts_with("_R") };
    loop {
        let rest = path.trim_start_matches(|character: char| character.is_ascii_digit());
        match path[..path.len() - rest.len()].parse().ok().and_then(|length: usize| rest.get(length..)) {
            Some(rest) => path = rest,
            None => return path == "E" || path.starts_with("E.llvm."),
        }
    }
}

/// Demangles the innermost frame's name. Wasmtime demangles only when it prints a backtrace, so the name is taken
/// from the printed text.
fn demangled(stack: &WasmBacktrace) -> Option<String> {
    let module = stack.frames().first()?.module().name().unwrap_or("<unknown>");
    if module.len() > MAX_WIDTH || module.contains('\n') {
        return None;
    }
    let mut printed = TwoLines(String::new());
    // `TwoLines` returns an error on purpose, to stop the printing early.
    let _ = write!(printed, "{stack}");
    let (_, name) = printed.0.lines().nth(1)?.split_once(&format!("{module}!"))?;
    Some(HASH.as_ref()?.replace_all(name, "").into_owned())
}

/// A writer that fails once it has two lines or [`MAX_BYTES`] bytes.
struct TwoLines(String);

impl Write for TwoLines {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let is_done = text.contains('\n') && self.0.contains('\n');
        self.0.push_str(text);
        if is_done || self.0.len() > MAX_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}
