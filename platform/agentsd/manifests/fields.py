"""The base class of every manifest, and the field types that the kinds share."""

import re
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, WithJsonSchema

from agentsd.contracts.channels import CHANNEL_PATTERN, CHANNEL_RULE
from agentsd.contracts.durations import DURATION_PATTERN, RATE_PATTERN, format_duration, rate, seconds


class Section(BaseModel):
    """A mapping in a manifest. An unknown key is an error, and no value is coerced to another type."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        defer_build=True,
        serialize_by_alias=True,
    )


def _pattern(pattern: str, message: str) -> tuple[AfterValidator, WithJsonSchema]:
    fits = re.compile(pattern).fullmatch

    def check(value: str) -> str:
        if not fits(value):
            raise ValueError(message)
        return value

    return AfterValidator(check), WithJsonSchema({"type": "string", "pattern": f"^{pattern}$"})


def _duration(value: object) -> float:
    return seconds(value if isinstance(value, (str, int, float)) and not isinstance(value, bool) else "")


def _rate(value: str) -> str:
    rate(value)
    return value.replace(" ", "")


def listed(value: object) -> list[object]:
    """Lets one value stand for a list of one."""
    return value if isinstance(value, list) else [value]


def _secret_name(value: str) -> str:
    # The value is never repeated: it may be the secret itself. Long runs of mixed letters and digits are keys.
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,127}", value) or re.search(r"(?=[A-Z]*\d)[A-Z0-9]{16}", value):
        raise ValueError("expected the name of a secret, such as OPENAI_API_KEY; its value belongs in .env")
    return value


def _project_path(value: str) -> str:
    if not value or "\0" in value:
        raise ValueError("expected a path")
    return value


Name: TypeAlias = Annotated[
    str, *_pattern(r"[a-z0-9][a-z0-9_-]{0,99}", "a name is up to 100 lowercase letters, digits, '-' and '_'")
]
Channel: TypeAlias = Annotated[str, *_pattern(CHANNEL_PATTERN, CHANNEL_RULE)]
Identifier: TypeAlias = Annotated[
    str,
    *_pattern(
        r"[a-z_][a-z0-9_]{0,99}",
        "templates read this name, so it is lowercase letters, digits and '_', and starts with no digit",
    ),
]
SecretName: TypeAlias = Annotated[
    str, AfterValidator(_secret_name), WithJsonSchema({"type": "string", "pattern": "^[A-Z_][A-Z0-9_]*$"})
]
Duration: TypeAlias = Annotated[
    float,
    BeforeValidator(_duration),
    PlainSerializer(format_duration),
    WithJsonSchema({"anyOf": [{"type": "string", "pattern": DURATION_PATTERN}, {"type": "number", "minimum": 0}]}),
]
Rate: TypeAlias = Annotated[str, AfterValidator(_rate), WithJsonSchema({"type": "string", "pattern": RATE_PATTERN})]
ProjectPath: TypeAlias = Annotated[str, AfterValidator(_project_path)]
Names: TypeAlias = Annotated[
    list[str],
    BeforeValidator(listed),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}),
]
Prompt: TypeAlias = Annotated[
    str,
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "string"},
                {
                    "type": "object",
                    "properties": {"file": {"type": "string", "description": "The file that holds the prompt."}},
                    "required": ["file"],
                    "additionalProperties": False,
                },
            ]
        }
    ),
]
"""A template, written in place or as `{file: PATH}`. The compiler reads the file before the manifest is checked."""
PROMPT_KEYS = ("instructions", "message", "llm", "agent_loop")

_ROUTING_PARAMS = re.compile(
    r"api_?(key|base|version)|base_url|.*(secret|password|credentials?|headers|_key|_key_id|_token|endpoint|_url)"
    r"|model|messages|tools|stream|n|custom_llm_provider|mock_.*|.*fallbacks?|model_list|.*callbacks?|client"
    r"|azure|deployment_id|mcp_servers|.*litellm.*|ssl_.*",
    re.IGNORECASE,
)


def _params(params: dict[str, Any]) -> dict[str, Any]:
    body = params.get("extra_body")
    for name in (*params, *(body if isinstance(body, dict) else ())):
        if _ROUTING_PARAMS.fullmatch(name) and name != "prompt_cache_key":
            raise ValueError(f"'{name}' cannot be set in params; a Model's `base_url` and `secret` say where calls go")
    return params


Params: TypeAlias = Annotated[dict[str, Any], AfterValidator(_params)]


class Manifest(Section):
    """What every kind has."""

    name: Name = Field(description="Unique among the manifests of this kind.")
    description: str = Field("", description="What it is for. Models read the descriptions of skills and agents.")
