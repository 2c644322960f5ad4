"""Where litellm does harm or wastes time, and has no setting for it."""

import logging
from datetime import datetime
from functools import cache
from typing import Any
from uuid import uuid4

import litellm
from litellm.litellm_core_utils.litellm_logging import Logging
from litellm.llms.ollama.common_utils import OllamaModelInfo
from litellm.types.utils import StreamingChoices

from agentsd.contracts.values import JsonObject
from agentsd.models.reply import BROKEN_OFF
from agentsd.models.routes import Transient


class Unrecorded(Logging):
    """litellm would price each call and make a record of it for its callbacks, which takes a quarter of its time."""

    def __init__(self, call: JsonObject) -> None:
        super().__init__(
            model=call["model"],
            messages=call["messages"],
            stream=bool(call.get("stream")),
            call_type="acompletion",
            start_time=datetime.now(),  # noqa: DTZ005  (litellm subtracts it from its own)
            litellm_call_id=str(uuid4()),
            function_id="",
            kwargs=call,
        )
        self.update_environment_variables(
            litellm_params={"api_base": ""},
            optional_params={},
            model=call["model"],
            stream_options=call.get("stream_options"),
        )

    def response_cost_calculator(self, *arguments: Any, **options: Any) -> None:
        pass

    def success_handler(self, *arguments: Any, **options: Any) -> None:
        pass

    async def async_success_handler(self, *arguments: Any, **options: Any) -> None:
        pass


@cache
def adjust_litellm() -> None:
    # What it prints and logs is not masked.
    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").disabled = True

    # It would ask Ollama about a model with a request that blocks the event loop, and may go to the usual address.
    for lookup in ("get_model_info", "look_up_model_info"):
        setattr(OllamaModelInfo, lookup, lambda *arguments, **options: None)

    # In a stream it would turn a provider's word for a reply that broke off into "stop", and leave no trace of it.
    construct: Any = StreamingChoices.__init__

    def checking(choice: StreamingChoices, finish_reason: str | None = None, *arguments: Any, **fields: Any) -> None:
        if finish_reason in BROKEN_OFF:
            raise Transient(f"the provider broke off its answer: {finish_reason}")
        construct(choice, finish_reason, *arguments, **fields)

    StreamingChoices.__init__ = checking  # type: ignore[method-assign, assignment]


def with_stated_usage(chunk: JsonObject, received: list[Any]) -> JsonObject:
    """litellm makes a stream's usage anew, without what OpenRouter says of its `cost`."""
    if chunk.get("usage"):
        for stated in (it.usage for it in received if hasattr(getattr(it, "usage", None), "is_byok")):
            chunk["usage"] |= stated.model_dump(include={"is_byok", "cost_details"})
    return chunk
