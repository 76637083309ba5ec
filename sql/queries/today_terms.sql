-- name: delete_today_trend
-- Take everybody's latest events out of the lists.
DELETE FROM today_trend;

-- name: write_today_trend
-- Write what is trending. The silence by which it fades begins anew only if the clock has moved on.
WITH noted AS (
    UPDATE today_state
    SET read_at = CASE WHEN clock >= CAST(:clock AS float8) THEN read_at ELSE clock_timestamp() END,
        clock = CAST(:clock AS float8)
    RETURNING clock, read_at
)
INSERT INTO today_trend (
    clock, read_at, fast_half_life, slow_half_life, numbers, total, people, arriving_total, arriving
)
SELECT clock, read_at, :fast_half_life, :slow_half_life, CAST(:numbers AS integer[]),
       :total, CAST(:people AS real[]),
       :arriving_total, CAST(:arriving AS real[])
FROM noted;

-- name: delete_all_today_pairs
-- Delete the pairs of all items.
DELETE FROM today_pairs;

-- name: delete_today_pairs
-- Delete the pairs that lead from some items.
DELETE FROM today_pairs WHERE number = ANY (CAST(:numbers AS integer[]));

-- name: numbers_of_today
-- Give the number of each of some comparable ids, or -1. The placeholder is the items' id type.
SELECT ARRAY(
    SELECT coalesce((SELECT min(number) FROM numbered_items WHERE comparable_item(item_id) = CAST(id AS {type})), -1)
    FROM unnest(CAST(%s AS text[])) WITH ORDINALITY AS given (id, place)
    ORDER BY place
);

-- name: spellings_of_today
-- Spell some comparable ids as the latest events do. The placeholder is the items' id type.
SELECT ARRAY(
    SELECT min(CAST(item_id AS text) COLLATE "C")
    FROM today_events
    WHERE comparable_item(item_id) = ANY (CAST(CAST(%s AS text[]) AS {type}[]))
    GROUP BY comparable_item(item_id)
    ORDER BY 1
);

-- name: try_lock
-- Take an advisory lock until this transaction ends, unless somebody else holds it.
SELECT pg_try_advisory_xact_lock(CAST(:class_id AS integer), CAST(:key AS integer));
