-- This gives the likeliest users for one item. It reads every history of the version, and all interests.
-- Whoever has just had or declined the item is left out.
--
--   item_id  the item
--   k        the most users to give
--   version  a kept version, or NULL for the live one
CREATE OR REPLACE FUNCTION audience(item_id {{item_id}}, k integer DEFAULT 500, version integer DEFAULT NULL)
RETURNS SETOF audience_member
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 500
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    ids {{item_id}}[]{{item_id_collation}} := ARRAY[item_id];
    item item_terms;
    into_item weight_lists;
    by_number float8[];
    have_had {{user_id}}[];
BEGIN
    k := greatest(coalesce(k, 500), 0);
    SELECT t.* INTO item
    FROM unnest(item_numbers_of(scoring.version, ids)) AS wanted,
         item_terms AS t,
         shown_item(wanted, '{}'::integer[])
    WHERE t.version = scoring.version AND t.number = wanted AND t.standing BETWEEN 1 AND scoring.ranked;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    -- Spread the weights into the item over an array, so that each item of a history finds its own by a subscript.
    SELECT * INTO into_item FROM weight_lists AS w WHERE w.version = scoring.version AND w.number = item.number;
    by_number := array_fill(0::float8, ARRAY[(SELECT max(number) FROM numbered_items)]);
    FOR place IN 1 .. coalesce(cardinality(into_item.source_weights), 0) LOOP
        by_number[packed_at(into_item.sources, into_item.width, place)] := into_item.source_weights[place];
    END LOOP;

    have_had := ARRAY(
        SELECT e.user_id FROM today_events AS e
        WHERE comparable_item(e.item_id) = comparable_item(ids[1]) AND is_of_source(e.kind) AND e.user_id IS NOT NULL
    );

    RETURN QUERY
        SELECT (row_number() OVER ())::integer, best.user_id, as_real(best.score), scoring.version
        FROM (
            SELECT l.user_id,
                   l.audience_factor * (item.bias + coalesce((
                       SELECT sum(own.weight * by_number[own.number])
                       FROM history_entries(h, l) AS own
                       WHERE by_number[own.number] <> 0
                   ), 0) + coalesce((
                       SELECT sum(
                           own.weight * by_number[own.number]
                           + CASE WHEN own.number = item.number THEN own.score ELSE 0 END
                       )
                       FROM interest_lists AS i, unnest(i.strongest, i.weights, i.scores) AS own (number, weight, score)
                       WHERE cardinality(scoring.kinds) > 0
                         AND i.version = scoring.version
                         AND comparable_user(i.user_id) = comparable_user(l.user_id)
                   ), 0)) AS score
            FROM personal_lists AS l
            JOIN shared_histories AS h ON h.history = l.history
            WHERE l.version = scoring.version
              AND l.audience_factor > 0
              AND item.number <> ALL (h.items)
              AND item.number <> ALL (h.declined)
              AND comparable_user(l.user_id) NOT IN (SELECT unnest(have_had))
              AND NOT EXISTS (
                  SELECT FROM banned_pairs AS b
                  WHERE comparable_user(b.user_id) = comparable_user(l.user_id) AND b.number = item.number
              )
            ORDER BY 2 DESC, l.audience_factor DESC, l.user_id
            LIMIT k
        ) AS best;
END
$body$;

COMMENT ON FUNCTION audience IS 'The users who have not had an item, likeliest first. publish.reader_role may not call it unless you grant that.';
