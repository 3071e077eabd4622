//! Turns a guest's symbols into names for people.

use std::fmt::{self, Write};
use std::sync::LazyLock;

use regex::Regex;
use wasmtime::WasmBacktrace;

use crate::values::text;

const MAX_WIDTH: usize = 200;

/// Longer symbols are not demangled, and demangling stops after this much.
const MAX_BYTES: usize = 2048;

/// What tells crates and instantiations apart in Rust's two manglings.
static HASH: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"::h[0-9a-f]{16}\b|\[[0-9a-f]{8,16}\]").ok());

/// The name of the innermost function, as one short and inert line.
pub fn innermost(stack: &WasmBacktrace) -> Option<String> {
    let symbol = stack.frames().first()?.func_name()?;
    let symbol = &symbol[..symbol.floor_char_boundary(MAX_BYTES)];
    let demangled = (symbol.len() < MAX_BYTES - 4 && is_rust(symbol)).then(|| demangled(stack)).flatten();
    Some(text::one_line(demangled.as_deref().unwrap_or(symbol), MAX_WIDTH)).filter(|name| !name.is_empty())
}

/// Wasmtime would take any other name for C++, whose demangler has no limit on its output. C++
/// needs none, since its linker writes plain names.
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

/// Wasmtime demangles only as it prints a backtrace, so this reads the first frame's line.
fn demangled(stack: &WasmBacktrace) -> Option<String> {
    let module = stack.frames().first()?.module().name().unwrap_or("<unknown>");
    if module.len() > MAX_WIDTH || module.contains('\n') {
        return None;
    }
    let mut printed = TwoLines(String::new());
    // An error is how the printing is cut short.
    let _ = write!(printed, "{stack}");
    let (_, name) = printed.0.lines().nth(1)?.split_once(&format!("{module}!"))?;
    Some(HASH.as_ref()?.replace_all(name, "").into_owned())
}

struct TwoLines(String);

impl Write for TwoLines {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let is_done = text.contains('\n') && self.0.contains('\n');
        self.0.push_str(text);
        if is_done || self.0.len() > MAX_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}
