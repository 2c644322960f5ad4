import gc
import os
import subprocess
import sys
import traceback

import pytest

from agentsd.contracts.errors import Failure, Fault
from agentsd.tools.python.loader import ToolsetError, load
from tests.tools.calling import Context, call
from tests.tools.python.toolsets import shop


def test_a_spec_comes_from_the_hints_and_the_docstring():
    tools = shop('''
        from pathlib import Path
        def plain(): ...
        @tool(effect="read", timeout="2s", on_unknown="fail")
        def price(title: str, context: ToolContext, file: Path | None = None, count: int = 1) -> float:
            """Look up a price.

            In euros.

            Args:
                title: What to price.
                context: Hidden.
            """
    ''')
    spec = tools.pop("price").spec
    assert tools == {}
    assert (spec.name, spec.effect, spec.timeout, spec.on_unknown) == ("shop.price", "read", 2, "fail")
    assert (spec.description, spec.output) == ("Look up a price.\n\nIn euros.", {"type": "number"})
    optional_path = {"anyOf": [{"type": "string", "format": "path"}, {"type": "null"}], "format": "path"}
    assert spec.input == {
        "type": "object",
        "properties": {
            "title": {"type": "string", "description": "What to price."},
            "file": {**optional_path, "default": None},
            "count": {"type": "integer", "default": 1},
        },
        "required": ["title"],
        "additionalProperties": False,
    }


async def test_models_lose_their_titles_and_results_fit_their_schema():
    tool = shop("""
        import dataclasses, decimal, enum
        from pydantic import BaseModel, Field, computed_field
        class Size(enum.Enum):
            S = "s"
        @dataclasses.dataclass
        class Box:
            size: Size
        class Aliased(BaseModel, serialize_by_alias=True):
            inner: int = Field(1, alias="Inner")
        class Order(BaseModel):
            unit_price: decimal.Decimal = Field(alias="unitPrice")
            box: Box
            aliased: Aliased = Aliased()
            parts: list[Order] = []
            @computed_field
            def total(self) -> int: return 2
        @tool
        def echo(order: Order, limit: int = Field(3, ge=1)) -> Order: return order
    """)["echo"]
    assert "title" not in repr(tool.spec)
    assert tool.spec.input["properties"]["limit"] == {"type": "integer", "default": 3, "minimum": 1}
    assert list(tool.spec.output["$defs"]["Aliased"]["properties"]) == ["Inner"]
    result = await call(tool, Context(), order={"unitPrice": "1.50", "box": {"size": "s"}})
    assert result == {"unit_price": "1.50", "box": {"size": "s"}, "aliased": {"Inner": 1}, "parts": [], "total": 2}


async def test_options_replace_what_would_be_derived():
    tool = shop("""
        @tool(name="3d", description="Given.", input={"type": "object", "required": ["a-b"]})
        def f(**arguments): return arguments
    """)["3d"]
    assert (tool.spec.description, tool.spec.output) == ("Given.", None)
    assert tool.spec.input == {"type": "object", "required": ["a-b"]}
    assert await call(tool, Context(), **{"a-b": 1}) == {"a-b": 1}


def test_specs_are_the_same_in_every_process():
    source = """
        from pydantic import BaseModel
        class Filter(BaseModel):
            tags: set[str] = set("abcdef")
        @tool
        def f(b: Filter = Filter(), a: frozenset[str] = frozenset("abcdef"), c=object(), d={"k": set("abcdef")}): ...
    """
    code = f"from tests.tools.python.toolsets import shop; print(shop({source!r})['f'].spec)"
    specs = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": n}) for n in "12"
    }
    assert len(specs) == 1


