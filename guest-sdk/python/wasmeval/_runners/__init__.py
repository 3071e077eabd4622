"""Ready-made evaluators, which run a file of ordinary tests against the candidate."""

from collections.abc import Callable
from typing import Any

from . import asserts, humaneval, pytests, streams, units

RUNNERS: dict[str, Callable[[], dict[str, Any]]] = {
    "asserts": asserts.run,
    "humaneval": humaneval.run,
    "io": streams.run,
    "pytest": pytests.run,
    "unittest": units.run,
}
