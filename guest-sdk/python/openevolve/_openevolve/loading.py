"""Turns each way of importing the program into a proxy, and refuses to run its text beside the evaluator."""

import os
import runpy
import sys
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from wasmeval import _source

from . import obstacles, proxy

PROGRAMS = "/candidate/"
TRUSTED = (obstacles.HOME, "/packages/", "/data/", "/runtime/")

# These run whatever text the evaluator hands them.
GO_BETWEENS = {"bdb", "cProfile", "code", "doctest", "profile"}

NO_EXEC = (
    "Text that may be the program's cannot be run here, where it could change its own score. Load the program "
    "with `importlib.util.spec_from_file_location`, and read values with `ast.literal_eval`"
)


def contents(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def plain(source: bytes) -> bytes:
    """A copy that was made in text mode is still a copy."""
    return source.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


def is_trusted(path: str) -> bool:
    return os.path.abspath(path).startswith(TRUSTED)


class Finder(FileFinder):
    """With the program's folder on `sys.path`, none of its files may stand for a module of the evaluator's."""

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        places = [f"{place}/{fullname}{end}" for place in filter(is_trusted, sys.path) for end in ("", ".py")]
        is_taken = fullname in sys.stdlib_module_names or any(map(os.path.exists, places))
        return None if is_taken else super().find_spec(fullname, target)


class Gate:
    def __init__(self, program: str) -> None:
        self.program = program
        self.own_texts = {plain(contents(path)) for path in _source._parsed if path.startswith(obstacles.HOME)}
        # Where the evaluator last compiled one of its own files from text.
        self.own_compilation: object = None

    def module_name(self, path: str) -> str | None:
        """What the candidate calls the module at this untrusted path. None is its entry."""
        path = os.path.abspath(path)
        if path == self.program or plain(contents(path)) == plain(contents(self.program)):
            return None
        if not path.startswith(PROGRAMS):
            obstacles.refuse(NO_EXEC)
        inner = path.removeprefix(os.path.dirname(self.program) + "/").removeprefix(PROGRAMS)
        return inner.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    def stub(self, path: str) -> CodeType:
        source = f"__import__('sys').modules[{proxy.__name__!r}].fill(globals(), {self.module_name(path)!r})"
        return compile(source, __file__, "exec")

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("compile", "exec", "function.__new__"):
            return
        caller = sys._getframe(1)
        # Whoever runs it, as a loader of zip files or of bytecode might.
        if event == "exec" and arguments[0].co_filename.startswith((PROGRAMS, "/tmp/")):
            obstacles.refuse(NO_EXEC)
        if not caller.f_code.co_filename.startswith(obstacles.HOME):
            if caller.f_globals.get("__name__") not in GO_BETWEENS:
                return
        here, subject = (caller.f_code, caller.f_lineno), arguments[0]
        if event == "compile":
            self.own_compilation = here if isinstance(subject, bytes) and plain(subject) in self.own_texts else None
        elif self.own_compilation != here and subject.co_filename != __file__ and not is_inert(subject):
            obstacles.refuse(NO_EXEC)

    def install(self) -> None:
        exec_module, code_from_file = SourceFileLoader.exec_module, vars(runpy)["_get_code_from_file"]

        def execute(loader: SourceFileLoader, module: ModuleType) -> None:
            if is_trusted(loader.path):
                exec_module(loader, module)
            else:
                proxy.become(module, self.module_name(loader.path))

        def gated(get_code: Any) -> Any:
            return lambda loader, name: get_code(loader, name) if is_trusted(loader.path) else self.stub(loader.path)

        SourceFileLoader.exec_module = execute  # type: ignore[assignment, method-assign]
        for cls in (SourceFileLoader, _source.Loader):
            cls.get_code = gated(cls.get_code)  # type: ignore[method-assign]
        vars(runpy)["_get_code_from_file"] = lambda path: code_from_file(path) if is_trusted(path) else self.stub(path)
        sys.path_hooks.insert(0, find_in_program_folder)
        sys.addaudithook(self.audit)


def find_in_program_folder(path: str) -> Finder:
    if not os.path.isdir(path) or not f"{os.path.abspath(path)}/".startswith(PROGRAMS):
        raise ImportError(path)
    return Finder(path, (_source.Loader, [".py"]))


def is_inert(code: CodeType) -> bool:
    """Arithmetic on literals can reach nothing."""
    return not code.co_names and not any(isinstance(constant, CodeType) for constant in code.co_consts)
