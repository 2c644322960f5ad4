"""A Toolset's `s3`."""

from functools import partial

from pydantic import Field

from agentsd.contracts.files import ARTIFACT, file_field
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.manifests.address import Address
from agentsd.manifests.fields import SecretName
from agentsd.manifests.sources.source import Source

_key = partial(field, "string", format="path", maxLength=1024)
_KEY = {"key": _key("The object's key, such as reports/may.csv.", minLength=1)}
_STORED = {"key": field("string", "The object's key."), "bytes": field("integer", "Its size.")}
_PUT = {
    "content": field("string", "The text to store."),
    "file": file_field("A file to store, in place of `content`"),
    "media_type": field("string", "What kind of file it is. Default: by its name.", pattern=r"^[!-~][ -~]{0,199}$"),
}
_KEEP = {"artifact": field("boolean", "Keep it as an artifact, as one that is large or not text needs.", default=False)}
_GOT = ARTIFACT["properties"] | _STORED | {"text": field("string", "Its text, unless it was kept as an artifact.")}
_PATH = {"path": field("string", "The file, relative to the workspace.", format="path", minLength=1, maxLength=4096)}
_LIST = {
    "prefix": _key("Only keys that start with this.", default=""),
    "limit": field("integer", "The most to give.", minimum=1, maximum=1000, default=100),
    "cursor": field("string", "The `cursor` of the page before.", minLength=1, maxLength=4096),
}
_OBJECT = object_schema(_STORED | {"modified": field("string", "When it was stored.", format="date-time")})
_PAGE = {
    "objects": field("array", "The objects, sorted by key.", items=_OBJECT),
    "cursor": {"type": ["string", "null"], "description": "Gives the next page. It is null on the last."},
}


class S3Source(Source):
    """An S3 bucket, with the tools `put`, `get`, `download` and `list`."""

    bucket: str | None = Field(
        None,
        pattern=r"^[a-zA-Z0-9][a-zA-Z0-9._-]{1,254}$",
        description="The bucket. Without it, the variables S3_BUCKET and S3_ENDPOINT_URL say where it is.",
    )
    endpoint: Address | None = Field(None, description="The address of a service other than AWS.")
    region: str | None = Field(
        None, pattern=r"^[a-z0-9-]+$", description="The region. Default: the variable AWS_REGION, or else us-east-1."
    )
    prefix: str = Field("", description="The folder of the bucket that the tools see as all of it.")
    id_secret: SecretName = Field(description="The secret that holds the access key's id.")
    secret: SecretName = Field(description="The secret that holds the secret access key.")
    token_secret: SecretName | None = Field(None, description="The secret that holds a temporary key's session token.")

    def specs(self, toolset: str) -> list[ToolSpec]:
        return [
            ToolSpec(
                name=f"{toolset}.put",
                description="Store text or a file in the S3 bucket, replacing any object with that key.",
                effect="idempotent",
                input=object_schema(_KEY | _PUT, optional=_PUT),
                output=object_schema(_STORED),
            ),
            ToolSpec(
                name=f"{toolset}.get",
                description="Read an object of the S3 bucket as text, or keep it as an artifact for other tools.",
                effect="read",
                input=object_schema(_KEY | _KEEP),
                output=object_schema(_GOT, optional=("artifact", "name", "text")),
            ),
            ToolSpec(
                name=f"{toolset}.download",
                description="Save an object of the S3 bucket in the workspace, replacing any file at that path.",
                effect="idempotent",
                input=object_schema(_KEY | _PATH),
                output=object_schema(_STORED | {"path": field("string", "The file, relative to the workspace.")}),
            ),
            ToolSpec(
                name=f"{toolset}.list",
                description="List the objects in the S3 bucket, a page at a time.",
                effect="read",
                input=object_schema(_LIST, optional=("cursor",)),
                output=object_schema(_PAGE),
            ),
        ]

    def secret_names(self) -> list[str]:
        return [name for name in (self.id_secret, self.secret, self.token_secret) if name]

    def destination(self) -> str:
        bucket = f"s3://{self.bucket or '$S3_BUCKET'}/{self.prefix}"
        return f"{bucket} at {self.endpoint}" if self.endpoint else bucket
