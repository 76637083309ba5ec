import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ease_pipeline
from ease_pipeline.compute.machine import cgroup_free_bytes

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
    source, copy = Path(ease_pipeline.__file__).parent, tmp_path / "ease_pipeline"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "compute" / "topk" / "__pycache__").touch()  # a file in the folder's place stops root too
    (tmp_path / "cache").mkdir() if has_home else (tmp_path / "cache").touch()
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path / "cache")}
    code = (
        "from ease_pipeline.compute.topk.heap import *; "
        "print(item_of(pack(1.5, 7)), sum(pack.stats.cache_hits.values()))"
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
