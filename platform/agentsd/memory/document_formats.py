"""The converter, run as a program: a document on standard input, and Markdown or the cause of failure out."""

import os
import resource
import signal
import sys
import threading
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from functools import cache, partial
from importlib import import_module
from io import BytesIO
from pathlib import Path
from time import sleep
from typing import Any

MAX_MEMORY = 2 * 2**30
MAX_UNPACKED = 512 * 2**20
MAX_CHARACTERS = 20_000_000

_LAST_MEMORY = 64 * 2**20
_OUT_OF_MEMORY = f"it is too large to convert in {MAX_MEMORY >> 30} GiB of memory"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
"""How an Office file starts if it has a password, or is in the format from before 2007."""


def _pdf(content: bytes) -> Iterator[str]:
    pdfium = import_module("pypdfium2")
    try:
        document = pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            sys.exit("it is encrypted; save a copy without the password")
        raise
    has_text = False
    for number, page in enumerate(document, 1):
        # PDFium marks a hyphen at the end of a line, and takes the line break out.
        lines = page.get_textpage().get_text_bounded().replace("\x02", "-").strip().splitlines()
        page.close()
        has_text = has_text or bool(lines)
        yield f"## Page {number}"
        yield "\n".join(line.rstrip() for line in lines) or "(This page has no text.)"
    if not has_text:
        sys.exit("it has no text, and may be a scan; it needs OCR first")


def _docx(content: bytes) -> Iterator[str]:
    mammoth, markdownify = import_module("mammoth"), import_module("markdownify")
    html = mammoth.convert_to_html(
        _package(content),
        style_map="p[style-name='Title'] => h1:fresh",
        convert_image=mammoth.images.img_element(lambda image: {"src": ""}),
    ).value
    yield markdownify.markdownify(
        html, heading_style="atx", bullets="-", table_infer_header=True, escape_underscores=False
    ).strip()


def _pptx(content: bytes) -> Iterator[str]:
    for number, slide in enumerate(import_module("pptx").Presentation(_package(content)).slides, 1):
        title = slide.shapes.title
        heading = " ".join(title.text.split()) if title is not None else ""
        yield f"## Slide {number}: {heading}".removesuffix(": ")
        yield from _shapes(shape for shape in slide.shapes if shape != title)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text.strip():
            yield f"Notes: {notes.text}"


def _shapes(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text.replace("\v", "\n").strip()
        elif getattr(shape, "has_table", False):
            yield _table([cell.text for cell in row.cells] for row in shape.table.rows)


def _xlsx(content: bytes) -> Iterator[str]:
    """A formula gives the value that was saved with it. Libraries save none, and then it stands for itself."""
    load = partial(import_module("openpyxl").load_workbook, read_only=True)
    saved = cache(lambda: load(_package(content), data_only=True))
    for sheet in load(_package(content)).worksheets:
        rows, formulas = [], False
        for cells in _rows(sheet):
            rows.append([getattr(cell.value, "text", cell.value) for cell in cells])  # an array formula has `text`
            formulas = formulas or any(cell.data_type == "f" for cell in cells)
        for row, cells in zip(rows, _rows(saved()[sheet.title]), strict=True) if formulas else ():
            for column, cell in enumerate(cells):
                if cell.value is not None or cell.data_type != "n":  # an empty text is a result too
                    row[column] = cell.value
        yield f"## {sheet.title}"
        yield _table(rows)


def _rows(sheet: Any) -> Any:
    sheet.reset_dimensions()  # some programs write the wrong ones, and rows beyond them would be lost
    return sheet.iter_rows()


def _package(content: bytes) -> BytesIO:
    if content.startswith(_COMPOUND_FILE):
        sys.exit("it is encrypted, or in the Office format from before 2007; save a current copy without a password")
    file = BytesIO(content)
    # No member yields more than the size that it declares.
    if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED:
        sys.exit(f"it is too large, over {MAX_UNPACKED >> 20} MiB when unpacked")
    return file


def _table(rows: Iterable[Iterable[object]]) -> str:
    filled = [cells for row in rows if any(cells := [_cell(value) for value in row])]
    if not filled:
        return ""
    width = max(map(len, filled))
    filled.insert(1, ["---"] * width)
    return "\n".join(f"| {' | '.join(cells + [''] * (width - len(cells)))} |" for cells in filled)


def _cell(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, float):
        value = f"{value:.15g}"  # as many digits as a spreadsheet shows
    return "" if value is None else " ".join(str(value).split()).replace("|", "\\|")


def _markdown(suffix: str, content: bytes) -> bytes:
    blocks, length = [], 0
    for block in {".pdf": _pdf, ".docx": _docx, ".pptx": _pptx, ".xlsx": _xlsx}[suffix](content):
        length += len(block)
        if length > MAX_CHARACTERS:
            sys.exit(f"it is too large, with over {MAX_CHARACTERS:,} characters of text")
        blocks.append(block)
    return ("\n\n".join(filter(None, blocks)) + "\n").encode(errors="replace")


def _watch_memory() -> None:
    """Ends the process just short of its limit. At the limit, a parser may hang, crash or call the file damaged."""
    sizes, most = Path("/proc/self/statm"), (MAX_MEMORY - _LAST_MEMORY) // resource.getpagesize()
    with suppress(MemoryError):
        while int(sizes.read_bytes().split()[0]) < most:
            sleep(0.01)
    try:
        os.write(2, f"\n{_OUT_OF_MEMORY}\n".encode())
    finally:
        os._exit(1)


def _main(suffix: str, seconds: str) -> None:
    # The alarm ends this process even if the one that started it is gone.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, float(seconds))
    with suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    if sys.platform == "linux":
        threading.Thread(target=_watch_memory, daemon=True).start()
    try:
        sys.stdout.buffer.write(_markdown(suffix, sys.stdin.buffer.read()))
    except ModuleNotFoundError:
        sys.exit("converting it needs an extra; run `pip install 'agentsd[documents]'`")
    except MemoryError:
        sys.exit(_OUT_OF_MEMORY)
    except Exception as error:
        sys.exit(f"it is damaged, or is not a {suffix} file ({' '.join(str(error).split())[:200]})")


if __name__ == "__main__":
    _main(*sys.argv[1:])