async def test_two_versions_live_side_by_side():
    source = """
        import helper
        @tool
        def version():
            import lib.deep
            from . import late
            return [helper.N, lib.deep.N, late.N]
    """
    old, new = (
        shop(source, {"helper.py": f"N = {n}", "lib/deep.py": "from helper import N", "late.py": f"N = {n}"})
        for n in (1, 2)
    )
    gc.collect()
    shop(source, {"helper.py": "N = 3"})  # this unloads the versions that are out of use
    assert await call(new["version"], Context()) == [2, 2, 2]
    assert await call(old["version"], Context()) == [1, 1, 1]
    assert not {"helper", "lib", "late"} & set(sys.modules)


@pytest.mark.parametrize("entry", ["tools/calendar.py", "calendar.py", "tools/my-shop.v2.py", "tools/a/__init__.py"])
async def test_an_entry_may_have_any_name_even_that_of_a_library_it_uses(entry):
    source = "import calendar, agentsd\n@agentsd.tool\ndef leap(): return calendar.isleap(2028)"
    assert await call(load("t", entry, {entry: source})["t.leap"], Context()) is True


async def test_wrapped_imported_and_bound_tools_are_found():
    tools = shop(
        """
        import functools
        from helper import imported
        def logged(function):
            return functools.wraps(function)(lambda **arguments: function(**arguments))
        @logged
        @tool
        async def wrapped(n: int): return n
        class Client:
            @tool
            def bound(self, n: int): return n
        bound = Client().bound
        alias = wrapped
        """,
        {"helper.py": "import agentsd\n@agentsd.tool\ndef imported(n: int): return n"},
    )
    results = {name: await call(tool, Context(), n=1) for name, tool in tools.items()}
    assert results == {"bound": 1, "imported": 1, "wrapped": 1}


async def test_a_traceback_shows_the_text_that_ran():
    with pytest.raises(Failure) as failure:
        await call(shop("\n@tool\ndef f():\n    return 1 / 0  # here")["f"], Context())
    assert "return 1 / 0  # here" in "".join(traceback.format_exception(failure.value))


@pytest.mark.parametrize(
    ("source", "place", "message"),
    [
        ("\nimport helper", "helper.py:2", "ModuleNotFoundError: No module named 'absent_library'"),
        ("\nfrom empty import x", "shop.py:2", "cannot import name 'x' from 'empty' (tools/empty.py)"),
        ("\n\nraise SystemExit(3)", "shop.py:3", "SystemExit: 3"),
        ("\ndef f(): ...", "shop.py:1", "has no tools; mark a function with @tool"),
        ("\n@tool(effect='reed')\ndef f(): ...", "shop.py:2", "effect must be one of"),
        ("\n@tool(name='a.b')\ndef f(): ...", "shop.py:2", "only ASCII letters"),
        ("\n@tool\ndef f(): ...\n@tool(name='f')\ndef g(): ...", "shop.py:4", "the same name"),
        ("\n@tool\ndef f(*rest): ...", "shop.py:2", "'rest'"),
        ("\n@tool\ndef f(): yield", "shop.py:2", "cannot yield"),
        ("\n@tool\ndef f(a: Missing): ...", "shop.py:2", "'Missing' is not defined"),
        ("\nclass C: ...\n@tool\ndef f(a: C): ...", "shop.py:3", "shop.C"),
        ("\n@tool(input={'type': 'string'})\ndef f(): ...", "shop.py:2", '"type": "object"'),
        ("\n@tool(input={'type': 'object', 'required': 1})\ndef f(): ...", "shop.py:2", "'f' cannot be a tool"),
        ("\n@tool(input={'type': 'object', 'properties': {'a': {}}})\ndef f(b=1): ...", "shop.py:2", "'a'"),
        ("\nimport functools\nf = tool(functools.partial(int))", "shop.py:1", "cannot be a tool"),
    ],
)
def test_a_toolset_that_cannot_load_says_where_and_why(source, place, message):
    with pytest.raises(ToolsetError) as raised:
        shop(source, {"helper.py": "\nimport absent_library", "empty.py": ""})
    error = raised.value
    assert (error.fault, f"{error.file}:{error.line}") == (Fault.INVALID, f"tools/{place}")
    assert message in error.message
