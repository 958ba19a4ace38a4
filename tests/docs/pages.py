"""The pages of today's manual and of the 0.1.0 manual, and their code blocks."""

import re
from typing import NamedTuple

from sild.paths import SHIPPED_DIRECTORY
from tests.support.fixtures import RELEASED_FILES

PAGES = [*sorted(SHIPPED_DIRECTORY.glob("*.md")), *sorted((SHIPPED_DIRECTORY / "docs").glob("*.md"))]
TUTORIALS = [page for page in PAGES if page.name.startswith("tutorial-")]
RELEASED_PAGES = sorted((RELEASED_FILES / "manual").glob("*.md"))

_BLOCK = re.compile(
    r"^(?:<!-- (?P<directive>[a-z ]+): (?P<argument>[^\n]*) -->\n)?```(?P<language>\w+)\n(?P<text>.*?)^```",
    re.S | re.M,
)
_FILE_NAME = re.compile(r"\b(?:[Ss]ave [\w ]+ as|[Ee]dit) `([^`]+)`")


class Block(NamedTuple):
    """A code block. `directive` and `argument` come from a line `<!-- DIRECTIVE: ARGUMENT -->` above it.

    `file_name` comes from "Save this as `NAME`" or "Edit `NAME`" in the paragraph above it.
    """

    language: str
    text: str
    directive: str | None = None
    argument: str | None = None
    file_name: str | None = None

    @property
    def is_executed(self):
        return self.language in ("sh", "python") and self.directive != "not run"

    @property
    def code(self):
        """The text without comments, by which two pages' examples are compared."""
        return re.sub(r"\s+# .*", "", self.text)


def read_blocks(page):
    markdown, blocks = page.read_text(), []
    for match in _BLOCK.finditer(markdown):
        paragraph = markdown[: match.start()].strip().rpartition("\n\n")[2]
        file_names = _FILE_NAME.findall(paragraph)
        blocks.append(Block(*match.group("language", "text", "directive", "argument"), *file_names[-1:]))
    return blocks


def get_page_name(page):
    return page.name
