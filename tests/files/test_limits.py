"""Files that exceed the stated limits are rejected by a process that has 2 GiB of address space."""

import gzip
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from tests.files.readers import CAMPAIGN, FLIGHTS, GAINS, KINDS, LOG, PLAN, WEATHER

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")

MEMORY_LIMITED_SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from sild import InputError
from tests.files.readers import KINDS
for kind, path in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        print("accepted", KINDS[kind][0](path) and "", flush=True)
    except InputError as error:
        print(error, flush=True)
"""
# Each thread reserves address space, so the cap would otherwise depend on the number of cores.
THREAD_LIMITS = {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}


def assert_rejected(cases):
    """Each case is a kind of file, a path, and a pattern for its message."""
    process = subprocess.run(
        [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, *(word for case in cases for word in case[:2])],
        capture_output=True,
        text=True,
        timeout=300,
        cwd=Path(__file__).parents[2],
        env=os.environ | THREAD_LIMITS,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    for (_, path, pattern), message in zip(cases, process.stdout.splitlines(), strict=True):
        assert re.search(pattern, message) and len(message) < 1000, (path, message)


def test_huge_files_pipes_and_devices(tmp_path):
    cases = []
    for kind in KINDS:
        huge, pipe, device = (tmp_path / f"{word}-{kind}" for word in ("huge", "pipe", "device"))
        huge.touch()
        os.truncate(huge, 8 << 30)
        os.mkfifo(pipe)
        device.symlink_to("/dev/zero")
        cases += [
            (kind, huge, r"limit of [\d,]+ MiB"),
            (kind, pipe, "is a pipe"),
            (kind, device, "or device;"),
        ]
    assert_rejected(cases)


def test_text_that_would_grow_when_parsed(tmp_path):
    schedule, values = KINDS["schedule.json"][1], list(range(1000, 4000))
    deep = "[" * 1000 + "]" * 1000
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(12))
    texts = [
        *(
            (kind, text, "limit of 32 levels")
            for kind in KINDS
            if kind.endswith(".toml")
            for text in ("a." * 200_000 + "a = 1", "[" + '"\\"" . ' * 99_999 + "a]", "a = " + "[" * 99_999)
        ),
        ("sild.toml", "plugins = " + "[" * 32 + "]" * 32, "limit of 32 levels"),
        ("campaign.toml", f"step_directions = {[1] * 60_000}\n{CAMPAIGN}", "60,000 faults"),
        ("campaign.toml", CAMPAIGN.replace("20", "2000000000"), "flights.*200000"),
        (
            "campaign.toml",
            f"{CAMPAIGN}[[schedule]]\naltitude_ft = {values}\nweight_lb = {values}\nwind_kt = {[1] * 3000}",
            "27,000,000,000 conditions",
        ),
        ("schedule.json", "[" * 1_000_000, "32 levels"),
        (
            "schedule.json",
            schedule.replace('"entries"', f'"source": {{"a": {deep}}}, "entries"'),
            "32 levels",
        ),
        ("schedule.json", schedule.replace("0.1", deep), "entry 1: kp"),
        ("schedule.json", '{"entries": [' + "{}," * 10_000_000 + "{}]}", "2,000,000 values"),
        ("route.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a>&e12;</a>', "DOCTYPE"),
        ("route.xml", "<a>" * 140_000 + "</a>" * 140_000, "it has 0"),
        ("route.fms", KINDS["route.fms"][1] + "11 B 9000 2 3\n" * 50_000, "limit is 1,000"),
        ("route.csv", KINDS["route.csv"][1] + "1\n" * 400_000, "limit of 1,000$"),
        ("route.xml", "<OFP>" + "<a>" * 99_999 + "</a>" * 99_999 + "</OFP>", "32 levels"),
        ("route.xml", "<gpx><rte>" + '<rtept lat="1" lon="2"/>' * 1001 + "</rte></gpx>", "limit is 1,000"),
        ("plan.json", PLAN.replace("[]", deep), "32 levels"),
        ("plan.json", PLAN.replace("[]", "[" + "{}," * 5_000_000 + "{}]"), "more values than the limit"),
        ("scenario.toml", "duration = 1\n" + "[[events]]\nat = 0\nuse = 'a'\n" * 10_001, "at most 10000"),
        ("scenario.toml", "duration = 1\n" + "[[checks]]\nevent = 'any'\nmax = 0\n" * 1001, "at most 1000 "),
        ("scenario.toml", f"duration = 1\ncontrollers = {['pid'] * 101}", "at most 100 "),
        ("mapping.toml", f"columns.fuel_lb = {list(map(str, values))}", "at most 32 "),
        ("weather.csv", WEATHER + "1\n" * 5_000_000, "more rows than the limit of 200,000"),
        ("weather.csv", '{"navlog": [' + "{}," * 1_000_000 + "{}]}", "limit of 1 MiB"),
        ("log.csv", LOG + "1\n" * 3_000_001, "more rows than the limit of 3,000,000"),
        ("log.csv", LOG + "".join(f"{hour}h,9000,300,9000,900\n" for hour in range(102)), "limit is 100 h"),
        ("conditions.csv", GAINS + "1\n" * 4_000_000, "limit of 20,000$"),
        *(
            (kind, text, pattern)
            for kind, header in (("gains.csv", GAINS), ("flights.csv", FLIGHTS))
            for text, pattern in (
                (header + "1" * 10_000_000, "131,072 characters"),
                ("x," * 50_000 + header, "more columns than the limit of 1000"),
                (header + "1\n" * 5_000_000, "more rows than the limit of 200,000"),
                (header.strip() + ",x" * 990 + "\n1" * 199_000, "more cells than the limit of 10,000,000"),
            )
        ),
    ]
    cases = [
        (kind, tmp_path / f"{number}-{kind}", pattern) for number, (kind, _, pattern) in enumerate(texts)
    ]
    for (_, path, _), (_, text, _) in zip(cases, texts, strict=True):
        path.write_text(text)
    assert_rejected(cases)


def write_workbook(path, rows):
    """With one long shared text, and a declared size that leaves out `rows`."""
    with xlsxwriter.Workbook(template_path := path.with_name("plain.xlsx")) as book:
        book.add_worksheet().write_row(0, 0, ["x" * 32_000, *FLIGHTS.strip().split(",")])
    with (
        zipfile.ZipFile(template_path) as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).decode().replace("</sheetData>", f"{rows}</sheetData>"))
    return path


def write_parquet(path, rows, note):
    numbers = dict.fromkeys(FLIGHTS.strip().split(","), 1)
    pl.select(pl.int_range(rows), turbulence=note).with_columns(**numbers).write_parquet(path)
    return path


def test_compressed_tables_that_exceed_the_limits(tmp_path):
    repeats = "".join(f'<row r="{n}"><c r="A{n}" t="s"><v>0</v></c></row>' for n in range(2, 100_000))
    outlying_cell = '<row r="999999"><c r="XFD999999"><v>1</v></c></row>'
    long = pl.lit("x" * 200_000)
    files = {
        write_workbook(tmp_path / "spaces.xlsx", " " * (129 << 20)): "decompresses to more",
        write_workbook(tmp_path / "repeats.xlsx", repeats): "decompresses to more",
        write_workbook(tmp_path / "stray.xlsx", outlying_cell): "reaching XFD999999",
        write_parquet(tmp_path / "rows.parquet", 300_000, pl.lit("none")): "more rows",
        write_parquet(tmp_path / "texts.parquet", 12_000, long): "decompresses to more",
        write_parquet(tmp_path / "labels.parquet", 12_000, long.cast(pl.Categorical)): "decompresses to more",
    }
    cases = [("flights.csv", path, pattern) for path, pattern in files.items()]
    (tmp_path / "zeros.gz").write_bytes(gzip.compress(bytes(1 << 20)) * 4000)  # 4 GB when decompressed
    for kind in ("weather.csv", "log.csv"):
        cases += [
            (kind, tmp_path / "stray.xlsx", "reaching XFD"),
            (kind, tmp_path / "zeros.gz", "compressed"),
        ]
    cases += [("weather.csv", tmp_path / name, "decompresses to") for name in ("spaces.xlsx", "repeats.xlsx")]
    assert_rejected(cases)
