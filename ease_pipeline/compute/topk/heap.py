"""A heap holds one user's best k so far, with the weakest entry on top. Of equal scores, the lower item wins."""

import numpy as np

from ease_pipeline.compute.kernels import kernel
from ease_pipeline.compute.matrices import position
from ease_pipeline.core.arrays import Array

# A score and an item share one integer, which orders them as a list does.
VACANT = np.iinfo(np.int64).min
LOW_HALF = 0xFFFFFFFF
LOWEST_SCORE = np.finfo(np.float32).min


@kernel
def pack(score: float, item: int) -> int:
    """Put a score and an item into one integer, such that a larger integer is a better entry."""
    bits = np.int64(np.float32(np.float32(score) + np.float32(0.0)).view(np.int32))  # Adding 0 turns -0 into 0.
    return (bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32 | (LOW_HALF - item)  # type: ignore[return-value]


@kernel
def item_of(entry: int) -> int:
    return LOW_HALF - (entry & LOW_HALF)


@kernel
def score_of(entry: int) -> np.float32:
    if entry == VACANT:
        return np.float32(-np.inf)
    bits = entry >> 32
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)


@kernel
def replace_entry(heap: Array, slot: int, entry: int) -> None:
    """Put a stronger entry in place of the one at `slot`."""
    size = len(heap)
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        child += heap[np.uint64(min(child + 1, size - 1))] < heap[np.uint64(child)]
        if heap[np.uint64(child)] >= entry:
            break
        heap[np.uint64(slot)] = heap[np.uint64(child)]
        slot = child
    heap[np.uint64(slot)] = entry


@kernel
def _rival(heap: Array, categories: Array, category: int, cap: int) -> int:
    """Find the slot that a newcomer must win: its category's weakest if that is full, and else the weakest of all."""
    members = weakest = 0
    for slot in range(len(heap)):
        if heap[slot] != VACANT and categories[item_of(heap[slot])] == category:
            if members == 0 or heap[slot] < heap[weakest]:
                weakest = slot
            members += 1
    return weakest if members >= cap else 0


@kernel
def offer(heap: Array, item: int, score: float, categories: Array, cap: int) -> None:
    entry = pack(score, item)
    slot = _rival(heap, categories, categories[item], cap) if cap and categories[item] >= 0 else 0
    if entry > heap[slot]:
        replace_entry(heap, slot, entry)


@kernel
def unpack(ascending: Array, items: Array, scores: Array) -> None:
    """Write sorted heaps out as lists, best first."""
    for user in range(len(ascending)):
        for rank in range(ascending.shape[1]):
            entry = ascending[user, ascending.shape[1] - 1 - rank]
            items[user, rank] = -1 if entry == VACANT else item_of(entry)
            scores[user, rank] = score_of(entry)


@kernel
def offer_best(
    heap: Array, scores: Array, items: Array, blocked: Array, categories: Array, cap: int | np.int64
) -> None:
    """Offer those items to the heap, except the sorted `blocked` ones and any whose score is NaN or −∞."""
    bar = max(score_of(heap[0]), LOWEST_SCORE)
    for at in range(len(scores)):
        if scores[at] >= bar and position(blocked, 0, len(blocked), items[at]) < 0:
            offer(heap, items[at], scores[at], categories, int(cap))
            bar = max(score_of(heap[0]), LOWEST_SCORE)
