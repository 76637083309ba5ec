"""Us beside other EASE libraries, each in its own environment, on the same matrix. Name some to run only those."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.generate import STANDARD, binary_matrix
from benchmarks.harness import GIB, WORK, floor_seconds, measure_process

# Each peer's requirements, and how many users it ranks. Their time for all users is scaled up from that sample.
PEERS = {
    "irspack": (["irspack==0.5.2"], 10_000),
    "lenskit": (["lenskit==2025.8.1", "torch==2.13.0"], 1000),
    "rectools": (["rectools==0.19.0"], 3000),
    "cornac": (["cornac==3.0.1"], 5000),
}
OWN = {
    "ours": ("ours", "binary", STANDARD.users),
    "weighted": ("ours", "weighted", STANDARD.users),
    "scipy": ("blocked_scipy", "binary", 15_000),
}


def environment(name: str) -> Path:
    python, uv = WORK / name / "bin" / "python", Path(sys.executable).with_name("uv")
    if not python.exists():
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, WORK / name], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", python, *PEERS[name][0]], check=True)
    return python


def write_matrices() -> int:
    """Returns R's size in bytes."""
    matrix = binary_matrix(STANDARD)
    sparse.save_npz(WORK / "binary.npz", matrix, compressed=False)
    matrix.data[:] = np.random.default_rng(0).integers(1, 11, matrix.nnz) / 6
    sparse.save_npz(WORK / "weighted.npz", matrix, compressed=False)
    return matrix.data.nbytes + matrix.indices.nbytes


def main(names: list[str]) -> None:
    WORK.mkdir(exist_ok=True)
    pythons = {name: environment(name) for name in names if name in PEERS}
    allowed = 1.2 * 4 * STANDARD.items**2 + write_matrices() + 8 * 100 * STANDARD.users
    floor = floor_seconds(STANDARD.items)
    print(f"Floor: {floor:.1f} s. 1.2 × W, with R and the lists: {allowed / GIB:.2f} GiB.")
    print("| | Fit | × floor | Top-100, all users | Peak | Entries shared with ours |\n|---|---|---|---|---|---|")
    for name in dict.fromkeys(["ours", *names]):
        function, data, users = OWN.get(name) or (name, "binary", PEERS[name][1])
        script, lists = Path(__file__).with_name("contender.py"), WORK / f"{name}.npy"
        run = measure_process(
            [pythons.get(name, sys.executable), script, function, WORK / f"{data}.npz", lists, str(users)]
        )
        shared = np.mean([np.isin(*pair) for pair in zip(np.load(lists), np.load(WORK / "ours.npy"), strict=True)])
        fit = run.answer["fit"]
        cells = [f"{fit:.1f} s", f"{fit / floor:.2f}"] if fit else ["", ""]
        cells += [
            f"{run.answer['rank']:.1f} s",
            f"{run.peak / GIB:.2f} GiB" if fit else "",
            f"{shared:.2%}" if data == "binary" else "",
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or [*OWN, *PEERS])
