"""The globs of grants. `*` is any text and `?` one character; in a path, only `**` crosses folders."""

import fnmatch
import re
from collections.abc import Callable
from functools import lru_cache

_MAX_PATH = 4096
_ANY, _ONE = "\ue000", "\ue001"


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


@lru_cache(maxsize=16384)
def matcher(pattern: str, path: bool = False) -> Callable[[str], object]:
    """A function that is truthy for the texts that the glob matches."""
    if not is_glob(pattern):
        return pattern.__eq__
    if not path:
        return re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
    pieces = re.findall(r"(?:^|(?<=/))\*{2,}/|/\*{2,}$|\*+|.", pattern, re.DOTALL)
    return re.compile("".join(map(_path_piece, pieces)), re.DOTALL).fullmatch


def _path_piece(piece: str) -> str:
    if piece.startswith("**"):
        return "(?:.*/)?" if piece.endswith("/") else ".*"
    if piece.startswith("/**"):
        return "(?:/.*)?"
    return {"*": "[^/]*", "?": "[^/]"}.get(piece) or re.escape(piece)


def comparable_path(path: str) -> bool:
    """Whether globs can say anything about a normalised path. One that climbs out of its folder could be anywhere."""
    return len(path) <= _MAX_PATH and path.partition("/")[0] != ".."


def covers(wide: str, narrow: str, path: bool = False) -> bool:
    """Whether `wide` surely matches all that `narrow` does. When that is hard to tell, the answer is no."""
    if wide == narrow:
        return True
    if not is_glob(narrow):
        return bool(matcher(wide, path)(narrow))
    if path and "**" in narrow:
        prefix = wide.removesuffix("**")
        return wide.endswith("**") and not is_glob(prefix) and narrow.startswith(prefix)
    if "?" in wide or _ANY in wide or _ONE in wide:
        return False
    # Only a wildcard of `wide` can match these stand-ins, and it would match whatever they stand for.
    return bool(matcher(wide, path)(narrow.replace("*", _ANY).replace("?", _ONE)))
