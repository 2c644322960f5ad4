"""The globs of grants. `*` is any text and `?` one character; in a path, only `**` crosses folders."""

import fnmatch
import re
from collections.abc import Callable
from functools import lru_cache

_MAX_PATH = 4096
_ANY, _ONE = "\ue000", "\ue001"


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def literal_prefix(pattern: str) -> str:
    """All that stands before the first wildcard."""
    return pattern.replace("?", "*").partition("*")[0]


@lru_cache(maxsize=16384)
def matcher(pattern: str, path: bool = False) -> Callable[[str], object]:
    """A function that is truthy for the texts that the glob matches."""
    if not is_glob(pattern):
        return pattern.__eq__
    if not path:
        return re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
    return re.compile(_path_expression(pattern), re.DOTALL).fullmatch


def _path_expression(pattern: str) -> str:
    """A wildcard that another follows takes the earliest fit and keeps it, so no path makes matching explode."""
    pieces = re.findall(r"(?:^|(?<=/))\*{2,}/|/\*{2,}\Z|\*+|.", pattern, re.DOTALL)
    done, since_folders, since_star = "", "", ""
    for piece in pieces:
        if piece.startswith("**"):
            done += f"(?>{since_folders}{since_star})"
            since_folders, since_star = "(?:.*?/)??" if piece.endswith("/") else ".*?", ""
        elif piece == "*":
            # Only what follows a star is settled here: the `**` before it may still have to move on.
            since_folders, since_star = f"{since_folders}(?>{since_star})", "[^/]*?"
        else:
            since_star += "(?:/.*)?" if piece.startswith("/**") else "[^/]" if piece == "?" else re.escape(piece)
    return done + since_folders + since_star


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
