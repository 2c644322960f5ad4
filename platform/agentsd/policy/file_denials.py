"""A `deny` on `fs.read` or `fs.write` is about the files, so it binds every tool that would read or change them."""

from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.policy.grants import Policy, ToolRules

Access: TypeAlias = Literal["fs.read", "fs.write"]

_PATH_ONLY = object_schema({"path": field("string", "The file.", format="path")})
"""Any other argument that a rule names is absent, and so matches a deny."""


class FileDenials:
    """What these agents' rules keep from one tool. The two tools themselves are judged on their real arguments."""

    def __init__(self, tool: str = "", policies: Iterable[tuple[str, Policy]] = ()) -> None:
        self._rules = [
            (access, agent, ToolRules(denies, ToolSpec(name=access, description="", effect="read", input=_PATH_ONLY)))
            for agent, policy in policies
            for access in get_args(Access)
            if access != tool and (denies := [it for it in policy.about(access) if it.rule.deny])
        ]

    def refusal(self, access: Access, path: str) -> str | None:
        """Why a resolved path may not be read, or changed. The workspace itself is no file."""
        for bound, agent, rules in self._rules:
            if bound == access and path != "." and (deny := rules.decide({"path": path}).deny):
                doing = "reading" if access == "fs.read" else "changing"
                return f"{doing} {path} is denied to the agent '{agent}' by the rule `{deny.rule}`"
        return None
