import shlex

import pytest

from agentsd_cli.session import Session


@pytest.mark.parametrize("cursor", [7, "leave.md", "Ada's $notes.md"])
def test_the_hint_for_the_next_page_can_be_pasted_into_a_shell(cursor, capfd):
    Session().offer_more(None)
    Session().offer_more(cursor)
    assert shlex.split(capfd.readouterr().err) == ["For", "more,", "add", "--after", str(cursor)]
