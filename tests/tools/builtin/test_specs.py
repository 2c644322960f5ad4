import subprocess
import sys

import pytest

from agentsd.contracts.schemas import Schema
from agentsd.tools.library import BUILTIN_SPECS

HEAVY = {"aiohttp", "boto3", "cryptography", "ddgs", "duckdb", "fastembed", "litellm", "mcp", "numpy", "psycopg"}


@pytest.mark.parametrize("spec", BUILTIN_SPECS, ids=lambda spec: spec.name)
def test_a_spec_is_closed_and_described(spec):
    Schema(spec.input), Schema(spec.output or {})
    assert spec.description
    assert spec.input["additionalProperties"] is False
    assert all(schema["description"] for schema in spec.input["properties"].values())


def test_the_specs_import_no_heavy_library():
    code = f"import sys, agentsd.tools.library; print(*{HEAVY} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
