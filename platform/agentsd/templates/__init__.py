"""Templates: sandboxed Jinja over JSON values. Jinja itself is imported only when a string needs more than a lookup."""

from agentsd.templates.analysis import analyze
from agentsd.templates.findings import Analysis, Flaw, Reference
from agentsd.templates.paths import is_template
from agentsd.templates.rendering import Renderer, compile_text, compile_value

__all__ = ["Analysis", "Flaw", "Reference", "Renderer", "analyze", "compile_text", "compile_value", "is_template"]
