"""Puts the wasmeval binary into the wheel: the one that WASMEVAL_BINARY names, or else one that cargo builds."""

import json
import os
import shutil
import subprocess
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


class BinaryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        binary = os.path.abspath(os.environ.get("WASMEVAL_BINARY") or self.build_binary())
        # Only auditwheel can tell whether a binary deserves a portable Linux tag.
        platform = next(tag for tag in platform_tags() if not tag.startswith(("manylinux", "musllinux")))
        build_data.update(pure_python=False, tag=f"py3-none-{platform}", shared_scripts={binary: "wasmeval"})

    def build_binary(self) -> str:
        if not shutil.which("cargo"):
            raise RuntimeError("cargo was not found; install Rust, or name a built wasmeval in WASMEVAL_BINARY")
        command = "cargo build --locked --release --bin wasmeval --message-format json-render-diagnostics"
        built = subprocess.run(command.split(), cwd=self.root, stdout=subprocess.PIPE, check=True)
        messages = map(json.loads, built.stdout.splitlines())
        return next(str(message["executable"]) for message in messages if message.get("executable"))
