"""NDCG@10 by the protocol “Every moment”, through `recommend_at` and a real reader of events, with default settings.

Name some data sets to run those alone.
"""

import argparse

import pytest

from benchmarks.harness import scratch
from tests.support.every_moment import NIGHTS, EveryMoment
from tests.support.project import Project

STEP = "30s"


def judge(name: str, *, share: float, is_earlier: bool) -> None:
    protocol = EveryMoment.of(name, days_earlier=NIGHTS[name] - 1 if is_earlier else 0)
    with scratch() as bench, pytest.MonkeyPatch.context() as patch:
        patch.setenv("EASE_DATABASE_URL", bench.url)
        project = Project(bench.folder, bench.url)
        moments, nights = protocol.judged(project, STEP, share)
        choices = project.registry.require_live().choices
    print(f"{name}, {len(moments):,} moments; the nights were {', '.join(night.status for night in nights)}")
    print(f"    recommend_at {moments.today.mean():.4f} ± {2 * moments.today.sem():.4f}")
    print(f"    the night's list {moments.night.mean():.4f}")
    print(f"    {choices.today_in_words} {choices.today or ''}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(NIGHTS))
    parser.add_argument("--share", type=float, default=1.0, help="Judge only this share of the moments.")
    parser.add_argument("--earlier", action="store_true", help="Judge the days before, as is done to choose methods.")
    arguments = parser.parse_args()
    for data_set in arguments.names:
        judge(data_set, share=arguments.share, is_earlier=arguments.earlier)
