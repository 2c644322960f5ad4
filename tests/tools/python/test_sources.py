import pytest

from agentsd.manifests.python_sources import gather


def test_imports_are_followed_without_running_anything():
    imported = {
        "tools/shop.py": "import os, helper\nfrom lib import *\nraise SystemExit\ndef f():\n    import space.deep",
        "tools/helper.py": "\ufeffimport shop\nfrom . import near",
        "tools/__init__.py": "",
        "tools/near.py": "from .. import above",
        "tools/lib/__init__.py": "from .a import name\n__all__ = ['b', '../unused']",
        "tools/lib/a.py": "from ..far import name",
        "tools/lib/b.py": "",
        "tools/far.py": "",
        "tools/space/deep.py": "",
    }
    others = dict.fromkeys(["tools/unused.py", "tools/lib.py", "tools/lib/c.py", "above.py", "helper.py"], "(")
    assert gather("tools/shop.py", {**imported, **others}.get) == imported


def test_an_entry_may_stand_at_the_root():
    files = {"shop.py": "import helper", "helper.py": ""}
    assert gather("shop.py", files.get) == files


@pytest.mark.parametrize(("text", "line", "column"), [("\nx = = 1", 2, 5), ("\n\nreturn", 3, 1), ("\0", 1, 1)])
def test_a_syntax_error_says_where(text, line, column):
    with pytest.raises(SyntaxError) as error:
        gather("tools/shop.py", {"tools/shop.py": "import helper", "tools/helper.py": text}.get)
    assert (error.value.filename, error.value.lineno, error.value.offset) == ("tools/helper.py", line, column)
