"""Runs the main step of action.yml in a checkout like the one that GitHub makes of a pull request."""

import json
import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/action-check"


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.check_output([*command, *arguments], cwd=folder, text=True).strip()


def commit(folder, score):
    (folder / "evaluate.py").write_text(f"def evaluate(candidate):\n    return {{'pass': True, 'score': {score}}}\n")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", f"Score {score}")


@pytest.fixture
def origin(tmp_path):
    """Its branch `change` rewrites the judge in the commit before its last, and `merge` merges that."""
    folder = tmp_path / "origin"
    git(tmp_path, "init", "-qb", "main", "origin")
    (folder / "wasmeval.toml").write_text("evaluator = 'evaluate.py'")
    commit(folder, 1)
    git(folder, "switch", "-qc", "change")
    commit(folder, 2)
    git(folder, "commit", "-qm", "Nothing", "--allow-empty")
    git(folder, "switch", "-qc", "merge", "main")
    git(folder, "merge", "-q", "--no-ff", "--no-edit", "change")
    return folder


def run(origin, branch, *clone_flags, **inputs):
    temporary = origin.parent
    git(temporary, "clone", "-qb", branch, *clone_flags, origin.as_uri(), "checkout")
    environment = {name: os.environ[name] for name in ["PATH", "WASMEVAL_CACHE_DIR"]}
    environment |= dict.fromkeys(["AGAINST", "TOLERANCE", "ACCEPT", "MISSION"], "")
    environment |= {
        "PROGRAM": os.environ["WASMEVAL"],
        "NATIVE": "fail",
        "RUNNER_TEMP": str(temporary),
        "GITHUB_OUTPUT": str(temporary / "output"),
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_BASE_REF": "main",
        "GITHUB_SHA": git(origin, "rev-parse", "merge"),
    }
    code = subprocess.run(["bash", SCRIPT], cwd=temporary / "checkout", env=environment | inputs).returncode
    outputs = dict(line.split("=", 1) for line in (temporary / "output").read_text().splitlines())
    assert git(temporary / "checkout", "status", "--porcelain") == ""
    return code, json.loads(Path(outputs["json"]).read_text())


@pytest.mark.parametrize("checkout", [["merge", "--depth=2"], ["change"]])
def test_the_base_is_the_target_branch(origin, checkout):
    code, result = run(origin, *checkout)
    assert (code, result["against"]["commit"]) == (1, git(origin, "rev-parse", "main"))


def test_a_maintainer_accepts(origin):
    code, result = run(origin, "merge", "--depth=2", ACCEPT="true", TOLERANCE="1%")
    assert (code, result["missions"][0]["score"]) == (0, {"value": 2, "base": 2, "tolerance": "1%"})


def test_a_push_has_no_base(origin):
    code, result = run(origin, "main", "--depth=1", GITHUB_BASE_REF="", GITHUB_EVENT_NAME="push", TOLERANCE="1%")
    assert code == 0 and "against" not in result


def test_the_default_depth_is_told_what_to_set(origin):
    code, result = run(origin, "merge", "--depth=1")
    assert code == 2 and "fetch-depth" in result["message"]
