import io
from contextlib import asynccontextmanager

from agentsd.engines.mirror.parcels import Parcel, pack
from agentsd.engines.mirror.protocol import PATH, Change, Entry, Fetch, Listing, Look, Place, Push, Receipt
from tests.support.hosted import hosted

HERE = Place(1, "a", None)
WORKER = "worker-1"
ANSWERS = {"list": Listing, "fetch": type(None), "push": Receipt}


class Worker:
    """Says whatever it is told to, as no real one would."""

    def __init__(self, api, folder):
        self.api, self.folder = api, folder

    async def post(self, verb, body, **options):
        return await self.api.post(PATH.format(worker=WORKER, verb=verb), content=b"".join(body), **options)

    async def ask(self, verb, message):
        return Parcel(io.BytesIO((await self.post(verb, pack(message))).raise_for_status().content), ANSWERS[verb])

    async def write(self, path, text, base=None, **options):
        (self.folder / "sent").write_text(text)
        parcel = b"".join(pack(Push(HERE, {"sent": Change(base, Entry("file", ""))}), self.folder, ["sent"]))
        message = parcel[len(text) : -8].replace(b'"sent"', f'"{path}"'.encode())
        return await self.post("push", [text.encode(), message, len(message).to_bytes(8)], **options)


def receipt(response):
    return Parcel(io.BytesIO(response.raise_for_status().content), Receipt).message


@asynccontextmanager
async def enrolled(project):
    async with hosted(project, "{kind: Agent, name: a, workspace: '.', instructions: Go.}") as (platform, api):
        platform.core.folder.enrol(WORKER)
        yield platform, Worker(api, project.root.parent)


async def test_the_server_neither_sends_nor_changes_what_no_tool_may(project, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("outside")
    for name in (".env", ".git/config", "plain"):
        project.write(name, "A=1")
    (project.root / "out").symlink_to("../outside")
    (project.root / "peek").symlink_to(".env")
    beyond = [".env", ".git/config", ".platform/token", "out/file", "../outside/file", str(tmp_path / "outside/file")]
    async with enrolled(project) as (_, worker):
        assert [*(await worker.ask("fetch", Fetch(HERE, [*beyond, "peek", "plain"]))).entries] == ["plain"]
        entries = (await worker.ask("list", Look(HERE, [".", *beyond], 9))).message.entries
        files = {path for path, entry in entries.items() if entry and entry.kind == "file"}
        assert files == {"plain", "agents.d/main.yaml"}

        for path in (*beyond, "agents.d/new.yaml", "tools/new.py", "platform.yaml", "out/new", ".", "a//b"):
            response = await worker.write(path, "x")
            assert response.status_code == 400 or [*receipt(response).refused] == [path]
        links = {"up": "..", "etc": "/etc", "secret": ".env", "skills.d": "plain"}
        changes = {path: Change(None, Entry("link", "", target=target)) for path, target in links.items()}
        assert (await worker.ask("push", Push(HERE, changes))).message.refused.keys() == links.keys()
        removal = {"agents.d/main.yaml": Change(entries["agents.d/main.yaml"].version, None)}
        assert (await worker.ask("push", Push(HERE, removal))).message.refused.keys() == removal.keys()

        places = [
            Place(1, None, ".."),
            Place(1, "a", "../x"),
            Place(1, None, None),
            Place(1, "b", None),
            Place(2, "a", None),
        ]
        refusals = [await worker.post("list", pack(Look(place, ["."], 1))) for place in places]
        refusals += [await worker.post("list", body) for body in ([], [b"no parcel at all"], pack("x"))]
        assert [it.status_code for it in refusals] == [400, 400, 400, 404, 404, 400, 400, 400]
    assert {it.name for it in project.root.iterdir()} == {
        ".env",
        ".git",
        ".platform",
        "agents.d",
        "out",
        "peek",
        "plain",
    }
    assert [it.read_text() for it in (tmp_path / "outside").iterdir()] == ["outside"]


async def test_a_change_needs_the_scope_a_lease_and_the_latest_version_and_may_be_sent_again(project):
    async with enrolled(project) as (platform, worker):
        first = receipt(await worker.write("file", "one")).versions["file"]
        assert not receipt(await worker.write("file", "two", first)).refused
        assert receipt(await worker.write("file", "two", first)).refused["file"].overtaken
        assert receipt(await worker.write("file", "six", first, params="again")).refused["file"].overtaken
        latest = receipt(await worker.write("file", "two", first, params="again")).versions["file"]

        lesser = (await platform.tokens.create("lesser", scopes=["read", "run"])).secret
        assert (
            await worker.write("file", "x", latest, headers={"authorization": f"Bearer {lesser}"})
        ).status_code == 403
        platform.core.folder.dismiss(WORKER)
        assert (await worker.write("file", "x", latest)).status_code == 409
    assert (project.root / "file").read_text() == "two"
