"""A command on a pseudo-terminal, read and typed at as a person would."""

import os
import select
from contextlib import contextmanager

from tests.support.sandbox import PATIENCE


class Console:
    def __init__(self, process, descriptor):
        self.process = process
        self._descriptor = descriptor
        self._shown = b""
        self._seen = 0

    @property
    def screen(self):
        return self._shown.decode(errors="replace")

    def expect(self, text):
        """Wait until the text appears after whatever was expected before."""
        while (found := self._shown.find(text.encode(), self._seen)) < 0:
            assert self._read(), f"{text!r} never appeared in:\n{self.screen}"
        self._seen = found + len(text.encode())

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def exit_code(self):
        while self._read():
            pass
        assert "Traceback" not in self.screen, self.screen
        return self.process.wait(PATIENCE)

    def _read(self):
        assert select.select([self._descriptor], [], [], PATIENCE)[0], f"it stopped at:\n{self.screen}"
        try:
            piece = os.read(self._descriptor, 65536)
        except OSError:  # how Linux says that the other side has closed
            return False
        self._shown += piece
        return bool(piece)


@contextmanager
def console(project, *arguments):
    ours, theirs = os.openpty()
    process = project.spawn(*arguments, env={"NO_COLOR": "1"}, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    try:
        yield Console(process, ours)
    finally:
        os.close(ours)
