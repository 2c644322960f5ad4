"""The Toolsets that come with agentsd. Each `NAME.yaml` here is an ordinary manifest."""

from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent


@cache
def names() -> frozenset[str]:
    return frozenset(path.stem for path in _FOLDER.glob("*.yaml"))


def text(name: str) -> str:
    return (_FOLDER / f"{name}.yaml").read_text("utf-8")
