-- The steps that every function shares: unpacking a version's rows, and applying today's rules to them.
--
-- They are plain SQL with no settings of their own, so the planner inlines them. The views spell the same steps out,
-- since whoever reads a view would need the right to call its functions.

-- Past the end of the bits, this gives 0.
CREATE OR REPLACE FUNCTION packed_at(bits varbit, width integer, place integer) RETURNS integer IMMUTABLE PARALLEL SAFE
RETURN substring(bits FROM (place - 1) * width + 1 FOR width)::integer;

-- Today's rules for one item. It has a row only if it is on offer, and is not among the user's bans.
CREATE OR REPLACE FUNCTION shown_item(wanted integer, banned integer[]) RETURNS TABLE (item_id {{item_id}})
LANGUAGE sql STABLE PARALLEL SAFE BEGIN ATOMIC
    SELECT i.item_id FROM numbered_items AS i WHERE i.number = wanted AND i.is_offered AND i.number <> ALL (banned) OFFSET 0;
END;

-- The entries of a stored list that today's rules allow, in order. Each is looked up only when the caller asks for it.
CREATE OR REPLACE FUNCTION shown_entries(items varbit, width integer, scores real[], banned integer[])
RETURNS TABLE (place integer, number integer, item_id {{item_id}}, score real)
LANGUAGE sql STABLE PARALLEL SAFE BEGIN ATOMIC
    SELECT e.place, e.number, s.item_id, e.score
    FROM (
        SELECT generate_series(1, cardinality(scores)) AS place, unnest(scores) AS score,
               packed_at(fetched.items, width, generate_series(1, cardinality(scores))) AS number
        -- A very long list lies outside its row. Adding no bits fetches it once, and not for each entry.
        FROM (SELECT items || B'' AS items OFFSET 0) AS fetched
    ) AS e, shown_item(e.number, banned) AS s;
END;

-- A segment's popular list, or else everybody's.
CREATE OR REPLACE FUNCTION popular_list(wanted integer, wanted_segment text) RETURNS TABLE (items varbit, width integer, scores real[])
LANGUAGE sql STABLE PARALLEL SAFE BEGIN ATOMIC
    SELECT s.items, s.width, s.scores FROM segment_lists AS s WHERE s.version = wanted AND s.segment = wanted_segment
    UNION ALL SELECT f.items, f.width, f.scores FROM fallback_lists AS f WHERE f.version = wanted
    LIMIT 1;
END;

-- The items of a history that have a weight. The shared row gives the amounts, and the version's row its factors on them.
CREATE OR REPLACE FUNCTION history_entries(history shared_histories, list personal_lists)
RETURNS TABLE (place integer, number integer, weight float8, chance float8)
LANGUAGE sql STABLE PARALLEL SAFE BEGIN ATOMIC
    SELECT e.place, e.number,
           coalesce(e.amount, 1)::float8 * list.top_factor * (1 - packed_at(list.shortfalls, 16, e.place) / 65535::float8),
           list.top_chance * (packed_at(list.chances, 24, e.place) / 16777215::float8)
    FROM (
        SELECT generate_series(1, length(list.chances) / 24) AS place, unnest(history.items) AS number, unnest(history.amounts) AS amount
    ) AS e
    WHERE e.place IS NOT NULL;
END;

COMMENT ON FUNCTION packed_at IS 'Internal: one of the numbers that are packed into these bits.';
COMMENT ON FUNCTION shown_item IS 'Internal: an item''s id, if today''s rules allow it.';
COMMENT ON FUNCTION shown_entries IS 'Internal: the entries of a list that today''s rules allow.';
COMMENT ON FUNCTION popular_list IS 'Internal: the list for somebody of whom at most the segment is known.';
COMMENT ON FUNCTION history_entries IS 'Internal: a user''s items, with their weights and their chances to be wanted again.';
