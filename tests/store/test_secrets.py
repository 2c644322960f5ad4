import base64
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentsd.contracts.errors import Failure
from agentsd.store.folder import StateFolder
from agentsd.store.secrets import Secrets
from agentsd.store.vault import Vault
from agentsd.store.vault_key import KEY_VARIABLE, key_file

MARKER = "marker-0b1d5e"


@pytest.fixture
def vault(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return lambda environment="default", folder="state": Vault(StateFolder(tmp_path / folder), environment)


def test_lookups_go_to_the_environment_then_the_file_then_the_vault(vault, tmp_path, monkeypatch):
    reader = vault()
    secrets = Secrets(tmp_path / ".env", lambda: reader)
    assert secrets.get("KEY") is None and list(tmp_path.iterdir()) == []
    for value in (MARKER, MARKER[::-1]):
        vault().update({"KEY": value})
        assert (secrets.get("KEY"), secrets.mask(value)) == (value, "[secret]")
    (tmp_path / ".env").write_text("KEY=file")
    assert secrets.get("KEY") == "file"
    monkeypatch.setenv("KEY", "variable")
    assert secrets.get("KEY") == "variable"


def test_values_are_sealed_to_their_name_and_environment_but_not_to_a_folder(vault, tmp_path):
    vault().update({"A": MARKER, "B": "other"})
    assert MARKER not in vault().path.read_text()
    assert [path.stat().st_mode & 0o777 for path in (key_file(), vault().path)] == [0o600, 0o600]
    assert vault("prod").get("A") is None
    sealed = json.loads(vault().path.read_text())
    for environment, name in (("prod", "A"), ("test", "B")):
        vault(environment).path.write_text(json.dumps({name: sealed["A"]}))
        with pytest.raises(Failure, match="cannot be decrypted"):
            vault(environment).get(name)
    (tmp_path / "state").rename(tmp_path / "moved")
    assert vault(folder="moved").get("A") == MARKER


def test_without_the_right_key_nothing_is_read_or_overwritten(vault, monkeypatch):
    vault().update({"A": MARKER})
    key, before = key_file().read_text(), vault().path.read_bytes()
    key_file().unlink()
    for given_key, cause in {
        "": "there is no key",
        "short": "does not hold a key",
        "A" * 43 + "=": "not the one",
    }.items():
        monkeypatch.setenv(KEY_VARIABLE, given_key)
        for attempt in (lambda: vault().get("A"), lambda: vault().update({"B": "new"})):
            with pytest.raises(Failure, match=cause):
                attempt()
        assert vault().get("NOT_STORED") is None
    assert vault().path.read_bytes() == before and not key_file().exists()
    monkeypatch.setenv(KEY_VARIABLE, key)
    assert vault().get("A") == MARKER

    vault().path.write_bytes(before[:-9])
    with pytest.raises(Failure, match="damaged"):
        vault().update({"B": "new"})
    assert vault().path.read_bytes() == before[:-9]


def test_writers_at_once_share_one_key_and_lose_nothing(vault):
    places = [(environment, f"S{number}") for number in range(8) for environment in ("a", "b")]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda place: vault(place[0]).update({place[1]: place[1]}), places))
    assert all(vault(environment).get(name) == name for environment, name in places)


def hiding(value):
    secrets = Secrets(key_file() / "no .env")
    secrets.hide(value)
    return secrets


@settings(max_examples=40)
@given(st.text(min_size=8).filter(lambda it: it == it.strip()), st.binary(max_size=5), st.binary(max_size=5))
def test_a_secret_cannot_be_decoded_from_masked_base64(value, before, after):
    secrets = hiding(value)
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        text = encode(before + value.encode() + after).decode()
        kept = json.loads(secrets.encode(text))
        assert kept == secrets.mask(text) and "[secret]" in kept
        assert len(kept.replace("[secret]", "")) <= (len(before) + len(after)) * 4 / 3 + 5


def test_the_password_in_a_url_is_hidden_unless_it_is_an_ordinary_word():
    secrets = hiding("postgres://app:p%40ss-w0rd@db/shop?password=in-the-query")
    assert secrets.mask("p@ss-w0rd, p%40ss-w0rd, in-the-query at db") == "[secret], [secret], [secret] at db"
    assert secrets.mask("Basic " + base64.b64encode(b"app:p@ss-w0rd").decode()) == "Basic [secret]"
    assert (
        hiding("postgres://postgres:postgres@db").mask("postgres.query postgres:postgres") == "postgres.query [secret]"
    )


@settings(max_examples=50)
@given(st.lists(st.text('ab/+"é ', min_size=8, max_size=12), min_size=1, max_size=20), st.integers(1, 9), st.data())
def test_among_many_secrets_results_and_streams_are_masked_as_text_is(values, size, data):
    secrets = Secrets(Path(os.devnull))
    for value in values:
        secrets.hide(f"<{value}>")
    shown = f"<{data.draw(st.sampled_from(values))}>"
    text = f"x {shown} y {quote(shown)} z {base64.b64encode(shown.encode()).decode()} ."
    masked = "x [secret] y [secret] z [secret] ."
    assert secrets.mask(text) == masked
    assert json.loads(secrets.encode({text: [text, 1]})) == {masked: [masked, 1]}
    pieces = []
    feed = secrets.stream(pieces.append)
    for piece in (*(text[at : at + size] for at in range(0, len(text), size)), None):
        feed(piece)
    assert "".join(pieces).startswith("x [secret] y [secret] z [secret]")
