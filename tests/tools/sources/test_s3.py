import logging
import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.support.granted import granted
from tests.support.offline import loopback_only
from tests.support.skills import run_skill

KEY = "s3-marker-7f3a"
BINARY = bytes(range(256))


@pytest.fixture(scope="module")
def endpoint():
    from moto.server import ThreadedMotoServer  # slow to import, as boto3 is

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture(autouse=True)
def _no_ambient_settings(monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE", "S3_BUCKET", "S3_ENDPOINT_URL"):
        monkeypatch.delenv(name, raising=False)
    with loopback_only():
        yield


def point(project, endpoint, bucket="things", key_id="first-id"):
    keys = f"AWS_ACCESS_KEY_ID={key_id}\nAWS_SECRET_ACCESS_KEY={KEY}"
    project.write(".env", f"{keys}\nS3_BUCKET={bucket}\nS3_ENDPOINT_URL={endpoint}")


@pytest.fixture
def bucket(project, endpoint, tmp_path):
    import boto3

    session = boto3.Session("id", "key", region_name="us-east-1")
    bucket = session.resource("s3", endpoint_url=endpoint).create_bucket(Bucket=f"b{abs(hash(tmp_path))}")
    point(project, endpoint, bucket.name)
    return bucket


async def test_text_files_and_artifacts_go_in_and_come_out(project, bucket):
    bucket.put_object(Key="in/data.png", Body=BINARY)
    run = await run_skill(
        project,
        """
        put: {tool: s3.put, with: {key: "a b/ü+%.json", content: '"é"'}}
        text: {tool: s3.get, with: {key: "{{ steps.put.key }}"}}
        kept: {tool: s3.get, with: {key: in/data.png, artifact: true}}
        copy: {tool: s3.put, with: {key: copy, file: "{{ steps.kept.artifact }}"}}
        save: {tool: s3.download, with: {key: "{{ steps.copy.key }}", path: new/data.bin}}
        last: {tool: s3.put, with: {key: last, file: "{{ steps.save.path }}", media_type: x/y}}
        """,
        skill='output: "{{ steps.text }}"',
        agent="workspace: work",
    )
    assert run.output == {"key": "a b/ü+%.json", "bytes": 4, "media_type": "application/json", "text": '"é"'}, run.error
    assert (project.root / "work/new/data.bin").read_bytes() == BINARY
    stored = [bucket.Object(key).get() for key in ("copy", "last")]
    assert [(it["ContentType"], it["Body"].read()) for it in stored] == [("image/png", BINARY), ("x/y", BINARY)]


async def test_the_prefix_and_the_grants_confine_keys_and_lists(project, bucket, endpoint, caplog):
    for key in ("outside", "team/open/1", "team/open/2", "team/open/3", "team/open-not/4"):
        bucket.put_object(Key=key, Body=BINARY)
    bucket.put_object(Key="team/open/9", Body=bytes(2**20 + 1))
    grants = """[
        {allow: [own.put, own.get, own.download], where: {key: open/**}},
        {allow: own.list, where: {prefix: open/**}}]"""
    own = f"""{{kind: Toolset, name: own, extends: s3,
        s3: {{bucket: {bucket.name}, endpoint: '{endpoint}', prefix: team}}}}"""
    async with granted(project, grants, own, marker=KEY, caplog=caplog) as call:
        first = await call("own.list", prefix="open", limit=3)
        rest = await call("own.list", prefix="open", limit=3, cursor=first["cursor"])
        assert [it["key"] for it in first["objects"] + rest["objects"]] == ["open/1", "open/2", "open/3", "open/9"]
        assert rest["cursor"] is None

        for tool, arguments, problem in [
            ("get", {"key": "open-not/4"}, "is denied"),
            ("get", {"key": "x/../open/1"}, "not a plain key"),
            ("get", {"key": "open/../../outside"}, "not a plain key"),
            ("list", {"prefix": "open//"}, "not a plain key"),
            ("get", {"key": "open/none"}, "NoSuchKey"),
            ("get", {"key": "open/1"}, "not UTF-8"),
            ("get", {"key": "open/9"}, "larger than 1 MiB"),
            ("put", {"key": "open/1"}, "either `content` or `file`"),
            ("put", {"key": "open/1", "file": "../.env"}, "outside the workspace"),
            ("download", {"key": "open/1", "path": ".git/config"}, "is protected"),
        ]:
            assert problem in await call.error(f"own.{tool}", **arguments)


async def test_only_the_named_keys_are_used_and_they_can_be_changed(project, caplog, monkeypatch, tmp_path):
    seen = []

    async def refuse(request):
        seen.append(request.headers)
        return web.Response(status=403, text=f"<Error><Code>Denied</Code><Message>{KEY} is wrong</Message></Error>")

    shared = tmp_path / "credentials"
    shared.write_text("[default]\naws_access_key_id=ambient\naws_secret_access_key=ambient")
    for name, value in {"SHARED_CREDENTIALS_FILE": shared, "SESSION_TOKEN": "ambient", "PROFILE": "none"}.items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    async with RawTestServer(refuse) as server, granted(project, "[{allow: s3.*}]", marker=KEY, caplog=caplog) as call:
        project.write(".env", f"S3_BUCKET=things\nS3_ENDPOINT_URL=http://127.0.0.1:{server.port}")
        assert "AWS_ACCESS_KEY_ID is not set" in await call.error("s3.list")
        for key_id in ("first-id", "second-id"):
            point(project, f"http://127.0.0.1:{server.port}", key_id=key_id)
            assert "Denied: [secret] is wrong" in await call.error("s3.get", key="a")
            assert f"Credential={key_id}/" in seen[-1]["Authorization"]
        assert "ambient" not in str(seen)
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            point(project, f"http://127.0.0.1:{closed.getsockname()[1]}")
            assert "Could not connect" in await call.error("s3.put", key="a", content="b")


async def test_a_put_whose_answer_is_lost_never_passes_for_one_that_was_not_made(project):
    stored, losses = [], [True, False, True, True]

    async def store(request):
        stored.append(await request.read())
        if losses.pop(0):
            request.transport.abort()
        return web.Response()

    async with RawTestServer(store) as server, granted(project, "[{allow: s3.*}]") as call:
        point(project, f"http://127.0.0.1:{server.port}")
        assert (await call("s3.put", key="a", content="one"))["bytes"] == 3
        assert "a was sent and may have been stored" in await call.error("s3.put", key="a", content="two")
    assert stored == [b"one", b"one", b"two", b"two"]
