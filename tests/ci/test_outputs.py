"""Reads what `wasmeval check` writes with a JUnit parser and with GitHub's Markdown renderer."""

import os
import re
import subprocess

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from junitparser import Error, Failure, JUnitXml, Skipped

TEXT = "]]></failure><img src=x> &amp; \x00\x1b[31m\uffff\n```\n# Heading\r[link](http://example.com) | `x` **bold**"
FOLDER = "fails <b>`|&"


def add_mission(root, folder, settings, verdict):
    (root / folder).mkdir()
    (root / folder / "wasmeval.toml").write_text(settings)
    (root / folder / "evaluate.py").write_text(f"def evaluate(candidate):\n    return {verdict!r}\n")


def check(root):
    for command in ["init", "-q"], ["add", "-A"]:
        subprocess.run(["git", *command], cwd=root, check=True)
    environment = {name: os.environ[name] for name in ["PATH", "WASMEVAL_CACHE_DIR"]}
    environment |= {"GITHUB_STEP_SUMMARY": str(root / "summary.md"), "WASMEVAL_CONFIG_DIR": str(root / "config")}
    command = [os.environ["WASMEVAL"], "check", "--skip-native", "--junit", "out/junit.xml"]
    assert subprocess.run(command, cwd=root, env=environment).returncode == 1
    return JUnitXml.fromfile(str(root / "out/junit.xml"))


@pytest.fixture
def root(tmp_path):
    add_mission(tmp_path, "passes", "evaluator = 'evaluate.py'", {"pass": True, "score": 1.5})
    add_mission(tmp_path, FOLDER, "evaluator = 'evaluate.py'", {"pass": False, "feedback": TEXT})
    add_mission(tmp_path, "broken", "evaluator = <script>", None)
    add_mission(tmp_path, "native", "evaluator = { command = 'true' }", None)
    return tmp_path


def test_a_junit_parser_reads_every_status(root):
    report = check(root)
    (suite,) = report
    cases = {case.name: case for case in suite}
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (4, 1, 1, 1)
    results = {name: [type(result) for result in case.result] for name, case in cases.items()}
    assert results == {"passes": [], FOLDER: [Failure], "broken": [Error], "native": [Skipped]}
    assert "]]></failure><img src=x> &amp;" in cases[FOLDER].result[0].text
    assert "score 1.5" in cases["passes"].system_out


def test_no_mission_is_a_failed_case(tmp_path):
    report = check(tmp_path)
    assert (report.tests, report.failures) == (1, 1)


def test_the_summary_shows_untrusted_text_as_text(root):
    (root / "summary.md").write_text("Earlier.\n\n")
    check(root)
    html = cmarkgfm.github_flavored_markdown_to_html((root / "summary.md").read_text(), Options.CMARK_OPT_UNSAFE)
    ours = {"p", "h2", "h3", "table", "thead", "tbody", "tr", "th", "td", "strong", "code", "pre"}
    assert set(re.findall(r"<(\w+)", html)) == ours
    assert html.startswith("<p>Earlier.") and html.count("<td>") == 16 and html.count("<strong>") == 2
    assert "&lt;img src=x&gt;" in html and "# Heading" in html
