"""The manual's links resolve, and its Python reference has every public name."""

import re
from importlib import import_module

import pytest

import sild
from sild.paths import SHIPPED_DIRECTORY
from tests.docs.pages import PAGES, get_page_name

PYTHON_REFERENCE = (SHIPPED_DIRECTORY / "docs" / "python.md").read_text()
PUBLIC_PACKAGES = ["sild.budget", "sild.tables"]
RELEASED_MODULES = [
    "sild.client",
    "sild.flight.aircraft",
    "sild.flight.condition",
    "sild.flight.state",
    "sild.record.export",
    "sild.report.build",
    "sild.sims.embedded",
    "sild.studies.drha.fit",
    "sild.studies.drha.optimize",
    "sild.studies.laws.compare",
    "sild.studies.verify.run",
]
_NAME = re.compile(r"`(\w+)[^`]*`")


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def list_links(page):
    """Return the file and the anchor of each link within the repository."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    return [(page.parent / target if target else page, anchor) for target, anchor in links]


def list_documented_names(module_name):
    """Return the names in the first column of the tables under the module's second-level heading."""
    section = PYTHON_REFERENCE.partition(f"\n## `{module_name}`\n")[2].partition("\n## ")[0]
    first_cells = re.findall(r"^\| (`.*?) \|", section, re.M)
    return set(_NAME.findall(" ".join(first_cells)))


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_the_links_resolve(page):
    for file, anchor in list_links(page):
        assert file.exists() and (not anchor or anchor in list_anchors(file)), f"{file.name}#{anchor}"


def test_the_readme_links_to_every_page():
    readme = SHIPPED_DIRECTORY / "README.md"
    assert set(PAGES) - {readme} <= {file for file, _ in list_links(readme)}


def test_the_python_reference_lists_exactly_the_exports():
    assert list_documented_names("sild") == {*dir(sild), "__version__"}


@pytest.mark.parametrize("module_name", PUBLIC_PACKAGES)
def test_the_python_reference_lists_exactly_the_exports_of_a_package(module_name):
    assert list_documented_names(module_name) == set(import_module(module_name).__all__)


def test_the_python_reference_lists_each_public_module_with_names_that_it_has():
    rows = dict(re.findall(r"^\| `(sild\.[\w.]+)` \| (.*?) \|", PYTHON_REFERENCE, re.M))
    manual = "".join(page.read_text() for page in PAGES)
    imported_modules = re.findall(r"^from (sild\.[\w.]+) import", manual, re.M)
    assert {*RELEASED_MODULES, *imported_modules} <= {*rows, *PUBLIC_PACKAGES}
    for module_name, cell in rows.items():
        names = _NAME.findall(cell)
        assert names and all(hasattr(import_module(module_name), name) for name in names), module_name
