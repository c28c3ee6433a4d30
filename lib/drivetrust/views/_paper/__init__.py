"""Tables for a paper, as LaTeX and as Markdown."""

from drivetrust.views._paper._tables import (
    latex_table,
    markdown_table,
    summary_text,
    summary_titles,
)

__all__ = ["latex_table", "markdown_table", "summary_text", "summary_titles"]
