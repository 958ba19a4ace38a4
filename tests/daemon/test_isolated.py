"""An isolated controller in the real daemon."""

import psutil

import sild
from sild.record.replay import replay_run
from tests.support.daemons import start_daemon, wait_until
from tests.support.plugins import write_isolated_controller
from tests.support.processes import is_running, wait_for_exit


def write_controller(plugins, body):
    return write_isolated_controller(plugins, "pd", body, after_steps=3, declarations="deadline_s = 60")


def wait_for_new_pid(daemon, old_pid=None):
    def get_pid():
        pid = daemon.get_status()["controllers"].get("pd", {}).get("telemetry", {}).get("pid_number")
        return pid != old_pid and pid

    return wait_until(get_pid)


def test_it_is_used_tuned_reloaded_and_replaced_and_never_outlives_the_daemon(tmp_path):
    plugins = write_controller(tmp_path / "plugins", "self.seen_gain = self.gain\ntime.sleep(0.05)")
    with start_daemon(tmp_path, "--plugins", plugins) as daemon:

        def get_state():
            entries = daemon.client.controllers()["controllers"]
            return next(entry["state"] for entry in entries if entry["name"] == "pd")

        daemon.client.set(altitude_ft=36_000)
        daemon.client.use("pd", gain=0.07)
        first_pid = wait_for_new_pid(daemon)
        daemon.client.gains("pd", gain=0.09)
        wait_until(lambda: get_state().get("seen_gain") == 0.09)

        write_controller(plugins, "if self.gain > 0.1: ctypes.string_at(0)")
        wait_for_new_pid(daemon, first_pid)
        wait_for_exit(first_pid)
        assert daemon.client.gains("pd", gain=0.2)
        (event,) = wait_until(lambda: daemon.read_events("law_failed"))
        assert "SIGSEGV" in event["reason"] and daemon.get_status()["owners"]["elevator"] == "pitch-hold"

        marker = tmp_path / "hanging"
        write_controller(plugins, f"ctypes.PyDLL(None).system(b'touch {marker}; sleep 600')")
        wait_until(marker.exists)
        pids = [child.pid for child in psutil.Process(daemon.process.pid).children(recursive=True)]
        assert is_running(wait_for_new_pid(daemon)) and len(pids) >= 3  # its guard, and a shell
        daemon.process.kill()
        wait_for_exit(*pids)
    result = replay_run(sild.Run(daemon.run_dir))
    assert result.get_failure() is None and result.isolated_controllers == ["pd"]
