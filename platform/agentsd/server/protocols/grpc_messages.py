"""The messages of agentsd.proto. It is compiled when the server starts, so there is no generated code to go stale."""

import tempfile
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_tools import protoc  # type: ignore[import-untyped]

from agentsd.contracts.events import Event
from agentsd.contracts.runs import Run
from agentsd.contracts.values import JsonObject, encode

PROTO = Path(__file__).with_name("agentsd.proto")


def compile_service() -> Any:
    """Its descriptor."""
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder, "descriptors")
        protoc.main(["protoc", f"--proto_path={PROTO.parent}", f"--descriptor_set_out={compiled}", PROTO.name])
        (file,) = FileDescriptorSet.FromString(compiled.read_bytes()).file
    return DescriptorPool().AddSerializedFile(file.SerializeToString()).services_by_name["Agents"]


def run_state(run: Run) -> JsonObject:
    usage = run.usage
    return {
        "id": run.id,
        "agent": run.agent,
        "status": run.status,
        "output_json": encode(run.output),
        "text": run.output if isinstance(run.output, str) else None,
        "error": run.error,
        "usage": {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "usd": usage.usd},
        "waits": [
            {"id": wait.id, "kind": wait.kind, "tool": wait.tool, "arguments_json": encode(wait.arguments)}
            for wait in run.waits
            if not wait.answer
        ],
        "revision": run.revision,
    }


def event_fields(event: Event) -> JsonObject:
    return {
        "seq": event.seq,
        "type": event.type,
        "run_id": event.run,
        "position": event.position,
        "data_json": encode(event.data),
        "payload_json": encode(event.payload),
    }
