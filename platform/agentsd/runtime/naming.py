"""The names under which tools are offered to a model. Providers accept fewer characters than we do."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection

_ACCEPTED = re.compile(r"[a-zA-Z][a-zA-Z0-9_]{0,62}")


def offered_names(tools: Collection[str]) -> dict[str, str]:
    """Each tool by its offered name: with `_` for `.` where that is unambiguous, and else with a hash at its end."""
    plain = {tool: re.sub(r"[^a-zA-Z0-9_]", "_", tool) for tool in tools}
    uses = Counter(plain.values())
    names = {}
    for tool, name in plain.items():
        if not _ACCEPTED.fullmatch(name) or (uses[name] > 1 and name != tool):
            stem = name if name[:1].isalpha() else f"t_{name}"
            name = f"{stem[:52]}_{hashlib.sha256(tool.encode()).hexdigest()[:10]}"
        names[name] = tool
    return names
