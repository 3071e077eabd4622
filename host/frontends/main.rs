//! The `wasmeval` program.

fn main() -> std::process::ExitCode {
    wasmeval::cli::main()
}
