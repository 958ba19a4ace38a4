"""Detects a daemon that was started before an upgrade."""

from sild.client import Result
from sild.errors import SildError


def check_daemon_version(status: Result) -> Result:
    """Return `status`, or raise SildError if it is from 0.1.0, which lacks fields that the views show."""
    if "engaged_axes" not in status:
        raise SildError(
            f"the daemon is version {status.get('version')}; restart it with this version of sild"
        )
    return status
