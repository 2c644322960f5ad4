"""A program that runs a file of Python in pydantic-monty, which can reach nothing but the folder that it is given."""

import sys
from pathlib import Path

from pydantic_monty import Monty, MontyError, MontyRuntimeError, MontySyntaxError, MountDir, ResourceLimits

_NOTE = "[this ran in Monty, a subset of Python with few modules and no network; `stdin` holds the standard input]"


def _print(stream: str, text: str) -> None:
    (sys.stdout if stream == "stdout" else sys.stderr).write(text)


def _main(script: str, stage: str, workspace: str, memory: str) -> None:
    # The supervisor keeps the time, and this leaves room for the interpreter within its limit on memory.
    limits = ResourceLimits(max_memory=int(memory) // 2, max_suspensions=10**7)
    mount = MountDir(host_path=stage, virtual_path=workspace, mode="read-write")
    try:
        with Monty() as pool, pool.checkout(limits=limits) as session:
            code = Path(script).read_text()
            session.feed_run(code, inputs={"stdin": sys.stdin.read()}, mount=mount, print_callback=_print)
    except MontyError as error:
        shown = error.display() if isinstance(error, (MontyRuntimeError, MontySyntaxError)) else error
        sys.exit(f"{shown}\n{_NOTE}")


if __name__ == "__main__":
    _main(*sys.argv[1:])
