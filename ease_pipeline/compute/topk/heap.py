"""A heap holds one user's best k so far, with the weakest entry on top. Of equal scores, the lower item wins."""

from typing import Any

import numpy as np

from ease_pipeline.compute.kernels import kernel, kernel_part
from ease_pipeline.compute.matrices import position
from ease_pipeline.compute.vectors import MASK_BITS, lowest_bit, reaching
from ease_pipeline.core.arrays import Array

# An entry is one integer, with the score in its high half and the item in its low half. A larger entry is a better one.
VACANT = np.iinfo(np.int64).min
LOW_HALF = 0xFFFFFFFF
ALL_BUT_SIGN = 0x7FFFFFFF  # These are the bits of a float32 that hold its size.
LOWEST_SCORE = np.finfo(np.float32).min
ONE = np.uint64(1)  # With a plain 1, numba would turn an unsigned integer into a float.
GUESS_RANK = 16  # A guessed bar is the score at this rank in a sample.
GUESS_MARGIN = 2  # A guess aims to let through this many times the entries that are needed.


@kernel_part
def pack(score: float | np.float32, item: int | np.int32) -> int:
    """Put a score and an item into one integer, such that a larger integer is a better entry."""
    bits = np.int64(np.float32(np.float32(score) + np.float32(0.0)).view(np.int32))  # Adding 0 turns -0 into 0.
    # Negative floats order backwards as integers, so all their bits but the sign are flipped.
    ordered = bits ^ ((bits >> 31) & ALL_BUT_SIGN)
    return (ordered << 32) | (LOW_HALF - item)  # type: ignore[return-value]


@kernel_part
def item_of(entry: Any) -> Any:
    return LOW_HALF - (entry & LOW_HALF)


@kernel_part
def score_of(entry: int) -> np.float32:
    if entry == VACANT:
        return np.float32(-np.inf)
    ordered = entry >> 32
    bits = ordered ^ ((ordered >> 31) & ALL_BUT_SIGN)  # This undoes the flip in `pack`.
    return np.int32(bits).view(np.float32)


@kernel_part
def replace_entry(heap: Array, slot: int, entry: int) -> None:
    """Put a stronger entry in place of the one at `slot`."""
    size = len(heap)
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        # Adding the comparison picks the weaker child without a branch.
        child += heap[np.uint64(min(child + 1, size - 1))] < heap[np.uint64(child)]
        if heap[np.uint64(child)] >= entry:
            break
        heap[np.uint64(slot)] = heap[np.uint64(child)]
        slot = child
    heap[np.uint64(slot)] = entry


@kernel_part
def _rival(heap: Array, categories: Array, category: int, cap: int) -> int:
    """Find the slot that a newcomer must win: its category's weakest if that is full, and else the weakest of all."""
    members = 0
    weakest = 0
    for slot in range(len(heap)):
        if heap[slot] != VACANT and categories[item_of(heap[slot])] == category:
            if members == 0 or heap[slot] < heap[weakest]:
                weakest = slot
            members += 1
    return weakest if members >= cap else 0


@kernel_part
def offer(heap: Array, item: int | np.int32, score: float | np.float32, categories: Array, cap: int) -> None:
    """Let an item into the heap if it beats its rival.

    `categories` has each item's group or -1, and `cap` is the most items of one group. A cap of 0 means no limit.
    """
    entry = pack(score, item)
    slot = 0
    if cap and categories[item] >= 0:
        slot = _rival(heap, categories, categories[item], cap)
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


@kernel_part
def _guess_bar(scores: Array, wanted: int) -> np.float32:
    """Guess from a sample a score that somewhat more than `wanted` of the scores reach."""
    best = np.full(GUESS_RANK, VACANT)
    for at in range(0, len(scores), wanted * GUESS_MARGIN // GUESS_RANK):
        if scores[at] >= LOWEST_SCORE and pack(scores[at], at) > best[0]:
            replace_entry(best, 0, pack(scores[at], at))
    return max(score_of(best[0]), LOWEST_SCORE)


@kernel_part
def offer_best(heap: Array, scores: Array, items: Array, blocked: Array, categories: Array, cap: int) -> None:
    """Offer those items to the heap, except the sorted `blocked` ones and any whose score is NaN or −∞.

    Most entries of a long heap would only be pushed out again. So those above a guessed bar go first, and the others
    are looked at only if that was not enough.
    """
    is_long = len(heap) >= 2 * GUESS_RANK and len(scores) >= 2 * GUESS_MARGIN * len(heap)
    # One pass looks at the scores from the floor up to the ceiling. No score reaches a ceiling of NaN.
    floor = _guess_bar(scores, len(heap)) if is_long else LOWEST_SCORE
    ceiling = np.float32(np.nan)
    while True:
        bar = max(score_of(heap[0]), floor)
        for start in range(0, len(scores), MASK_BITS):
            # There is a bit for each score that may reach the bar. The last few fill no vector, so all of them get one.
            rest = len(scores) - start
            hopeful = reaching(scores, start, bar) if rest >= MASK_BITS else (ONE << np.uint64(rest)) - ONE
            while hopeful:
                at = np.uint64(start + lowest_bit(hopeful))
                hopeful &= hopeful - ONE  # This clears the lowest bit.
                is_in_range = scores[at] >= bar and not scores[at] >= ceiling
                if is_in_range and position(blocked, 0, len(blocked), items[at]) < 0:
                    offer(heap, items[at], scores[at], categories, cap)
                    bar = max(score_of(heap[0]), floor)
        if floor == LOWEST_SCORE or score_of(heap[0]) >= floor:
            return
        ceiling = floor
        floor = LOWEST_SCORE
