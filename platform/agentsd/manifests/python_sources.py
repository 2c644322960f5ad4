"""Finds the source files of a Python toolset, without running any of them."""

import ast
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import PurePosixPath

_Module = tuple[str, ...]
"""A module's name, counted from the folder of the entry file. The empty name is that folder."""


def gather(entry: str, read: Callable[[str], str | None]) -> dict[str, str]:
    """The text of the entry file and of the modules beside it that it imports, however indirectly, by path.

    `read` gives None for a missing file. A file that is not valid Python raises SyntaxError.
    """
    read = cache(read)
    folder = PurePosixPath(entry).parent
    sources = {entry: read(entry) or ""}
    pending = [entry]
    while pending:
        path = pending.pop()
        package = PurePosixPath(path).parent.relative_to(folder).parts
        for module in _imports(_parse(path, sources[path]), package):
            for found, text in _files(folder, module, read):
                if found not in sources:
                    sources[found] = text
                    pending.append(found)
    return dict(sorted(sources.items()))


def _parse(path: str, text: str) -> ast.Module:
    try:
        tree = ast.parse(text.removeprefix("\ufeff"), path)
        # Some mistakes, such as `await` outside a coroutine, are found only by compiling.
        compile(tree, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise SyntaxError(error.msg, (path, error.lineno or 1, error.offset or 1, error.text)) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "the code is nested too deeply", (path, 1, 1, None)) from None
    return tree


def _imports(tree: ast.Module, package: _Module) -> Iterator[_Module]:
    """Every module that the code may import. In `from a import b`, only the files can tell whether `b` is one."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (tuple(alias.name.split(".")) for alias in names)
            case ast.ImportFrom(module, names, level) if level <= len(package) + 1:
                base = package[: len(package) + 1 - level] if level else ()
                base += tuple(module.split(".")) if module else ()
                yield base
                yield from ((*base, alias.name) for alias in names)
            case ast.Assign([ast.Name("__all__")], ast.List(items) | ast.Tuple(items)) if package:
                yield from ((*package, str(item.value)) for item in items if isinstance(item, ast.Constant))


def _files(folder: PurePosixPath, module: _Module, read: Callable[[str], str | None]) -> Iterator[tuple[str, str]]:
    """The files that importing a module runs: those of its packages, then its own."""
    if not module and (text := read(path := str(folder / "__init__.py"))) is not None:
        yield path, text
    for name in module:
        if not name.isidentifier():
            return
        folder /= name
        if (text := read(path := f"{folder}/__init__.py")) is not None:
            yield path, text
        elif (text := read(path := f"{folder}.py")) is not None:
            yield path, text
            return
