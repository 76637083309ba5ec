"""What the machine allows: its memory, its cores, and a place to keep compiled kernels."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ease_pipeline
from ease_pipeline.compute.machine import cgroup_cores, cgroup_free_bytes
from tests.support.project import EASE, matrix

# Each has a process's membership of control groups, and the files of those groups.
LAYOUTS = {
    "0::/pod/box": {
        "pod/box/memory.max": "1000",
        "pod/box/memory.stat": "anon 300\nfile 600",
    },
    "4:cpu,cpuacct:/docker/a\n5:memory:/docker/a": {
        "memory/memory.limit_in_bytes": "1000",
        "memory/memory.stat": "total_rss 300",
    },
}


@pytest.mark.parametrize("membership", LAYOUTS)
def test_cgroup_limits_are_read_in_both_layouts(tmp_path, membership):
    for name, content in (LAYOUTS[membership] | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert cgroup_free_bytes(tmp_path, tmp_path / "membership") == 700


@pytest.mark.parametrize("has_home", [True, False])
def test_kernels_work_from_an_install_that_cannot_be_written(tmp_path, has_home):
    source = Path(ease_pipeline.__file__).parent
    copy = tmp_path / "ease_pipeline"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    # A file stands where a folder is needed, because permissions would not stop root.
    (copy / "compute" / "__pycache__").touch()
    if has_home:
        (tmp_path / "cache").mkdir()
    else:
        (tmp_path / "cache").touch()
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path / "cache")}
    code = (
        "from ease_pipeline.compute.grouping import *; "
        "print(group(np.zeros(7, int), 1)[0][1], sum(group.stats.cache_hits.values()))"
    )
    printed = [
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment).split() for _ in range(2)
    ]
    assert printed == [[b"7", b"0"], [b"7", b"1" if has_home else b"0"]]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_only_the_cores_that_we_may_use_are_counted():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
        "from ease_pipeline.compute.machine import cores; print(cores())"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"1"


def test_a_kernel_is_compiled_again_when_one_that_it_calls_has_changed(tmp_path):
    copy = shutil.copytree(
        Path(ease_pipeline.__file__).parent, tmp_path / "ease_pipeline", ignore=shutil.ignore_patterns("__pycache__")
    )
    start = "from ease_pipeline.compute.kernels import kernel, kernel_part\n"
    (copy / "outer.py").write_text(
        f"{start}from ease_pipeline.inner import STEP, inner\n@kernel\ndef outer(): return inner() + STEP"
    )
    printed = []
    for step, value in ((0, 1), (0, 20), (300, 20)):
        (copy / "numbers.py").write_text(f"STEP = {step}")
        (copy / "inner.py").write_text(
            f"{start}from ease_pipeline.numbers import STEP\n@kernel_part\ndef inner(): return {value}"
        )
        code = "from ease_pipeline.outer import outer; print(outer())"
        printed.append(int(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)))
    assert printed == [1, 20, 320]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize(("limit", "counted"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_what_is_said_to_be_free_can_be_had_under_a_ulimit(limit, counted):
    code = f"""
import resource, numpy, psutil
from ease_pipeline.compute import kernels, machine
room = (1 << 30) + machine.cores() * machine.RESERVED_BY_THREADS
resource.setrlimit(resource.{limit}, (psutil.Process().memory_info().{counted} + room, -1))
taken = numpy.empty(machine.free_bytes(), "u1")
kernels.in_threads(lambda _: numpy.ones((500, 500)) @ numpy.ones((500, 500)), range(8))
print(len(taken))
"""
    assert 1 << 29 < int(subprocess.check_output([sys.executable, "-c", code])) < 1 << 30


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize("flag", matrix(["-v", "-d"], cut=["-v"]))
def test_a_low_ulimit_is_named_and_the_advised_one_is_enough(shop, flag):
    def run(kibibytes, status):
        limited = ["bash", "-c", f'ulimit {flag} {kibibytes}; exec "$@"', "-", *EASE]
        return shop.ease("run", status=status, command=limited)

    advice = run(300_000, status=2).stderr
    advised = int(re.search(rf"`ulimit {flag}` allows.*\nRaise it to (\d+)", advice)[1])
    refusal = run(advised // 2, status=1).stderr
    assert f"`ulimit {flag}`" in refusal
    assert "memory_limit" not in refusal
    assert "Published version 1" in run(advised, status=0).stdout


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/pod/app", {"pod/cpu.max": "150000 100000", "pod/app/cpu.max": "max 100000"}, 1.5),
        ("3:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 0.5),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, float("inf")),
    ],
)
def test_a_quota_of_cores_is_read_in_both_layouts(tmp_path, membership, files, expected):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cgroup_cores(tmp_path, tmp_path / "membership") == expected
