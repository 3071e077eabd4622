#!/usr/bin/env bash
# Rebuilds bridge.wasm, which needs zig. With --check, tells whether its sources have changed since.
#
# It is kept prebuilt so that Python needs no compiler on a user's machine.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

sources=(*.c ../../runtime/host.c)
digest=$(cat "${sources[@]}" ./*.h ../../runtime/host.h build.sh | git hash-object --stdin)

if [[ ${1:-} == --check ]]; then
    [[ $digest == "$(<sources.digest)" ]] && exit 0
    echo "bridge.wasm is stale. Run guest-sdk/python/native/build.sh and commit what it writes." >&2
    exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
for source in "${sources[@]}"; do
    zig cc -target wasm32-wasi -mcpu=lime1 -std=c23 -O2 -g0 -fPIC -fvisibility=hidden -fno-sanitize=all \
        -fno-stack-protector -Wall -Wextra -Werror -c "$source" -o "$scratch/$(basename "$source").o"
done
zig wasm-ld --shared --experimental-pic --unresolved-symbols=import-dynamic --strip-all "$scratch"/*.o -o bridge.wasm
chmod 644 bridge.wasm
echo "$digest" >sources.digest
