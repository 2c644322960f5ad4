"""The Grant kind, and the rules that grants are made of."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema, field_validator, model_validator

from agentsd.contracts.values import as_text
from agentsd.manifests.fields import Duration, Manifest, Names, Rate, Section, listed

_SCALAR = {"type": ["string", "number", "boolean"]}


def _globs(value: object) -> object:
    return [as_text(item) if isinstance(item, (int, float)) else item for item in listed(value)]


Globs: TypeAlias = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(_globs),
    WithJsonSchema({"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR, "minItems": 1}]}),
]

Sandbox: TypeAlias = Literal["isolated", "network", "host-network", "none"]
"""From the closest confinement to the loosest."""

LOOSENINGS = {"network": "with network", "host-network": "on this machine's network", "none": "unconfined"}


class Rule(Section):
    """Allows or denies calls. Nothing is allowed until a rule allows it, and `deny` wins."""

    model_config = ConfigDict(json_schema_extra={"oneOf": [{"required": ["allow"]}, {"required": ["deny"]}]})

    allow: Names = Field([], description="The tools to allow: a name, a glob such as `memory.*`, or a list of them.")
    deny: Names = Field([], description="The tools to deny, whatever other rules allow.")
    where: dict[str, Globs] = Field(
        {},
        description="Narrows the rule to calls whose arguments match: each maps to a glob or a list of globs. "
        "`host` is the host of a tool's URL.",
    )
    approval: Literal["required"] | None = Field(None, description="A person must approve each matching call.")
    expires: Duration = Field(604800.0, gt=0, description="How long an approval may stay unanswered.")
    limit: Rate | None = Field(None, description="The most matching calls in any such period, such as `20/day`.")
    sandbox: Sandbox = Field(
        "isolated",
        description="For `shell.run`, `code.execute` and `guide.run`: `network` lets programs reach public "
        "addresses through a proxy, `host-network` gives them this machine's network, loopback and private addresses "
        "included, and `none` runs them unconfined, with all the rights of this user.",
    )

    @field_validator("allow", "deny")
    @classmethod
    def _no_blank_name(cls, names: list[str]) -> list[str]:
        if not all(names):
            raise ValueError("expected a tool's name or a glob")
        return names

    @model_validator(mode="after")
    def _allows_or_denies(self) -> Self:
        if bool(self.allow) == bool(self.deny):
            raise ValueError("a rule has either `allow` or `deny`")
        if self.deny and (self.approval or self.limit):
            raise ValueError("`approval` and `limit` belong on an `allow` rule")
        if self.deny and self.sandbox != "isolated":
            raise ValueError("`sandbox` belongs on an `allow` rule")
        if "expires" in self.model_fields_set and not self.approval:
            raise ValueError("`expires` needs `approval: required`")
        return self

    def __str__(self) -> str:
        """The rule on one line. Equal rules read alike, so this also identifies its counter."""
        text = f"allow {', '.join(self.allow)}" if self.allow else f"deny {', '.join(self.deny)}"
        if self.where:
            text += " where " + " and ".join(f"{name}={'|'.join(globs)}" for name, globs in sorted(self.where.items()))
        if self.sandbox != "isolated":
            text += f", {LOOSENINGS[self.sandbox]}"
        if self.approval:
            text += ", with approval"
        return f"{text}, at most {self.limit}" if self.limit else text


class Grant(Manifest):
    """Rules that several agents share, by listing its name under `grants`."""

    kind: Literal["Grant"] = Field(description="The kind of manifest.")
    rules: list[Rule] = Field(description="The rules.")
