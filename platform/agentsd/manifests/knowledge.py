"""The Knowledge kind."""

from typing import Any, Literal

from pydantic import Field, field_validator

from agentsd.manifests.fields import Manifest, Names, Section
from agentsd.manifests.recall import RecallSettings

MAX_DOCUMENT_BYTES = 32 << 20
SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst", ".pdf", ".docx", ".pptx", ".xlsx")


class KnowledgeBudget(Section):
    """The most that hosted models may be paid for a Knowledge."""

    usd: float = Field(20.0, ge=0, description="US dollars spent on models.")
    tokens: int = Field(200_000_000, ge=0, description="Input and output tokens.")


class Knowledge(Manifest):
    """Documents that agents can search."""

    kind: Literal["Knowledge"] = Field(description="The kind of manifest.")
    files: Names = Field(
        [],
        description="Folders, files or globs, such as `docs/**/*.md`. A folder, or a glob that ends in `*`, takes only "
        f"{', '.join(SUFFIXES)} files.",
    )
    exclude: Names = Field([], description="Folders, files or globs to leave out.")
    metadata: dict[str, Any] = Field({}, description="Metadata of each document. Its front matter overrides it.")
    segment_size: int = Field(1000, ge=200, le=4000, description="The most characters in a passage.")
    recall: RecallSettings = Field(RecallSettings(), description="How its documents are searched.")
    daily_budget: KnowledgeBudget = Field(
        KnowledgeBudget(), description="The most that indexing it, and searching it outside runs, may use in a UTC day."
    )

    @field_validator("files", "exclude")
    @classmethod
    def _within_the_project(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            if not pattern or pattern.startswith("/") or "\0" in pattern or ".." in pattern.split("/"):
                raise ValueError("expected a path or a glob within the project, such as docs/**/*.md")
        return patterns
