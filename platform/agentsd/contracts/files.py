"""How tools' specs speak of files: an argument that names one, and a result that describes an artifact."""

from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.values import Json, JsonObject

ARTIFACT_PREFIX = "artifact:"

ARTIFACT = object_schema(
    {
        "artifact": field("string", "What to give another tool of this run, in place of a path."),
        "name": field("string", "The file's name among the run's artifacts."),
        "media_type": field("string", "What kind of file it is."),
        "bytes": field("integer", "Its size."),
    }
)

_PATH = {"type": "string", "format": "path", "minLength": 1, "maxLength": 4096}
_EITHER = "a path in the workspace, or the `artifact` of an earlier result"


def file_field(description: str) -> JsonObject:
    return _PATH | {"description": f"{description}: {_EITHER}."}


def files_field(description: str, **keywords: Json) -> JsonObject:
    """One file, or a list of them."""
    described = f"{description}. Each is {_EITHER}."
    return _PATH | {"type": ["string", "array"], "description": described, "items": _PATH, **keywords}
