-- The popular items that complete a list of which `filled` places are taken.
CREATE OR REPLACE FUNCTION popular_fill(wanted integer, filled integer, k integer, left_out {{item_id}}[], blocked_ranks integer[])
RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $body$
DECLARE
    popular popular_lists;
BEGIN
    SELECT * INTO popular FROM popular_lists WHERE version = coalesce(wanted, (SELECT version FROM live_version));
    FOR place IN 1 .. coalesce(cardinality(popular.item_ids), 0) LOOP
        EXIT WHEN filled >= k;
        CONTINUE WHEN comparable_item(popular.item_ids[place]) = ANY (left_out) OR place = ANY (blocked_ranks);
        filled := filled + 1;
        RETURN NEXT ROW(
            filled, popular.item_ids[place], popular.scores[place], 'popular', NULL, popular.version
        )::recommended_item;
    END LOOP;
END
$body$;

COMMENT ON FUNCTION popular_fill IS 'Internal: completes a short list.';
