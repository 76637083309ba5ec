"""One library's fit and top-100, inside its own environment: `contender.py NAME MATRIX LISTS USERS`.

Each library has a function that converts the matrix to its input, which is not timed. It returns two functions to be
timed: one fits, and the other ranks for as many of the first users as it is told.
"""

import json
import os
import sys
import time

import numpy as np
from scipy import sparse

REGULARIZATION = 500.0
K = 100
CORES = len(os.sched_getaffinity(0))


def ours(matrix):
    from ease_pipeline import EASE

    model = EASE(REGULARIZATION)
    # A small fit loads the compiled kernels, as other libraries load theirs on import.
    small = matrix[:8000, :6000]
    model.fit(small).recommend(small, 1)

    def rank(users):
        histories = matrix if users == matrix.shape[0] else matrix[:users]  # A slice would copy the matrix.
        items, _ = model.recommend(histories, K)
        return items

    return lambda: model.fit(matrix), rank


def top_of(scores, seen):
    scores[seen.nonzero()] = -np.inf
    return np.argpartition(scores, -K, axis=1)[:, -K:].copy()


def irspack(matrix):
    from irspack import DenseSLIMRecommender
    from irspack.utils.id_mapping import retrieve_recommend_from_score

    model = DenseSLIMRecommender(sparse.csr_matrix(matrix), reg=REGULARIZATION)

    def rank(users):
        lists = []
        block = 20_000  # Each call copies the weights, so the blocks are large.
        for start in range(0, users, block):
            scores = model.get_score_remove_seen_block(start, min(start + block, users))
            lists += [[item for item, _ in row] for row in retrieve_recommend_from_score(scores, [], K, CORES)]
            del scores
        return lists

    return model.learn, rank


def as_frame(matrix):
    import pandas as pd

    entries = matrix.tocoo()
    return pd.DataFrame({"user_id": entries.row, "item_id": entries.col})


def lenskit(matrix):
    from lenskit import batch, topn_pipeline
    from lenskit.data import from_interactions_df
    from lenskit.knn import EASEScorer

    data = from_interactions_df(as_frame(matrix))
    pipeline = topn_pipeline(EASEScorer(regularization=REGULARIZATION), n=K)

    def rank(users):
        found = batch.recommend(pipeline, list(range(users)), n=K, n_jobs=1)  # Its own kernels use every core.
        return [found.lookup(user).ids() for user in range(users)]

    return lambda: pipeline.train(data), rank


def rectools(matrix):
    from rectools.dataset import Dataset
    from rectools.models import EASEModel

    data = Dataset.construct(as_frame(matrix).assign(weight=1.0, datetime=np.datetime64("2025-01-01")))
    model = EASEModel(regularization=REGULARIZATION, recommend_n_threads=CORES)

    def rank(users):
        found = model.recommend(np.arange(users), data, K, filter_viewed=True)
        return found.item_id.to_numpy().reshape(-1, K)

    return lambda: model.fit(data), rank


def cornac(matrix):
    from cornac.data import Dataset
    from cornac.models import EASE

    entries = matrix.tocoo()
    user_numbers = {user: user for user in range(matrix.shape[0])}
    item_numbers = {item: item for item in range(matrix.shape[1])}
    data = Dataset(*matrix.shape, user_numbers, item_numbers, (entries.row, entries.col, entries.data))
    model = EASE(lamb=REGULARIZATION, posB=False, verbose=False)

    def rank(users):
        return np.vstack([top_of(np.atleast_2d(model.score(user)), matrix[[user]]) for user in range(users)])

    return lambda: model.fit(data), rank


def timed(work, *arguments):
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def main(name, matrix_file, lists_file, users):
    matrix = sparse.load_npz(matrix_file)
    fit, rank = globals()[name](matrix)
    fitting, _ = timed(fit)
    # Setting up is paid once, and is not scaled up with the sample. The first call may need longer for it.
    first_call, _ = timed(rank, 1)
    later_call, _ = timed(rank, 1)
    sample, lists = timed(rank, int(users))
    np.save(lists_file, np.asarray(lists[:1000]))
    ranking = first_call + (sample - later_call) * matrix.shape[0] / int(users)
    print(json.dumps({"fit": fitting, "rank": ranking}))


if __name__ == "__main__":
    main(*sys.argv[1:])
