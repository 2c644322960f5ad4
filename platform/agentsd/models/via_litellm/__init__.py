"""Every provider that needs translation is reached through litellm."""

import os

# litellm reads these as it is imported. Without the first two it fetches a price list and loads a .env of its own
# choice. The third makes OpenAI-compatible providers use the HTTP client that they are given.
os.environ.update(
    LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION", EXPERIMENTAL_OPENAI_BASE_LLM_HTTP_HANDLER="true"
)
