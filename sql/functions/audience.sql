-- The likeliest users for one item. It reads every history of the version.
CREATE OR REPLACE FUNCTION audience(item_id {{item_id}}, k integer DEFAULT 500, version integer DEFAULT NULL)
RETURNS SETOF audience_member
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 500 SET search_path FROM CURRENT SET jit = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    id {{item_id}}{{item_id_collation}} := comparable_item(item_id);
    item item_factors;
    into_item item_weights;
    by_number float8[];
BEGIN
    k := greatest(coalesce(k, 500), 0);
    SELECT * INTO item FROM item_factors AS f
    WHERE f.version = scoring.version AND comparable_item(f.item_id) = id AND f.number <= scoring.eligible;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    -- Spread the weights into the item over an array, so that each item of a history finds its own by a subscript.
    SELECT * INTO into_item FROM item_weights AS w WHERE w.version = scoring.version AND w.number = item.number;
    by_number := array_fill(0::float8, ARRAY[coalesce((SELECT max(source) FROM unnest(into_item.sources) AS source), 0)]);
    FOR place IN 1 .. coalesce(cardinality(into_item.sources), 0) LOOP
        by_number[into_item.sources[place]] := into_item.source_weights[place];
    END LOOP;
    RETURN QUERY
        SELECT (row_number() OVER ())::integer, best.user_id,
               -- Postgres refuses to round so small a number to a real.
               CASE WHEN abs(best.score) < 1e-37 THEN 0 ELSE best.score END::real, scoring.version
        FROM (
            SELECT h.user_id, h.audience_factor * (item.bias + coalesce((
                SELECT sum(weight * by_number[number])
                FROM (SELECT unnest(h.items) AS number, unnest(h.weights) AS weight) AS own
            ), 0)) AS score
            FROM user_histories AS h
            WHERE h.version = scoring.version AND h.audience_factor > 0 AND item.number <> ALL (h.items) AND item.number <> ALL (h.banned)
            ORDER BY 2 DESC, h.audience_factor DESC, h.user_id
            LIMIT k
        ) AS best;
END
$body$;

COMMENT ON FUNCTION audience IS 'The users who have not had an item, likeliest first. publish.reader_role may not call it unless you grant that.';
