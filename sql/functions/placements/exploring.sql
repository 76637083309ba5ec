-- This gives the items that a placement is trying out, in the asker's order.
--
-- Within a turn, those come first that are most like the asker's own. A hash of the asker and the day breaks ties,
-- and shakes near ties up, so the order holds for a day.
CREATE OR REPLACE FUNCTION explore_entries(request list_request) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    spot placement_records := request.placement;
    today date := (statement_timestamp() AT TIME ZONE spot.timezone)::date;
    who text := coalesce((request.asker).user_id::text, (request.asker).visitor::text, '');
    seed bigint := hashtextextended(who, today - '2000-01-01'::date);
    own integer[] := request.visited || had_by(request.asker) || ((request.asker).interests).viewed;
    -- Each item has a row with the neighbour 0, so that it is found even if it is like none of the user's.
    -- Adding a bare 0 would leave the array in a form that ANY must pack again for each row.
    neighbors integer[] := ARRAY[0] || own;
    -- What the user knows is not worth trying, even where their list may repeat it.
    blocked integer[] := request.numbers_blocked_today || ((request.asker).history).declined || own;
BEGIN
    RETURN ARRAY(
        WITH in_order AS (
            SELECT e.number FROM explore_items AS e
            WHERE e.placement = spot.name AND e.neighbor = ANY (neighbors) AND e.number NOT IN (SELECT unnest(blocked))
            GROUP BY e.number
            -- The hash gives a factor between 1 and 2.
            ORDER BY min(e.turn),
                     (sum(e.nearness) + 0.001) * (65536 + (hashint4extended(e.number, seed) & 65535)) DESC,
                     e.number
        ),
        -- Only as many items are looked up as it takes to find enough that are allowed.
        tried AS (
            SELECT number,
                   (
                       SELECT a.item_id
                       FROM allowed_item(in_order.number, NULL::integer[], request.blocked_ids, request.among) AS a
                   )
            FROM in_order
            OFFSET 0
        )
        SELECT ROW(
            number, item_id, NULL, 'explore', NULL,
            coalesce((
                SELECT t.groups
                FROM item_terms AS t
                WHERE t.version = (request.scoring).version AND t.number = tried.number
            ), '{}')
        )::list_entry
        FROM tried
        WHERE item_id IS NOT NULL
        -- Caps and pairs drop few of them, but any other rule may drop nearly all.
        LIMIT CASE WHEN spot.eligible IS NULL AND spot.further_keys = '{}' THEN 20 + 2 * request.k END
    );
END
$body$;

COMMENT ON FUNCTION explore_entries IS 'Internal: the seldom shown items that a user may be shown, best first.';

-- This gives the last slots of a filled list to items that are being tried out.
--
--   campaigns  how many of the first entries are campaigns, which keep their places
CREATE OR REPLACE FUNCTION with_explored(request list_request, filled list_entry[], campaigns integer)
RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    slots integer := (request.placement).explore;
    head list_entry[] := filled[:greatest(request.k - slots, campaigns)];
    with_tried list_entry[] := (
        admit(request, head, explore_entries(request), least(cardinality(head) + slots, request.k))
    ).chosen;
    topped_up list_entry[];
BEGIN
    IF cardinality(with_tried) = request.k THEN
        RETURN with_tried;
    END IF;
    -- Where too few can be tried, the list's own entries keep those slots, and stand before the tried ones.
    topped_up := (admit(request, with_tried, filled, request.k)).chosen;
    RETURN head || topped_up[cardinality(with_tried) + 1:] || with_tried[cardinality(head) + 1:];
END
$body$;

COMMENT ON FUNCTION with_explored IS 'Internal: a list whose last entries are being tried out.';
