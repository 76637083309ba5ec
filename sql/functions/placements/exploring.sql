-- Step 5 of recommend_at: the items that are being tried out, in this user's order.
--
-- Within a turn, those come first that are most like the user's own. A hash of the user and the day breaks ties, and
-- shakes near ties up, so the order holds for a day.
CREATE OR REPLACE FUNCTION explore_candidates(request page_view, history shared_histories) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    seed bigint := hashtextextended(concat(request.user_id), (statement_timestamp() AT TIME ZONE (request.spot).timezone)::date - '2000-01-01'::date);
    own integer[] := 0 || request.visited || history.items;
    blocked integer[] := request.banned || history.items || history.declined || request.visited;
BEGIN
    RETURN ARRAY(
        SELECT ROW(item_id, NULL, 'explore', NULL, coalesce(
            (SELECT t.groups FROM item_terms AS t WHERE t.version = (request.scoring).version AND t.number = tried.number), '{}'
        ))::candidate_item
        FROM (
            -- Only as many are looked up as it takes to find enough that may be shown.
            SELECT number, (SELECT i.item_id FROM shown_item(number, '{}'::integer[]) AS i) FROM (
                SELECT e.number FROM explore_items AS e
                WHERE e.placement = (request.spot).name AND e.neighbor = ANY (own) AND e.number NOT IN (SELECT unnest(blocked))
                GROUP BY e.number
                ORDER BY min(e.turn), (sum(e.nearness) + 0.001) * (65536 + (hashint4extended(e.number, seed) & 65535)) DESC, e.number
            ) AS in_order OFFSET 0
        ) AS tried
        WHERE item_id IS NOT NULL AND comparable_item(item_id) NOT IN (SELECT unnest(request.left_out || request.resting))
          AND (request.among IS NULL OR comparable_item(item_id) IN (SELECT unnest(request.among)))
        LIMIT CASE WHEN (request.spot).eligible IS NULL THEN 20 + 2 * (request.spot).k END
    );
END
$body$;

COMMENT ON FUNCTION explore_candidates IS 'Internal: the seldom shown items that a user may be shown, best first.';
