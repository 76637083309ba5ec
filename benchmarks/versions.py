"""What versions and rules cost the database at the standard size, in turn with the last release, over six nights."""

import json
import os
import subprocess
import sys
from functools import partial

from benchmarks.generate import STANDARD
from benchmarks.harness import MIB, SHOP, Bench, scratch, timed, warm_up
from benchmarks.pipeline import RELEASE, TODAY, add_a_night, both, open_shop
from benchmarks.reads import measure_reads, milliseconds, room_of
from tests.support.releases import install_release

STOCK = 'eligible_items = "SELECT id FROM stock"\n'
KEPT = 5
WAL = "SELECT pg_current_wal_insert_lsn() - '0/0'"


def apply_rules(bench: Bench, title: str, night_wal: int) -> None:
    config = bench.folder / "ease.toml"
    config.write_text(f"{SHOP}[publish]\n{STOCK}")
    command = [sys.executable, "-P", "-m", "ease_pipeline", "rules", "--json", "--config", str(config)]
    bench.sql("VACUUM ANALYZE stock")
    bench.settle()
    [(before,)] = bench.sql(WAL)
    environment = os.environ | {"EASE_DATABASE_URL": bench.url}
    seconds, printed = timed(partial(subprocess.check_output, command, env=environment))
    [(after,)] = bench.sql(WAL)
    wal = int(after - before)
    print(f"`ease rules`, {title}: {seconds:.1f} s, {wal / 1024:.0f} KiB of WAL, {wal / night_wal:.2%} of a night's")
    print(f"    {json.loads(printed)['detail']}", flush=True)


def main() -> None:
    pythons = {TODAY: sys.executable, RELEASE: install_release(RELEASE)}
    for python in pythons.values():
        warm_up(python)
    with scratch() as bench:
        open_shop(bench, STANDARD)
        bench.sql("CREATE TABLE stock AS SELECT id FROM items")
        both(bench, pythons, "From nothing", STOCK)
        measure_reads(bench, STANDARD)
        wal = {}
        for night in range(2, KEPT + 2):
            add_a_night(bench, STANDARD, night)
            title = f"Night {night}"
            if night > KEPT:
                title += ", on which a version expires"
            _, runs = both(bench, pythons, title, STOCK)
            *_, wal[night] = runs[TODAY].load
            *_, released_wal = runs[RELEASE].load
            print(f"{title}: {wal[night] / released_wal:.2f} × the WAL of {RELEASE}")
            if night == KEPT:
                room = room_of(bench, "ease")
                released = room_of(bench, "released")
                print(f"{KEPT} versions: {room / MIB:.0f} MiB, {room / released:.2f} × the room of {RELEASE}")
        apply_rules(bench, "unchanged", wal[2])
        withdraw = "DELETE FROM stock WHERE id IN (SELECT id FROM stock ORDER BY md5(id::text) LIMIT {})"
        bench.sql(withdraw.format(100))
        apply_rules(bench, "100 items", wal[2])
        bench.sql(withdraw.format(STANDARD.items // 20 - 100))
        apply_rules(bench, "up to 5% of the items", wal[2])
        calls = {schema: f"SELECT * FROM {schema}.recommend(:user)" for schema in ("ease", "released")}
        # Both passes ask for the same users. The first favours whichever tables the last run left in memory.
        for state in ("first pass", "pages in memory"):
            ours, theirs = milliseconds(bench, STANDARD, calls, rounds=5000).values()
            print(f"recommend, 5% withdrawn, {state}: {ours:.3f} ms, {ours / theirs:.2f} × the release's")


if __name__ == "__main__":
    main()
