"""The error that ends a build."""

LOG_LINES_SHOWN = 25


class BuildError(Exception):
    """A failure in the user's terms: its cause, the next step, and the end of the tool's log."""

    def __init__(self, cause: str, next_step: str, log: str = "") -> None:
        super().__init__("\n".join([f"{cause}. {next_step}.", *log.strip().splitlines()[-LOG_LINES_SHOWN:]]))
