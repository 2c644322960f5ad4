"""What can be known about a template without rendering it."""

from typing import TypeAlias

import msgspec

Path: TypeAlias = tuple[str | int | None, ...]
"""A name and the keys and indexes read from it. None stands for one that is computed."""


class Reference(msgspec.Struct, frozen=True, omit_defaults=True):
    """One use of a name from the scope. It is `guarded` where being missing is no error."""

    path: Path
    offset: int
    guarded: bool
    equals: str | int | None = None
    """A constant that it is compared with."""


class Flaw(msgspec.Struct, frozen=True):
    """A reason why a template cannot render, whatever the scope."""

    message: str
    offset: int
    hint: str | None = None


class Analysis(msgspec.Struct, frozen=True):
    """A template's references and flaws, each in the order of the text."""

    references: tuple[Reference, ...] = ()
    flaws: tuple[Flaw, ...] = ()
    expression: bool = False  # the text is one `{{ … }}`, whitespace aside
    path_only: bool = False  # that expression is `references[0]`, with constant keys only
    items: Path | None = None  # where the items of that expression come from
    derived: tuple[Reference, ...] = ()  # what is read through local names and filters, or compared with a constant
