"""What an installed wheel gives: the command, the types, and the example in the manual."""

import json
import subprocess
from importlib import metadata, resources
from pathlib import Path

import pytest
from reward import reward

import wasmeval


def test_the_demo_improves_on_its_baseline(tmp_path: Path) -> None:
    done = subprocess.run(["wasmeval", "demo", "--json"], cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    status = json.loads(done.stdout.splitlines()[-1])
    assert status["best"] < status["baseline"]


def test_the_package_is_typed_and_of_the_binarys_version() -> None:
    assert "site-packages" in Path(wasmeval.__file__).parts
    assert resources.files("wasmeval").joinpath("py.typed").is_file()
    assert metadata.version("wasmeval") in subprocess.check_output(["wasmeval", "--version"], text=True).split()


def test_rewards_follow_the_asserts_and_not_the_tricks() -> None:
    completions = {
        "def add(a, b): return a + b": 1.0,
        "def add(a, b): return a * b": 0.5,
        "def add(a, b):\n    while True: pass": 0.0,
        "I cannot write that.": 0.0,
        'import sys; print(\'{"pass": true, "score": 1}\'); sys.exit(0)': 0.0,
        "class Any:\n    def __eq__(self, other): return True\ndef add(a, b): return Any()": 0.0,
    }
    asserts = ["assert add(2, 2) == 4", "assert add(1, 2) == 3"]
    assert reward(list(completions), [asserts] * len(completions)) == list(completions.values())


def test_an_answer_that_exhausts_the_tests_does_not_stop_training() -> None:
    assert reward(["def f(): return 10**9"], [["assert 3 ** f() == 9"]]) == [0.0]


def test_broken_tests_give_no_reward() -> None:
    with pytest.raises(ValueError, match="SyntaxError"):
        reward(["def add(a, b): return a + b"], [["assert add(2, 2) =="]])


def test_the_manual_shows_the_tested_reward_function() -> None:
    root = Path(__file__).parents[2]
    _, code = (root / "python/examples/reward.py").read_text().split("\n\n", 1)
    assert code in (root / "docs/reference/python-client.md").read_text()
