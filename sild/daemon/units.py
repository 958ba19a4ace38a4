"""Installs a systemd unit with this installation's paths."""

import getpass
import os
import re
import sys
from pathlib import Path
from typing import Any

from sild import paths
from sild.daemon.config import load_config
from sild.errors import InputError
from sild.files import write_atomically

_SYSTEM_UNIT_DIRECTORY = Path("/etc/systemd/system")
_SYSTEM_CONFIG = Path("/etc/sild/sild.toml")


def _quote_word(text: str | Path) -> str:
    """Quote `text` as one word of a unit file, escaping the specifier character %."""
    if re.search(r"[\x00-\x1f]", str(text)):
        raise InputError(f"{str(text)!r} has a control character, which a unit cannot hold; rename it")
    return '"' + re.sub(r'["\\]', r"\\\g<0>", str(text)).replace("%", "%%") + '"'


def _render_unit(system: bool, config_file: Path) -> str:
    text = (
        paths.SHIPPED_DIRECTORY / "systemd" / ("system" if system else "user") / "sild.service"
    ).read_text()
    text = text.partition("\n")[2]  # the first line says how to install it
    config = load_config(config_file)
    executable = f"{_quote_word(sys.executable)} -P -m sild"
    config_argument = _quote_word(config_file).replace("$", "$$")
    text = re.sub(
        r"(?m)^(Exec\w+=-?)sild (.+)$",
        lambda match: f"{match[1]}{executable} {match[2]} --config {config_argument}",
        text,
    )
    if not system:
        return text
    # The user who runs the simulator can then reach the socket and edit the schedule.
    user = os.environ.get("SUDO_USER") or getpass.getuser()
    text = text.replace("User=sild", "DynamicUser=yes" if user == "root" else f"User={user}")
    for setting, directory in (("socket", config.socket.parent), ("log_dir", config.log_dir)):
        if setting in config.model_fields_set:
            text = re.sub(rf"SILD_{setting.upper()}=\S+ ?", "", text)
            text = text.replace("[Install]", f"ReadWritePaths={_quote_word(directory)}\n\n[Install]")
    return text


def install_unit(
    *, system: bool = False, config: Path | str | None = None, directory: Path | str | None = None
) -> dict[str, Any]:
    """Write the systemd unit, and back up one that differs. With no `config`, install the example."""
    if config is None:
        config = _SYSTEM_CONFIG if system else paths.get_default_config_file()
        if not config.exists():
            write_atomically(config, (paths.SHIPPED_DIRECTORY / "config" / "sild.toml").read_bytes())
    config = Path(config).absolute()
    content = _render_unit(system, config).encode()
    default_directory = _SYSTEM_UNIT_DIRECTORY if system else paths.get_config_home() / "systemd" / "user"
    unit = Path(directory or default_directory, "sild.service")
    if unit.exists() and unit.read_bytes() != content:
        write_atomically(unit.with_suffix(".service.bak"), unit.read_bytes())
    write_atomically(unit, content)
    systemctl = "systemctl" if system else "systemctl --user"
    return {
        "unit": str(unit),
        "config": str(config),
        "next": f"{systemctl} daemon-reload && {systemctl} enable --now sild",
    }
