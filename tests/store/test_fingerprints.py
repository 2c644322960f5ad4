"""A process masks a secret of which it has only the fingerprints."""

import base64
import json
import string
from pathlib import Path
from urllib.parse import quote

from hypothesis import given, settings
from hypothesis import strategies as st

from agentsd.store.secrets import Secrets

PEM = f"-----BEGIN PRIVATE KEY-----\n{base64.encodebytes(bytes(range(256))).decode()}-----END PRIVATE KEY-----"


def holder_and_other(value):
    holder, other = Secrets(Path("/nonexistent")), Secrets(Path("/nonexistent"))
    holder.hide(value)
    other.fingerprints.learn(holder.fingerprints.known)
    return holder, other


@settings(max_examples=30)
@given(st.text(string.ascii_letters + '"\\/+é', min_size=8, max_size=30), st.integers(1, 9))
def test_it_hides_what_the_holder_would_in_text_json_and_a_stream(value, size):
    holder, other = holder_and_other(value)
    text = " ".join([value, quote(value), json.dumps(value), base64.b64encode(f"me:{value}".encode()).decode(), "."])
    assert other.mask(text) == holder.mask(text) != text
    assert other.encode({text: [text]}) == holder.encode({text: [text]})
    feed = other.stream((pieces := []).append)
    for at in range(0, len(value) + 4, size):
        feed(f"< {value} >"[at : at + size])
    feed(None)
    assert "".join(pieces) == "< [secret] >"


def test_a_key_is_hidden_and_its_fingerprints_show_only_a_few_characters():
    holder, other = holder_and_other(PEM)
    assert other.encode(f"key: {PEM}") == '"key: ----[secret]"'
    assert max(len(it.start + it.middle) for it in holder.fingerprints.known) == 8
    assert "----" not in {it.start for it in holder.fingerprints.known}


def test_a_placeholder_of_one_repeated_character_does_not_hide_that_character_everywhere():
    for value in ("x" * 40, "0" * 39 + "1"):
        assert holder_and_other(value)[1].mask(f"next box 2001 {value}") == "next box 2001 [secret]"
