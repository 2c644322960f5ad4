import subprocess
import sys

import pytest

from agentsd.tools.builtin import fs, http


@pytest.mark.parametrize("spec", [*(tool.spec for tool in fs.TOOLS), *http.SPECS], ids=lambda spec: spec.name)
def test_a_spec_is_closed_and_described(spec):
    assert spec.description and spec.output
    assert spec.input["additionalProperties"] is False
    assert all(schema["description"] for schema in spec.input["properties"].values())


def test_the_specs_import_no_heavy_library():
    code = (
        "import sys, agentsd.policy.addresses, agentsd.tools.builtin.fs, agentsd.tools.builtin.http as http;"
        "http.Http(); print(*{'aiohttp', 'pydantic', 'yarl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
