"""Runs one test file under the real unittest or pytest, and describes the outcome as wasmeval does."""

import contextlib
import importlib
import io
import sys
import unittest

import pytest


class Cases(dict):
    """Each case's status by name, in run order."""

    def record(self, name, status):
        # A case reports once for each phase or subtest, and any failure decides it.
        if self.get(name) != "failed":
            self[name] = status


class UnittestResult(unittest.TestResult):
    def __init__(self, module, cases):
        super().__init__()
        self.module, self.cases = module, cases

    def record(self, test, status):
        test = getattr(test, "test_case", test)  # A skipped subtest stands for its test.
        self.cases.record(test.id().replace(f"{self.module}.", ""), status)

    def addSuccess(self, test):
        self.record(test, "passed")

    def addFailure(self, test, error=None):
        self.record(test, "failed")

    def addSkip(self, test, reason):
        self.record(test, "skipped")

    def addSubTest(self, test, subtest, error):
        if error:
            self.record(test, "failed")

    addError = addUnexpectedSuccess = addFailure
    addExpectedFailure = addSkip


class PytestPlugin:
    def __init__(self, cases):
        self.cases = cases
        self.imported = True

    def pytest_collectreport(self, report):
        self.imported &= not report.failed

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.cases.record(report.nodeid.partition("::")[2], report.outcome)


def run_unittest(path, cases):
    try:
        module = importlib.import_module(path.stem)
    except Exception:
        return False, False
    result = UnittestResult(path.stem, cases)
    unittest.defaultTestLoader.loadTestsFromModule(module).run(result)
    return True, "failed" not in cases.values()


def run_pytest(path, cases):
    plugin = PytestPlugin(cases)
    options = ["-p", "no:cacheprovider", "--disable-plugin-autoload", "--tb=no", f"--rootdir={path.parent}"]
    status = pytest.main([*options, str(path)], plugins=[plugin])
    return plugin.imported, status == pytest.ExitCode.OK


def run(runner, path, solution):
    """Returns whether the file imports, whether it passes, and its cases. It needs a process to itself."""
    sys.dont_write_bytecode = True
    sys.path[:0] = [str(path.parent), str(solution.parent)]
    cases = Cases()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        imported, passed = {"unittest": run_unittest, "pytest": run_pytest}[runner](path, cases)
    return imported, passed, list(cases.items())
