-- This gives the lists that a placement has shown to a user, and those that it has shown at a browser while nobody was
-- logged in. So one account's showings count for nobody else. The planner inlines it.
--
--   who, browser  the user in their comparable form, and the visitor's key; either may be NULL
--   after, up_to  the lists were shown after the first time, and no later than the second
--   most          only this many of the newest are given, unless it is NULL
CREATE OR REPLACE FUNCTION lists_shown_to(
    who {{user_id}},
    browser bigint,
    spot text,
    after timestamptz,
    up_to timestamptz,
    most bigint
) RETURNS TABLE (item_ids {{item_id}}[], shown_at timestamptz)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    (
        SELECT r.item_ids, r.shown_at FROM showing_records AS r
        WHERE comparable_user(r.user_id) = who AND r.placement = spot AND r.shown_at > after AND r.shown_at <= up_to
        ORDER BY r.shown_at DESC
        LIMIT most
    )
    UNION ALL
    (
        SELECT r.item_ids, r.shown_at FROM showing_records AS r
        WHERE visitor_key(r.visitor) = browser AND r.placement = spot AND r.shown_at > after AND r.shown_at <= up_to
          AND browser IS NOT NULL
          -- With IS NULL, the planner could take the users' index, and read the showings to all strangers.
          AND num_nulls(r.user_id) = 1
        ORDER BY r.shown_at DESC
        LIMIT most
    )
    ORDER BY shown_at DESC
    LIMIT most
$body$;

COMMENT ON FUNCTION lists_shown_to IS 'Internal: the lists that count toward the rest of an asker''s items.';

-- This gives the comparable ids of the items that rest for the asker, each with the end of its rest. An item's count
-- starts again after each rest, and when the asker has taken it.
CREATE OR REPLACE FUNCTION resting_at(request list_request) RETURNS TABLE (item_id {{item_id}}, until timestamptz)
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    spot placement_records := request.placement;
    who {{user_id}} := (request.asker).user_id;
    browser bigint := (request.asker).visitor;
    -- Only an item that was shown since then can be resting now.
    since timestamptz := statement_timestamp() - spot.rest_for;
    -- Every showing since then counts. Of the earlier ones only a few do, so that a long log costs no more.
    counted_since timestamptz := CASE WHEN spot.rest_after = 1 THEN since ELSE since - spot.rest_for END;
    times timestamptz[];
    shown_at timestamptz;
    counted integer;
    taken {{item_id}}[];
    taken_at timestamptz[];
BEGIN
    -- What was taken matters only where it may be shown again.
    IF (request.kind).keeps_seen OR NOT (request.scoring).excludes_seen THEN
        SELECT array_agg(c.item_id ORDER BY c.taken_at DESC, c.item_id),
               array_agg(c.taken_at ORDER BY c.taken_at DESC, c.item_id)
        INTO taken, taken_at
        FROM (
            SELECT c.item_id, c.taken_at FROM credit_records AS c WHERE c.user_id = who
            UNION ALL
            SELECT c.item_id, c.taken_at FROM credit_records AS c
            WHERE visitor_key(c.visitor) = browser AND c.was_logged_out AND c.is_guests
              AND browser IS NOT NULL
            UNION ALL
            SELECT e.item_id, to_timestamp(e.seconds) FROM unnest((request.asker).events) AS e WHERE e.kind = ''
        ) AS c;
    END IF;

    FOR item_id, times IN
        WITH lists AS (
            SELECT * FROM lists_shown_to(
                who, browser, request.logged_as,
                after => '-infinity'::timestamptz,
                up_to => counted_since,
                most => 3::bigint * spot.rest_after
            )
            WHERE spot.rest_after > 1
            UNION ALL
            SELECT * FROM lists_shown_to(
                who, browser, request.logged_as,
                after => counted_since,
                up_to => 'infinity'::timestamptz,
                most => NULL::bigint
            )
            ORDER BY shown_at
            OFFSET 0
        )
        SELECT shown.id, array_agg(shown.at)
        FROM (SELECT unnest(comparable_items(l.item_ids)) AS id, l.shown_at AS at FROM lists AS l) AS shown
        GROUP BY shown.id
        HAVING count(*) >= spot.rest_after AND max(shown.at) > since
    LOOP
        counted := 0;
        FOREACH shown_at IN ARRAY times LOOP
            CONTINUE WHEN shown_at <= taken_at[array_position(taken, item_id)];
            counted := CASE WHEN counted >= spot.rest_after AND shown_at >= until THEN 1 ELSE counted + 1 END;
            until := shown_at + spot.rest_for;
        END LOOP;
        IF counted >= spot.rest_after THEN
            RETURN NEXT;
        END IF;
    END LOOP;
END
$body$;

COMMENT ON FUNCTION resting_at IS 'Internal: the items that a placement has shown the asker often enough for now.';
