"""Fetches the pinned tools and sources, and checks each by its SHA-256."""

import hashlib
import http.client
import importlib.util
import os
import ssl
import sys
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from failure import BuildError
from processes import Command, run
from workspace import RECIPE, Workspace

ATTEMPTS = 3
TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Archive:
    url: str
    sha256: str

    def path(self, workspace: Workspace) -> Path:
        return workspace.downloads / self.url.rpartition("/")[2]


NUMPY_SOURCE = Archive(
    "https://files.pythonhosted.org/packages/d0/ad/"
    "fed0499ce6a338d2a03ebae59cd15093910c8875328855781952abf6c2fe/numpy-2.4.6.tar.gz",
    "f3a3570c4a2a16746ac2c31a7c7c7b0c186b95ce902e33db6f28094ed7387dda",
)
# The runtime's own patch release. Only the headers are used, so one package serves every platform.
CPYTHON = Archive(
    "https://conda.anaconda.org/conda-forge/linux-64/python-3.14.0-h32b2ec7_103_cp314.conda",
    "0b2b29d9de342b1a5fb4ef38dcce6e8d5edcd51f6f3dd29e62bca1f58a217d5d",
)


def download_wheels(workspace: Workspace) -> None:
    # pip keeps the user's settings, since they may name an index or a proxy.
    options = ["--require-hashes", "--only-binary=:all:", "--no-deps", "--no-input", "--disable-pip-version-check"]
    run(
        [*find_pip(workspace), "download", *options, "-r", RECIPE / "requirements.txt", "-d", workspace.downloads],
        purpose="downloading zig and Cython with pip",
        next_step="Check that pip reaches PyPI, and that this is Linux or macOS 13 or later, on x86-64 or arm64",
        folder=workspace.root,
        environment=os.environ | {"PIP_REQUIRE_VIRTUALENV": "false"},
    )


def find_pip(workspace: Workspace) -> Command:
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    run(
        [sys.executable, "-m", "venv", "venv"],
        purpose=f"{sys.executable} has no pip, and making a virtual environment with one",
        next_step="Install pip or venv for it (python3-venv on Debian and Ubuntu)",
        folder=workspace.root,
        environment=os.environ,
    )
    return [workspace.root / "venv/bin/python", "-m", "pip"]


def download_archive(workspace: Workspace, archive: Archive) -> None:
    content = fetch(archive.url)
    digest = hashlib.sha256(content).hexdigest()
    if digest != archive.sha256:
        raise BuildError(
            f"{archive.url} has the SHA-256 {digest}, not {archive.sha256}",
            "Check whether a proxy changes downloads, then try again",
        )
    archive.path(workspace).write_bytes(content)


def fetch(url: str, attempts: int = ATTEMPTS) -> bytes:
    request = urllib.request.Request(url, headers={"User-Agent": "wasmeval"})
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS, context=trusted_authorities()) as response:
            return bytes(response.read())
    except (OSError, http.client.HTTPException) as error:
        if attempts == 1:
            raise BuildError(
                f"cannot download {url}: {error}",
                "Check the connection, set HTTPS_PROXY or SSL_CERT_FILE if your network needs them, and try again",
            ) from error
    time.sleep(1)
    return fetch(url, attempts - 1)


def trusted_authorities() -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Python from python.org comes with no certificates on macOS, but the system has this bundle.
    system_bundle = Path("/etc/ssl/cert.pem")
    if sys.platform == "darwin" and system_bundle.exists():
        context.load_verify_locations(system_bundle)
    return context
