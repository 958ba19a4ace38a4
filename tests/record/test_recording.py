import errno
import json
import os
import shutil
import struct
import threading

import pytest
from mcap.reader import make_reader

import sild
from sild.errors import InputError
from sild.record import layout, sinks, writer
from sild.record.reader import Run
from sild.record.replay import replay_run
from sild.record.run_data import Gap
from sild.record.writer import RunWriter
from tests.support.commands import run_sild, run_sild_json
from tests.support.daemons import start_daemon, wait_until
from tests.support.plugins import write_speed_law
from tests.support.schedules import build_entry, build_schedule_json
from tests.support.tuning import limit_file_size


@pytest.fixture(scope="module")
def original_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("original") / "run"
    sild.fly(speed="M0.76", turbulence="light", seed=4, wind="200/30", duration=200, out=directory)
    return directory


@pytest.fixture
def run(original_run, tmp_path):
    return shutil.copytree(original_run, tmp_path / "run")


def pack_tick(index):
    return layout.TICK.pack(layout.CDR_LITTLE_ENDIAN, *[index] * len(layout.TICK_FIELDS))


def test_the_mcap_library_reads_it_by_its_own_schema(run):
    with (run / "recording-0001.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        header = json.loads(next(reader.iter_metadata()).metadata["run.json"])
        changes = [json.loads(message.data) for *_, message in reader.iter_messages(["/changes"])]
        *_, (schema, channel, last) = reader.iter_messages(["/ticks"])
    assert (header["version"], header["start"]["seed"]) == (sild.__version__, 4)
    assert (
        '"entries"'
        in next(change for change in changes if change["change"] == "use_schedule")["arguments"]["schedule"][
            "text"
        ]
    )
    assert (schema.encoding, channel.message_encoding) == ("ros2msg", "cdr")
    names = schema.data.decode().split()[1::2]
    row = dict(zip(names, struct.unpack(f"<4x{len(names)}d", last.data), strict=True))
    assert row["tick"] == 10000 and row["mach"] == pytest.approx(0.76, abs=0.01)
    assert {name: Run(run).read_samples().columns[name][-1] for name in ("mach", "kp")}.items() <= row.items()


def test_telemetry_is_one_line_a_second_with_fuel_condition_and_gains(run):
    lines = [json.loads(line) for line in (run / "telemetry.jsonl").read_text().splitlines()]
    assert len(lines) == pytest.approx(200, abs=2)
    first, last = lines[0], lines[-1]
    assert last["fuel"]["used_lb"] == pytest.approx(
        first["state"]["fuel_lb"] - last["state"]["fuel_lb"], rel=1e-3
    )
    assert last["condition"]["wind_angle_deg"] == pytest.approx(110, abs=2)
    assert last["gains"]["kp"] > 0 and last["fuel"]["lb_per_nm"] > 5


def test_replay_is_exact_and_another_law_differs_at_a_named_tick(run, tmp_path):
    assert run_sild_json("replay", run, "--check")["ticks_compared"] == 10000
    plugins = write_speed_law(tmp_path / "laws", "still")
    other = ("--speed-law", "still", "--plugins", plugins)
    assert run_sild_json("replay", run, *other)["largest_difference"]["throttle"] > 0.01
    assert "tick 2 is the first that differs" in run_sild("replay", run, "--check", *other, status=1).stderr


def test_a_large_schedule_is_stored_compressed_and_replays(tmp_path):
    entries = [build_entry(altitude_ft=30_000 + index, kp=index / 50_000) for index in range(10_000)]
    (tmp_path / "large.json").write_text(build_schedule_json(*entries))
    sild.fly(schedule=tmp_path / "large.json", turbulence="light", duration=2, out=tmp_path / "run")
    samples = Run(tmp_path / "run").read_samples()
    (change,) = (change for _, change in samples.changes if change.name == "use_schedule")
    blocks = change.arguments["schedule"]["text_zstd"]
    assert len(blocks) > 1 and sum(map(len, blocks)) < 200_000
    assert samples.columns["kp"][-1] == pytest.approx(0.1, abs=0.001)
    assert replay_run(Run(tmp_path / "run")).get_failure() is None


def test_a_check_that_compared_nothing_fails(run):
    (run / "recording-0001.mcap").unlink()
    assert "nothing was compared" in run_sild("replay", run, "--check", status=1).stderr


@pytest.mark.parametrize("fraction", [0.0, 0.01, 0.5, 0.97])
def test_a_torn_file_opens_up_to_the_tear(run, fraction):
    file = run / "recording-0001.mcap"
    os.truncate(file, int(file.stat().st_size * fraction))
    samples = Run(run).read_samples()
    assert samples.gaps == [(len(samples.columns["tick"]), Gap(None))]
    assert 10000 * fraction - 4200 < len(samples.columns["tick"]) < 10001
    assert replay_run(Run(run)).first_difference is None


def test_a_damaged_middle_fails_the_check(run):
    with (run / "recording-0001.mcap").open("r+b") as file:
        file.seek(os.fstat(file.fileno()).st_size // 2)
        file.write(b"damage")
    assert "damaged" in run_sild("replay", run, "--check", status=1).stderr


def test_a_run_is_never_overwritten_and_a_newer_format_is_refused(run):
    assert "already exists" in run_sild("fly", "--duration", 1, "--out", run, status=2).stderr
    (run / "run.json").write_text('{"format": 3}')
    with pytest.raises(InputError, match="format 3"):
        Run(run)


def test_a_run_cannot_name_code_that_came_with_it(run):
    shutil.copytree(write_speed_law(run.parent / "laws", "pid", "return 0.1"), run / "laws")
    header = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps({**header, "plugins": [str(run / "laws"), "laws"]}))
    assert replay_run(Run(run)).get_failure() is None


def test_files_rotate_compress_and_lose_nothing(tmp_path):
    run_writer = RunWriter(tmp_path / "run", {}, live=True, file_bytes=4000)
    for index in range(2000):
        run_writer.append_message(layout.TICKS_TOPIC, pack_tick(index))
        run_writer.append_line(layout.TELEMETRY, {"event": "telemetry", "index": index})
        run_writer.submit_batch(index / 50)
    run_writer.close()
    wait_until(lambda: not list(run_writer.directory.glob("telemetry-*.jsonl")))
    assert (
        len(list(run_writer.directory.glob("*.jsonl.gz"))) > 5
        and len(list(run_writer.directory.glob("*.mcap"))) > 5
    )
    assert [line["index"] for line in Run(run_writer.directory).iter_log("telemetry")] == list(range(2000))
    assert list(Run(run_writer.directory).read_samples().columns["tick"]) == list(range(2000))


def test_a_run_whose_directory_is_removed_continues_in_a_new_one(tmp_path):
    run_writer = RunWriter(tmp_path / "runs" / "run", {}, live=True)
    for index in range(10):
        if index == 4:
            wait_until(lambda: run_writer._queued_count == run_writer._dequeued_count)
            shutil.rmtree(tmp_path / "runs")
        run_writer.append_message(layout.TICKS_TOPIC, pack_tick(index))
        run_writer.submit_batch(index + 1)
    run_writer.close()
    samples = Run(run_writer.directory).read_samples()
    assert list(samples.columns["tick"]) == [4, 5, 6, 7, 8, 9] and samples.gaps == [(0, Gap(4))]


@pytest.mark.parametrize("disk", ["full", "blocked"])
def test_a_bad_disk_never_blocks_and_every_loss_is_counted(tmp_path, monkeypatch, disk):
    write, healthy = sinks._write_all, threading.Event()

    def write_with_fault(file, content, offset):
        if disk == "blocked":
            healthy.wait()
        elif content and not healthy.is_set():
            os.pwrite(file.fileno(), content[:9], offset)
            raise OSError(errno.ENOSPC, "No space left on device")
        write(file, content, offset)

    monkeypatch.setattr(sinks, "_write_all", write_with_fault)
    monkeypatch.setattr(writer, "MAX_QUEUED_RECORDS", 300)
    run_writer = RunWriter(tmp_path / "run", {}, live=True)
    for index in range(1500):
        (healthy.clear if 200 <= index < 1000 else healthy.set)()
        run_writer.append_message(layout.TICKS_TOPIC, pack_tick(index))
        run_writer.submit_batch(index / 50)
        if healthy.is_set() or disk == "full":
            wait_until(lambda: run_writer._queued_count == run_writer._dequeued_count, period_s=0.001)
    run_writer.close()
    samples = Run(run_writer.directory).read_samples()
    assert (
        400
        < run_writer.lost_count
        == 1500 - len(samples.columns["tick"])
        == sum(gap.record_count for _, gap in samples.gaps)
    )


def test_the_real_daemon_keeps_flying_when_its_files_cannot_grow(tmp_path):
    with start_daemon(tmp_path, "--speed-up", 20, preexec_fn=limit_file_size(30_000)) as daemon:
        daemon.client.set(heading_deg=120)
        status = daemon.wait_for_status(
            lambda status: status["recording"]["lost"] > 0 and abs(status["state"]["heading_deg"] - 120) < 1
        )
        assert status["mode"] == "engaged"
        assert "records_lost" in [event["event"] for event in daemon.client.events()["events"]]
        daemon.stop()


def test_a_live_run_is_synced_once_a_second_off_the_callers_thread(tmp_path, monkeypatch):
    run_writer, syncs = RunWriter(tmp_path / "run", {}, live=True), []

    def record_sync(descriptor):
        syncs.append((index, os.fstat(descriptor).st_ino, threading.current_thread()))

    monkeypatch.setattr(os, "fsync", record_sync)
    for index in range(1, 251):
        run_writer.append_message(layout.TICKS_TOPIC, pack_tick(index))
        run_writer.submit_batch(index / 50)
        wait_until(lambda: run_writer._queued_count == run_writer._dequeued_count, period_s=0.001)
    for name in ("recording-0001.mcap", "events.jsonl", "telemetry.jsonl", "."):
        inode = (run_writer.directory / name).stat().st_ino
        assert [tick for tick, synced_inode, _ in syncs if synced_inode == inode] == [50, 100, 150, 200, 250]
    assert threading.current_thread() not in {thread for *_, thread in syncs}
    run_writer.close()


def test_a_full_disk_in_fly_names_the_file(tmp_path):
    process = run_sild(
        "fly", "--duration", 100, "--out", tmp_path / "run", status=1, preexec_fn=limit_file_size(30_000)
    )
    assert f"sild: {tmp_path / 'run'}/" in process.stderr and "Errno" not in process.stderr
