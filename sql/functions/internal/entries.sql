-- These functions unpack a version's rows, and apply the stock and the bans to them.
--
-- They are plain SQL with no settings of their own, so the planner inlines them. The views spell the same steps out,
-- since whoever reads a view would need the right to call its functions.

-- A very long list is stored outside its row, and would be fetched again for each entry.
-- Adding no bits fetches it once.
CREATE OR REPLACE FUNCTION read_whole(bits varbit) RETURNS varbit IMMUTABLE PARALLEL SAFE
RETURN bits || B'';

COMMENT ON FUNCTION read_whole IS 'Internal: the same bits, in memory.';

-- This gives one of the numbers that are packed into some bits. Places count from 1.
-- Past the end of the bits, this gives 0.
CREATE OR REPLACE FUNCTION packed_at(bits varbit, width integer, place integer) RETURNS integer IMMUTABLE PARALLEL SAFE
RETURN substring(bits FROM (place - 1) * width + 1 FOR width)::integer;

COMMENT ON FUNCTION packed_at IS 'Internal: one of the numbers that are packed into these bits.';

-- This gives the entries of a stored list in order. Each is unpacked only when the caller asks for it.
CREATE OR REPLACE FUNCTION unpacked(items varbit, width integer, scores real[])
RETURNS TABLE (place integer, number integer, score real)
LANGUAGE sql STABLE PARALLEL SAFE BEGIN ATOMIC
    SELECT generate_series(1, cardinality(scores)),
           packed_at(fetched.items, width, generate_series(1, cardinality(scores))),
           unnest(scores)
    FROM (SELECT read_whole(items) AS items OFFSET 0) AS fetched;
END;

COMMENT ON FUNCTION unpacked IS 'Internal: the entries of a stored list.';

-- This has a row only if the item with the number `wanted` is on offer, and is not one of the `banned`.
CREATE OR REPLACE FUNCTION shown_item(wanted integer, banned integer[]) RETURNS TABLE (item_id {{item_id}})
LANGUAGE sql STABLE PARALLEL SAFE BEGIN ATOMIC
    SELECT i.item_id
    FROM numbered_items AS i
    WHERE i.number = wanted AND i.is_offered AND i.number <> ALL (banned)
    OFFSET 0;
END;

COMMENT ON FUNCTION shown_item IS 'Internal: an item''s id, if today''s rules allow it.';

CREATE OR REPLACE FUNCTION shown_entries(items varbit, width integer, scores real[], banned integer[])
RETURNS TABLE (place integer, number integer, item_id {{item_id}}, score real)
LANGUAGE sql STABLE PARALLEL SAFE BEGIN ATOMIC
    SELECT e.place, e.number, s.item_id, e.score
    FROM unpacked(items, width, scores) AS e, shown_item(e.number, banned) AS s;
END;

COMMENT ON FUNCTION shown_entries IS 'Internal: the entries of a list that today''s rules allow.';

-- This gives a segment's popular list in the version `wanted`, or else everybody's.
CREATE OR REPLACE FUNCTION popular_list(wanted integer, wanted_segment text)
RETURNS TABLE (items varbit, width integer, scores real[])
LANGUAGE sql STABLE PARALLEL SAFE BEGIN ATOMIC
    SELECT s.items, s.width, s.scores FROM segment_lists AS s WHERE s.version = wanted AND s.segment = wanted_segment
    UNION ALL
    SELECT f.items, f.width, f.scores FROM fallback_lists AS f WHERE f.version = wanted
    LIMIT 1;
END;

COMMENT ON FUNCTION popular_list IS 'Internal: the list for somebody of whom at most the segment is known.';

-- This gives the items of a history that have a weight. The shared row has the amounts, and the version's row has the
-- factors on them, as whole shares of the largest: 16 bits for a weight, and 24 for a chance.
CREATE OR REPLACE FUNCTION history_entries(history shared_histories, list personal_lists)
RETURNS TABLE (place integer, number integer, weight float8, chance float8)
LANGUAGE sql STABLE PARALLEL SAFE BEGIN ATOMIC
    SELECT e.place,
           e.number,
           coalesce(e.amount, 1)::float8 * list.top_factor
               * (1 - packed_at(list.shortfalls, 16, e.place) / 65535::float8),
           list.top_chance * (packed_at(list.chances, 24, e.place) / 16777215::float8)
    FROM (
        SELECT generate_series(1, length(list.chances) / 24) AS place,
               unnest(history.items) AS number,
               unnest(history.amounts) AS amount
    ) AS e
    WHERE e.place IS NOT NULL;
END;

COMMENT ON FUNCTION history_entries IS 'Internal: a user''s items, with their weights and their chances to be wanted again.';

-- Postgres refuses to round a number to a real if it is too small for one.
CREATE OR REPLACE FUNCTION as_real(score float8) RETURNS real IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN abs(score) < 1e-37 THEN 0 ELSE score END::real;

COMMENT ON FUNCTION as_real IS 'Internal: a score, in the type that callers get.';
