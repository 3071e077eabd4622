"""Where a build keeps its files."""

import os
from dataclasses import dataclass
from pathlib import Path

# The folder of this script and the files that come with it.
RECIPE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Workspace:
    root: Path
    libraries: Path

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    @property
    def tools(self) -> Path:
        """The unpacked wheels, as a folder to import from."""
        return self.root / "tools"

    @property
    def zig(self) -> Path:
        return self.tools / "ziglang/zig"

    @property
    def zig_library(self) -> Path:
        return self.tools / "ziglang/lib"

    @property
    def python_headers(self) -> Path:
        return self.root / "python-headers"

    @property
    def source(self) -> Path:
        """numpy's source tree. Tools run here on relative paths, so no output names the work folder."""
        return self.root / "source"

    @property
    def package(self) -> Path:
        return self.source / "numpy"

    def relative(self, path: Path) -> str:
        """The path as the tools see it, from the source tree."""
        return os.path.relpath(path, self.source)
