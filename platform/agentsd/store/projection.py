"""A table that is derived from the journal. It follows lazily, so that the hot path only appends."""

from typing import NamedTuple


class Projection(NamedTuple):
    name: str
    statements: tuple[tuple[tuple[str, ...], str], ...]
    """Each runs if events of its types have come, and reads those events as `fresh`."""

    @property
    def types(self) -> frozenset[str]:
        return frozenset(event_type for types, _ in self.statements for event_type in types)
