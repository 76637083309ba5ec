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
    "irspack": (["irspack==0.5.2"], STANDARD.users),
    "lenskit": (["lenskit==2025.8.1", "torch==2.13.0"], 1000),
    "rectools": (["rectools==0.19.0"], 3000),
    "cornac": (["cornac==3.0.1"], 5000),
}
MATRIX = WORK / "matrix.npz"


def environment(name: str) -> Path:
    python = WORK / name / "bin" / "python"
    uv = Path(sys.executable).with_name("uv")
    if not python.exists():
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, WORK / name], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", python, *PEERS[name][0]], check=True)
    return python


def write_matrix() -> int:
    """Writes the matrix that every library reads, and returns its size in bytes."""
    matrix = binary_matrix(STANDARD)
    sparse.save_npz(MATRIX, matrix, compressed=False)
    return matrix.data.nbytes + matrix.indices.nbytes


def main(names: list[str]) -> None:
    WORK.mkdir(exist_ok=True)
    contenders = {"ours": (sys.executable, STANDARD.users)}
    contenders |= {name: (environment(name), PEERS[name][1]) for name in names}
    weights_bytes = 4 * STANDARD.items**2
    lists_bytes = 8 * 100 * STANDARD.users
    allowed = 1.2 * weights_bytes + write_matrix() + lists_bytes
    print(f"1.2 × W, with R and the lists: {allowed / GIB:.2f} GiB.")
    print("| | Floor | Fit | Top-100, all users | Peak | Entries shared with ours |\n|---|---|---|---|---|---|")
    for name, (python, users) in contenders.items():
        floor = floor_seconds(STANDARD.items)
        lists = WORK / f"{name}.npy"
        run = measure_process([python, Path(__file__).with_name("contender.py"), name, MATRIX, lists, str(users)])
        shared = np.mean([np.isin(*pair) for pair in zip(np.load(lists), np.load(WORK / "ours.npy"), strict=True)])
        seconds = " | ".join(f"{taken:.1f} s" for taken in (floor, run.answer["fit"], run.answer["rank"]))
        print(f"| {name} | {seconds} | {run.peak / GIB:.2f} GiB | {shared:.3%} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(PEERS))
