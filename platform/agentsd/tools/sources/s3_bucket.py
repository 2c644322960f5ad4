"""A bucket, through botocore, which is given its keys and address and looks for nothing by itself."""

import asyncio
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from botocore import exceptions  # type: ignore[import-untyped]
from botocore.config import Config  # type: ignore[import-untyped]
from botocore.session import Session  # type: ignore[import-untyped]

from agentsd.contracts.errors import Failure, Fault, OutcomeUnknown, ToolError
from agentsd.contracts.values import JsonObject
from agentsd.manifests.sources.s3 import S3Source
from agentsd.supplies import Supplies
from agentsd.tools.sources.opened import Unreachable
from agentsd.tools.sources.workers import THREADS, Workers
from agentsd.tools.tool import CallContext

_T = TypeVar("_T")

_NO_FILES = {
    "profile": (None, None, None, None),
    "config_file": (None, None, os.devnull, None),
    "credentials_file": (None, None, os.devnull, None),
    "csm_enabled": (None, None, False, None),
}
_CONFIG = {
    "defaults_mode": "standard",  # `auto` would ask the metadata address
    "ignore_configured_endpoint_urls": True,
    "proxies": {},
    "connect_timeout": 10,
    "read_timeout": 30,
    "max_pool_connections": THREADS,
    "retries": {"mode": "standard", "total_max_attempts": 2},
    # Many compatible servers know none of the newer checksums.
    "request_checksum_calculation": "when_required",
    "response_checksum_validation": "when_required",
}


class _Access(NamedTuple):
    endpoint_url: str | None
    region_name: str
    aws_access_key_id: str
    aws_secret_access_key: str
    aws_session_token: str | None


class Bucket:
    def __init__(self, source: S3Source, supplies: Supplies) -> None:
        self._source = source
        self._secrets = supplies.secrets
        self._workers = supplies.shared(Workers)
        self._folder = f"{source.prefix.strip('/')}/".lstrip("/")
        self._access: _Access | None = None
        self._client: Any = None
        self._making = asyncio.Lock()

    async def put(self, context: CallContext, key: str, content: bytes, media_type: str) -> None:
        def put(client: Any, bucket: str) -> None:
            try:
                client.put_object(Bucket=bucket, Key=self._folder + key, Body=content, ContentType=media_type)
            except exceptions.HTTPClientError as error:
                raise OutcomeUnknown(f"{key} was sent and may have been stored, but: {error}") from None

        await self._call(context, key, put)

    async def get(self, context: CallContext, key: str, most: int) -> tuple[bytes, str]:
        """The object's content and media type."""

        def get(client: Any, bucket: str) -> tuple[bytes, str]:
            found, chunks, size = client.get_object(Bucket=bucket, Key=self._folder + key), [], 0
            with found["Body"]:
                for chunk in found["Body"].iter_chunks(2**20):
                    chunks.append(chunk)
                    if max(size := size + len(chunk), found.get("ContentLength", 0)) > most:
                        raise ToolError(f"{key} is larger than {most >> 20} MiB, the most that this call takes")
            # Unlike other ways to copy, a large join lets go of the interpreter lock.
            return b"".join(chunks), found.get("ContentType", "application/octet-stream")

        return await self._call(context, key, get)

    async def list(
        self, context: CallContext, prefix: str, limit: int, cursor: str | None
    ) -> tuple[Sequence[JsonObject], str | None]:
        asked = {"Prefix": self._folder + prefix, "MaxKeys": limit} | ({"ContinuationToken": cursor} if cursor else {})
        page = await self._call(context, "the list", lambda it, bucket: it.list_objects_v2(Bucket=bucket, **asked))
        objects = [
            {"key": it["Key"].removeprefix(self._folder), "bytes": it["Size"], "modified": it["LastModified"]}
            for it in page.get("Contents", ())
            if not it["Key"].endswith("/")  # a console's stand-in for a folder
        ]
        return objects, page.get("NextContinuationToken")

    async def aclose(self) -> None:
        if self._client:
            self._client.close()

    async def _call(self, context: CallContext, subject: str, work: Callable[[Any, str], _T]) -> _T:
        if not (bucket := self._source.bucket or self._secrets.setting("S3_BUCKET")):
            raise Failure("there is no bucket; set S3_BUCKET, or `bucket` under the Toolset's `s3`", Fault.INVALID)
        try:
            return await self._workers.run(work, await self._connected(context), bucket)
        except exceptions.ClientError as error:
            said, status = error.response.get("Error", {}), error.response["ResponseMetadata"]["HTTPStatusCode"]
            message = f"{subject}: {said.get('Code')}: {said.get('Message')}"[:1000]
            raise (Unreachable if status >= 500 else ToolError)(message) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
            raise Unreachable(str(error)) from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise Failure(f"the bucket's settings cannot be used: {error}", Fault.INVALID) from None

    async def _connected(self, context: CallContext) -> Any:
        """Keys that have changed get a new client."""
        source, setting = self._source, self._secrets.setting
        access = _Access(
            source.endpoint or (None if source.bucket else setting("S3_ENDPOINT_URL")),
            source.region or setting("AWS_REGION") or "us-east-1",
            context.secret(source.id_secret).strip(),
            context.secret(source.secret).strip(),
            source.token_secret and context.secret(source.token_secret).strip(),
        )
        async with self._making:
            if access != self._access:
                self._client, self._access = await asyncio.to_thread(_client, access), access
            return self._client


def _client(access: _Access) -> Any:
    return Session(_NO_FILES).create_client("s3", config=Config(**_CONFIG), **access._asdict())
