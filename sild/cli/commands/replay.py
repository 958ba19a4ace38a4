import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path

from sild.cli.output import print_result
from sild.errors import SildError


def command(
    run: Path,
    /,
    *,
    check: bool = False,
    speed_law: str | None = None,
    heading_law: str | None = None,
    plugins: list[Path] | None = None,
    recorded_laws: bool = False,
    json: bool = False,
) -> None:
    """Put a run's inputs through the control loop again, and compare the commands.

    Example: `sild replay ~/.local/state/sild/runs --check`

    Parameters
    ----------
    run
        A run's directory, or a log directory for its latest run.
    check
        Fail unless every command is reproduced exactly, and at least one was compared.
    speed_law
        Try this speed law on the same inputs.
    heading_law
        Try this heading law on the same inputs.
    plugins
        Another directory of plugins, besides those that the run used.
    recorded_laws
        Run your plugins' code as stored in the run. Use it only on runs that you trust.
    json
        Print one JSON object.
    """
    from sild.control.law import LAW_AXES
    from sild.record.replay import replay_run

    other_laws = {axis: name for axis, name in zip(LAW_AXES, (speed_law, heading_law), strict=True) if name}
    with redirect_stdout(sys.stderr):  # a plugin may print
        result = replay_run(run, plugins=plugins or (), other_laws=other_laws, recorded_laws=recorded_laws)
    failure = result.get_failure()
    print_result({"exact": failure is None, **asdict(result)}, json)
    if check and failure:
        raise SildError(failure)
