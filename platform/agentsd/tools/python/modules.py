"""Imports a toolset's source texts as a package of their own, so that versions of it live side by side."""

import builtins
import importlib
import logging
import sys
import threading
import traceback
from collections.abc import Mapping, Sequence
from copy import copy
from importlib.machinery import ModuleSpec
from pathlib import PurePosixPath
from types import CodeType, ModuleType
from weakref import WeakSet

from agentsd.contracts.values import digest

_REGISTERING = threading.Lock()


class Package:
    """The finder and loader of one version of a toolset. The package stands for the folder of its entry files."""

    def __init__(self, entries: Sequence[str], sources: Mapping[str, str]) -> None:
        self._name = f"_agentsd_toolset_{digest([entries, dict(sources)])[:20]}"
        self._folder = PurePosixPath(entries[0] if entries else "").parent
        logging.getLogger(self._name).setLevel(logging.DEBUG)
        self._sources = dict(sources)
        self._users: WeakSet[Package] = WeakSet()
        self._paths = {self._module_name(path): path for path in sources}
        self._packages = {name for name, path in self._paths.items() if PurePosixPath(path).stem == "__init__"}
        for name in self._paths:
            while name := name.rpartition(".")[0]:
                self._packages.add(name)

    def _module_name(self, path: str) -> str:
        parts = PurePosixPath(path).relative_to(self._folder).with_suffix("").parts
        return ".".join([self._name, *(part.replace(".", "-") for part in parts if part != "__init__")])

    def import_entry(self, entry: str) -> ModuleType:
        """Run an entry file, once for as long as its version is in use or the latest. The finder stays as long, for
        imports that functions make later."""
        with _REGISTERING:
            finders = {it._name: it for it in sys.meta_path if isinstance(it, Package)}
            if self._name not in finders:
                sys.meta_path.insert(0, finders.setdefault(self._name, copy(self)))  # a copy keeps no user alive
            finders[self._name]._users.add(self)
            for unused in (it for it in finders.values() if entry in it._sources and not it._users):
                sys.meta_path = [it for it in sys.meta_path if it is not unused]  # other threads may be reading it
                for name in {*unused._paths, *unused._packages}:
                    sys.modules.pop(name, None)
        return importlib.import_module(self._module_name(entry))

    def path_of(self, filename: str | None) -> str | None:
        """The project path behind a code object's file name, if the code is this package's."""
        package, _, path = (filename or "").partition("/")
        return path if package == self._name else None

    def place_of(self, error: BaseException) -> tuple[str, int] | None:
        """The last file and line of the toolset that the error passed through."""
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            frames.append((error.filename or "", error.lineno or 1))
        return next(((path, line) for name, line in reversed(frames) if (path := self.path_of(name))), None)

    def describe(self, error: BaseException) -> str:
        """The error's type and text, in the names that the toolset's author knows."""
        text = str(error).replace(f"{self._name}.", "").replace(f"{self._name}/", "")
        text = text.replace(self._name, str(self._folder))
        return f"{type(error).__name__}: {text}" if text else type(error).__name__

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._paths and name not in self._packages:
            return None
        # No such file exists, so tracebacks ask `get_source` and show the text that ran.
        origin = f"{self._name}/{self._paths[name]}" if name in self._paths else None
        spec = ModuleSpec(name, self, origin=origin, is_package=name in self._packages)  # type: ignore[arg-type]
        spec.has_location = origin is not None
        return spec

    def get_source(self, name: str) -> str:
        return self._sources[self._paths[name]].removeprefix("\ufeff") if name in self._paths else ""

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        filename = getattr(module, "__file__", module.__name__)
        code: CodeType = compile(self.get_source(module.__name__), filename, "exec", dont_inherit=True)
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._import}
        exec(code, vars(module))

    def _import(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """`import helper` means the file beside the entry, except in helper.py itself: github.py can import github."""
        top = f"{self._name}.{name.partition('.')[0]}"
        is_itself = top not in self._packages and (globals or {}).get("__name__") == top
        if level or is_itself or (top not in self._paths and top not in self._packages):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self._name}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[top]
