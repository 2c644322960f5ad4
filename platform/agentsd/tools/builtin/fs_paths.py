"""What a path denotes in a workspace, and whether a tool may touch it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentsd.contracts.errors import Failure, Fault, ToolError
from agentsd.manifests.files import is_private
from agentsd.policy.file_denials import Access
from agentsd.tools.tool import Confines


class Workspace:
    """An agent's folder, as one call may see it."""

    def __init__(self, context: Confines) -> None:
        self.context = context
        self.root = Path(os.path.realpath(context.workspace))
        self._prefix = f"{str(self.root).rstrip('/')}/"
        self._denials = context.file_denials

    def resolve(self, path: str, *, changing: bool = False, follow: bool = True) -> str:
        """Like `locate`, for a file that is to be read or, with `changing`, written or removed."""
        relative = self.locate(path, follow=follow)
        if changing and self.context.read_only(self._absolute(relative)):
            raise Failure(f"{path} is read-only: tools cannot change manifests, prompts or tool code", Fault.DENIED)
        access: Access = "fs.write" if changing else "fs.read"
        if refusal := self._denials.refusal(access, relative):
            raise Failure(refusal, Fault.DENIED)
        return relative

    def locate(self, path: str, *, follow: bool = True) -> str:
        """The path from the root, with no `..` and no links. Without `follow`, a link at its end denotes itself."""
        given = self.root / path
        try:
            if follow or given.name == "..":
                real = Path(os.path.realpath(given))
            else:
                real = Path(os.path.realpath(given.parent), given.name)
        except (ValueError, OSError, RecursionError):
            raise Failure(f"{path!r} is not a valid path", Fault.INVALID) from None
        if not real.is_relative_to(self.root):
            raise Failure(f"{path} is outside the workspace", Fault.DENIED)

        relative = real.relative_to(self.root).as_posix()
        # The name as given counts too, since `.env` may be a link to a file of any name.
        if self.hides(relative) or is_private(os.path.relpath(given, self.root)):
            raise Failure(f"{path} is protected: tools cannot reach .git, .env or the platform's state", Fault.DENIED)
        return relative

    def hides(self, path: str) -> bool:
        """Whether a resolved path is beyond every tool, whatever the grants say."""
        return is_private(path) or self.context.unreachable(self._absolute(path))

    def unreadable(self, path: str) -> bool:
        """Whether a resolved path is hidden, or a rule denies reading it."""
        return self.hides(path) or bool(self._denials.refusal("fs.read", path))

    def unchangeable(self, path: str) -> bool:
        """Whether a resolved path is read-only, or a rule denies changing it."""
        return self.context.read_only(self._absolute(path)) or bool(self._denials.refusal("fs.write", path))

    def protected(self, path: str) -> bool:
        return self.unreadable(path) or self.unchangeable(path)

    def reaches(self, path: str) -> bool:
        """Whether a path, with its links followed, leads somewhere that a tool may read."""
        try:
            self.resolve(path)
        except Failure:
            return False
        return True

    def _absolute(self, path: str) -> str:
        """Making a Path for each entry would be half the cost of a walk."""
        return str(self.root) if path == "." else self._prefix + path


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Fails the call with the path as its caller knows it, and not as the machine does."""
    try:
        yield
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}") from None
