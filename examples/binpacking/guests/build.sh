#!/usr/bin/env bash
# Rebuilds the three guests, or with --check tells whether their sources have changed since.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")"
guests=$(pwd -P)
repository=$(cd ../../.. && pwd -P)

sha256() {
    if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

# Tests do not reach the guests, and a checkout's line endings do not change them.
hash_sources() (
    cd "$repository"
    find examples/binpacking/guests guest-sdk/rust wit \
        \( -name target -o -name tests -o -name tests.rs -o -path guest-sdk/rust/Cargo.lock \) -prune -o \
        -type f \( -name '*.rs' -o -name '*.wit' -o -name 'Cargo.*' -o -name build.sh \) -print |
        LC_ALL=C sort |
        while IFS= read -r file; do
            echo "$(tr -d '\r' <"$file" | sha256) $file"
        done | sha256
)

check() {
    if [[ ! -f sources.sha256 || $(tr -d '\r' <sources.sha256) != "$(hash_sources)" ]]; then
        echo "The prebuilt bin packing guests are stale: their sources, the Rust SDK or wit/ changed." >&2
        echo "Run examples/binpacking/guests/build.sh and commit what it writes." >&2
        exit 1
    fi
}

build() {
    local cargo_home=${CARGO_HOME:-$HOME/.cargo} target=${CARGO_TARGET_DIR:-$guests/target}
    local sources registry guest
    sources=$(hash_sources)
    cargo fetch --locked

    # Panic messages hold source paths. Of the prefixes that match, the last one wins.
    local flags=(
        "--remap-path-prefix=$(rustc --print sysroot)=/rust"
        "--remap-path-prefix=$cargo_home=/cargo"
        "--remap-path-prefix=$repository=/wasmeval"
    )
    for registry in "$cargo_home"/registry/src/*; do
        flags+=("--remap-path-prefix=$registry=/crates")
    done
    CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
        cargo build --locked --release --target wasm32-wasip2 --target-dir "$target"

    for guest in evaluator candidate mutator; do
        install -m 644 "$target/wasm32-wasip2/release/$guest.wasm" "../$guest.wasm"
    done
    install -m 644 ../evaluator.wasm ../candidate.wasm ../../weibull/
    echo "$sources" >sources.sha256
}

case "$*" in
"") build ;;
--check) check ;;
*)
    echo "usage: build.sh [--check]" >&2
    exit 2
    ;;
esac
