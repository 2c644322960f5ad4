"""An issue tracker kept in a file, so that the example needs no account."""

import csv
from typing import Literal

from agentsd import ToolContext, tool


@tool
def add_label(repo: str, number: int, label: Literal["bug", "feature", "question"], context: ToolContext) -> None:
    """Add a label to an issue.

    Args:
        repo: The repository, as OWNER/NAME.
        number: The issue's number.
        label: The label to add.
    """
    context.workspace.mkdir(parents=True, exist_ok=True)
    with (context.workspace / "labels.csv").open("a", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow([repo, number, label])
