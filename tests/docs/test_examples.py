"""Runs the examples of the 0.1.0 manual and of today's reference pages, each page in its own directory.

The 0.1.0 manual always runs whole. If today's page repeats one of its examples, that example does not run
again: the page gets a copy of the files that it wrote.
"""

import json
import re
import shlex
import shutil
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from sild.daemon.child import spawn_daemon
from sild.paths import SHIPPED_DIRECTORY
from tests.docs.pages import PAGES, RELEASED_PAGES, TUTORIALS, get_page_name, read_blocks
from tests.docs.workspace import open_workspace, validate_block
from tests.support.commands import run_sild
from tests.support.tuning import build_once, copy_tiny_tuning, get_tiny_campaign

REFERENCE_PAGES = [page for page in PAGES if page not in TUTORIALS and read_blocks(page)]
RELEASED_PAGE_BY_CODE = {
    block.code: page for page in RELEASED_PAGES for block in read_blocks(page) if block.is_executed
}
_FLIGHT_TABLE = (SHIPPED_DIRECTORY / "config" / "budget" / "simulated-flights.csv").read_text()
_READER_FILES = {
    "flights.csv": _FLIGHT_TABLE,
    "timetable.csv": _FLIGHT_TABLE,
    "trip.csv": "lat,lon,altitude_ft\n45,-30,35000\n45,-29.8,35000\n",
}
_PLAIN_COMMANDS = re.compile(r"(sild [\w ./,:=-]+\n)*")  # with no shell syntax
_PLUGIN_NAME = re.compile(
    r'^class \w+\(\w*(?:Law|Controller|Policy)\):.*?^    name = "([\w-]+)"', re.S | re.M
)


class ExampleRunner:
    """Runs blocks in `workspace`. Closing the ExitStack `daemon` stops the daemon that they started."""

    def __init__(self, workspace, daemon):
        self.workspace, self.daemon = workspace, daemon

    def run_block(self, block):
        if block.is_executed:
            self.write_reader_files(block.text)
        if block.is_executed and block.language == "sh":
            self.run_shell(block.code)
        elif block.is_executed:
            self.run_python(block)
        elif block.file_name:
            self.workspace.write_file(block.file_name, block.text)

    def write_reader_files(self, text):
        """Write the files that `text` reads, and that the reader is expected to have."""
        for name, content in _READER_FILES.items():
            is_input = re.search(rf'(?<!--out)[ "]{name}', text)
            if is_input and not (self.workspace.directory / name).exists():
                self.workspace.write_file(name, content)

    def start_daemon(self, flags_text):
        directory, environment = self.workspace
        flags, socket = shlex.split(flags_text), Path(environment["XDG_RUNTIME_DIR"], "sild", "sild.sock")
        if "--socket" in flags:  # a path under the test's directory could exceed the limit for a socket
            index = flags.index("--socket")
            (directory / flags[index + 1]).symlink_to(socket)
            del flags[index : index + 2]
        self.daemon.enter_context(spawn_daemon(*flags, socket=socket, env=environment, cwd=directory))

    def run_shell(self, text):
        assert not re.search("--sim|--send|emulate", text), "this would connect to a real simulator"
        if match := re.match(r"sild run(.*?) &", text):
            self.start_daemon(match[1])
        script = re.sub(r"^(sild run|sleep|kill) .*\n", "", text, flags=re.M)
        if _PLAIN_COMMANDS.fullmatch(script):  # `run_sild` saves each command's imports
            for line in script.splitlines():
                run_sild(*shlex.split(line)[1:], cwd=self.workspace.directory, env=self.workspace.environment)
        elif all(shutil.which(tool) for tool in re.findall(r"\| (jq|socat)", script)):
            self.workspace.run_shell(script)
        if "kill %1" in text:
            self.daemon.close()

    def run_python(self, block):
        """A law or controller with no `file_name` is saved as a plugin, under its own name."""
        match = _PLUGIN_NAME.search(block.text)
        default_name = f"plugins/{match[1].replace('-', '_')}.py" if match else "example.py"
        script = self.workspace.write_file(block.file_name or default_name, block.text)
        self.workspace.run_command(sys.executable, script)


@contextmanager
def open_runner(directory):
    with open_workspace(directory) as workspace, ExitStack() as daemon:
        yield ExampleRunner(workspace, daemon)


def list_file_versions(directory):
    files = filter(Path.is_file, directory.rglob("*"))
    return {(str(file.relative_to(directory)), file.stat().st_mtime_ns) for file in files}


def run_released_page(page, tmp_path_factory):
    """Run `page` once in a test session. Return its directory, and the files that each example wrote."""

    def write_files(directory):
        shutil.rmtree(directory, ignore_errors=True)  # left by a failed attempt
        directory.mkdir()
        # Other tests fly the same campaign, and these examples resume from it.
        if page.name == "tuning.md":
            copy_tiny_tuning(tmp_path_factory, directory / "first-try")
        elif page.name == "python.md":
            shutil.copytree(get_tiny_campaign(tmp_path_factory)[0], directory / "campaign")
        outputs, known_versions = {}, set()
        with open_runner(directory) as runner:
            for block in read_blocks(page):
                runner.run_block(block)
                versions = list_file_versions(directory)
                outputs[block.code] = [name for name, _ in versions - known_versions]
                known_versions = versions
        (directory / "outputs.json").write_text(json.dumps(outputs))

    directory = build_once(tmp_path_factory, f"released-{page.stem}", write_files)
    return directory, json.loads((directory / "outputs.json").read_text())


def copy_released_outputs(block, destination, tmp_path_factory):
    directory, outputs = run_released_page(RELEASED_PAGE_BY_CODE[block.code], tmp_path_factory)
    for name in outputs[block.code]:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(directory / name, destination / name)


def is_released_example(block):
    return block.is_executed and block.code in RELEASED_PAGE_BY_CODE


@pytest.mark.parametrize("page", RELEASED_PAGES, ids=get_page_name)
def test_the_examples_of_the_0_1_0_manual_run(page, tmp_path_factory):
    run_released_page(page, tmp_path_factory)


@pytest.mark.parametrize("page", REFERENCE_PAGES, ids=get_page_name)
def test_the_new_examples_run(page, tmp_path, tmp_path_factory):
    blocks = read_blocks(page)
    while blocks and (is_released_example(blocks[-1]) or not blocks[-1].is_executed):
        blocks.pop()  # no new example depends on it
    with open_runner(tmp_path) as runner:
        for block in blocks:
            leaves_daemon_running = block.text.startswith("sild run") and "kill %1" not in block.text
            if is_released_example(block) and not leaves_daemon_running:
                copy_released_outputs(block, tmp_path, tmp_path_factory)
            else:
                runner.run_block(block)


@pytest.mark.parametrize("pages", [PAGES, RELEASED_PAGES], ids=["today", "0.1.0"])
def test_the_blocks_that_are_not_executed_are_valid(pages):
    for page in pages:
        for block in read_blocks(page):
            if not block.is_executed:
                validate_block(block)
