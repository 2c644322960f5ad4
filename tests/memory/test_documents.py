import re
import struct
import zipfile
from datetime import date
from io import BytesIO

import pytest

from agentsd.contracts.errors import Failure
from agentsd.memory import documents
from agentsd.memory.documents import to_markdown
from tests.support import office


async def test_each_format_keeps_its_text_and_its_structure():
    assert await to_markdown("a.PDF", office.pdf("First page", "")) == (
        "## Page 1\n\nFirst page\n\n## Page 2\n\n(This page has no text.)\n"
    )
    assert await to_markdown("a.docx", office.docx("# Terms", "Café max_size")) == "# Terms\n\nCafé max_size\n"
    assert await to_markdown("a.pptx", office.pptx("Plan", "Ship it", "Smile")) == (
        "## Slide 1: Plan\n\nShip it\n\nNotes: Smile\n"
    )
    rows = [["day", "sum", "note"], [], [date(2026, 3, 1), 0.1 + 0.2, "a|b\nc"], [None, 0]]
    assert await to_markdown("a.xlsx", office.xlsx("Sales", rows)) == (
        "## Sales\n\n| day | sum | note |\n| --- | --- | --- |\n| 2026-03-01 | 0.3 | a\\|b c |\n|  | 0 |  |\n"
    )


async def test_a_formula_gives_its_saved_value_or_else_itself():
    source, edited = zipfile.ZipFile(BytesIO(office.xlsx("S", [[2, "=A1*2", "=A1*3", '=""', "=A1-2"]]))), BytesIO()
    with zipfile.ZipFile(edited, "w") as package:
        for name in source.namelist():
            part = re.sub(rb"(A1\*2</f>)<v ?/?>(</v>)?", rb"\1<v>4</v>", source.read(name))
            part = re.sub(rb"(A1-2</f>)<v ?/?>(</v>)?", rb"\1<v>0</v>", part)
            package.writestr(name, part.replace(b'<c r="D1"', b'<c r="D1" t="str"'))
    assert "| 2 | 4 | =A1*3 |  | 0 |" in await to_markdown("a.xlsx", edited.getvalue())


def _declaring_a_huge_member():
    package = bytearray(office.docx("x"))
    struct.pack_into("<I", package, package.index(b"PK\x01\x02") + 24, 2**31)
    return bytes(package)


_LOCKED = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >> /ID [<33> <33>]"
_UNREADABLE = {
    "scan.pdf": (office.pdf(""), "no text, and may be a scan"),
    "cut.pdf": (office.pdf("text")[:40], "damaged"),
    "locked.pdf": (office.pdf("text", trailer=_LOCKED), "encrypted"),
    "cut.docx": (office.docx("text")[:40], "damaged"),
    "locked.docx": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "encrypted"),
    "huge.docx": (_declaring_a_huge_member(), "too large"),
    "old.doc": (b"", "only .pdf, .docx"),
}


@pytest.mark.parametrize("name", _UNREADABLE)
async def test_a_file_that_cannot_be_read_is_named_with_the_cause(name):
    content, cause = _UNREADABLE[name]
    with pytest.raises(Failure, match=f"{name} cannot be read: .*{cause}"):
        await to_markdown(name, content)


async def test_a_conversion_that_runs_out_of_time_is_ended(monkeypatch):
    monkeypatch.setattr(documents, "MAX_SECONDS", 0.001)
    with pytest.raises(Failure, match="too complex"):
        await to_markdown("long.docx", office.docx(*["word"] * 50_000))


async def test_without_the_extra_it_says_what_to_install(monkeypatch, tmp_path):
    (tmp_path / "pypdfium2.py").write_text("raise ModuleNotFoundError('pypdfium2')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with pytest.raises(Failure, match=r"agentsd\[documents\]"):
        await to_markdown("a.pdf", office.pdf("text"))


async def test_a_parser_that_hangs_at_the_limit_on_memory_is_ended_and_that_is_the_cause(monkeypatch, tmp_path):
    (tmp_path / "pypdfium2.py").write_text(
        "import contextlib, mmap, time\n"
        "with contextlib.suppress(OSError):\n"
        "    held = []\n"
        "    while True: held.append(mmap.mmap(-1, 16 << 20))\n"
        "time.sleep(10)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with pytest.raises(Failure, match="too large to convert in 2 GiB of memory"):
        await to_markdown("a.pdf", office.pdf("text"))
