"""The manifests that come with agentsd. Each `NAME.yaml` here is a Toolset, and `skills/` has Skills and Grants."""

from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent


@cache
def names() -> frozenset[str]:
    return frozenset(path.stem for path in _FOLDER.glob("*.yaml"))


def text(name: str) -> str:
    return (_FOLDER / f"{name}.yaml").read_text("utf-8")


@cache
def skill_families() -> frozenset[str]:
    """`skills/FAMILY.yaml` defines the Skills and Grants that are named FAMILY or FAMILY-PART."""
    return frozenset(path.stem for path in _FOLDER.glob("skills/*.yaml"))
