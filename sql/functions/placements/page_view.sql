-- Step 1 of recommend_at: all that holds for one call, before any item is chosen.

-- The items that rest for a user, each with the end of its rest. An item's count starts again after each rest,
-- and when the user has taken it.
CREATE OR REPLACE FUNCTION resting_items(request page_view) RETURNS TABLE (item_id {{item_id}}, until timestamptz)
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    spot placement_records := request.spot;
    who {{user_id}} := request.user_id;
    since timestamptz := statement_timestamp() - spot.rest_for;
    earlier timestamptz := CASE WHEN spot.rest_after = 1 THEN since ELSE since - spot.rest_for END;
    times timestamptz[];
    shown_at timestamptz;
    counted integer;
    taken {{item_id}}[];
    taken_at timestamptz[];
BEGIN
    -- What was taken matters only where it may be shown again.
    IF spot.list IN ('again', 'search') OR NOT (request.scoring).excludes_seen THEN
        SELECT array_agg(c.item_id ORDER BY c.taken_at DESC, c.item_id), array_agg(c.taken_at ORDER BY c.taken_at DESC, c.item_id)
        INTO taken, taken_at FROM credit_records AS c WHERE c.user_id = who;
    END IF;
    FOR item_id, times IN
        SELECT shown.id, array_agg(shown.at) FROM (
            SELECT unnest(comparable_items(s.item_ids)) AS id, s.shown_at AS at FROM (
                -- So that a long log costs no more, only a few showings count from before the last two spans of rest.
                (SELECT r.item_ids, r.shown_at FROM showing_records AS r
                 WHERE comparable_user(r.user_id) = who AND r.placement = spot.name AND r.shown_at <= earlier AND spot.rest_after > 1
                 ORDER BY r.shown_at DESC LIMIT 3::bigint * spot.rest_after)
                UNION ALL
                SELECT r.item_ids, r.shown_at FROM showing_records AS r
                WHERE comparable_user(r.user_id) = who AND r.placement = spot.name AND r.shown_at > earlier
                ORDER BY shown_at OFFSET 0
            ) AS s
        ) AS shown
        GROUP BY shown.id HAVING count(*) >= spot.rest_after AND max(shown.at) > since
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

CREATE OR REPLACE FUNCTION page_view_of(
    placement text, user_id {{user_id}}, items {{item_id}}[], among {{item_id}}[], segment text, exclude {{item_id}}[]
) RETURNS page_view
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    -- An argument brings its column's collation with it, under which our indexes would not apply.
    wanted text COLLATE "default" := placement;
    who {{user_id}}{{user_id_collation}} := comparable_user(user_id);
    given {{item_id}}[]{{item_id_collation}} := comparable_items(given_items('items'::text, items));
    request page_view;
    variant text;
BEGIN
    SELECT p, (SELECT s FROM version_scoring AS s WHERE s.version = (SELECT v.version FROM live_version AS v)),
           (SELECT arm_of(e, user_text(who)) FROM experiment_records AS e
            WHERE wanted = ANY (e.placements) AND e.starts_at <= statement_timestamp() AND e.ends_at > statement_timestamp()), who,
           coalesce(page_view_of.segment, (SELECT s.segment FROM user_segments AS s WHERE comparable_user(s.user_id) = who LIMIT 1)),
           '{}', NULL, '{}', '{}', ARRAY(SELECT b.number FROM bans_of(who) AS b), '{}', '{}'
    INTO request FROM placement_records AS p WHERE p.name = wanted;
    IF NOT FOUND THEN
        PERFORM refuse_placement(wanted);
    END IF;
    -- A variant that has no lists yet leaves the live ones in place.
    variant := CASE WHEN request.arm IS NULL OR request.arm IN ('live', 'popular', 'external') THEN (request.spot).variant ELSE request.arm END;
    IF variant IS NOT NULL THEN
        request.scoring := scoring_of(variant_version(variant));
    END IF;
    request.left_out := comparable_items(given_items('exclude'::text, exclude));
    IF among IS NOT NULL THEN
        request.among := comparable_items(given_items('among'::text, among));
    ELSIF (request.spot).list = 'search' THEN
        RAISE EXCEPTION 'the placement "%" orders search results, and got none', wanted USING ERRCODE = 'invalid_parameter_value',
            HINT = 'Pass the hits as among, best first.';
    END IF;

    IF cardinality(given) > 0 THEN
        request.visited := item_numbers_of((request.scoring).version, given);
        IF (request.spot).list <> 'search' AND ((request.spot).list <> 'personal' OR (request.scoring).excludes_seen) THEN
            request.left_out := request.left_out || given;
        END IF;
        IF (request.spot).has_pairs THEN
            request.apart := ARRAY(
                SELECT a.other FROM apart_pairs AS a WHERE a.placement = wanted
                   AND a.number = ANY (ARRAY(SELECT i.number FROM numbered_items AS i WHERE comparable_item(i.item_id) = ANY (given)))
            );
        END IF;
    END IF;

    -- A cap on categories would defeat a list of things that go together, and search results have no caps at all.
    IF (request.spot).list IN ('similar', 'together', 'basket') THEN
        request.scoring.category_cap := NULL;
        IF (request.scoring).family_cap IS NOT NULL THEN
            request.held := ARRAY(
                SELECT unnest(t.groups) FROM item_terms AS t WHERE t.version = (request.scoring).version AND t.number = ANY (request.visited)
            );
        END IF;
    ELSIF (request.spot).list = 'search' THEN
        request.scoring.category_cap := NULL;
        request.scoring.family_cap := NULL;
        request.scoring.new_item_cap := NULL;
    END IF;

    IF request.arm = 'popular' THEN
        request.spot.list := 'popular';
    END IF;
    IF (request.spot).rest_after IS NOT NULL AND who IS NOT NULL THEN
        request.resting := ARRAY(SELECT r.item_id FROM resting_items(request) AS r);
    END IF;
    RETURN request;
END
$body$;

CREATE OR REPLACE FUNCTION refuse_placement(wanted text) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RAISE EXCEPTION 'there is no placement %', coalesce('"' || wanted || '"', 'NULL') USING ERRCODE = 'invalid_parameter_value',
        HINT = coalesce((SELECT 'The placements are: ' || string_agg(name, ', ' ORDER BY name) || '. ' FROM placement_records), '')
            || 'Add one to ease.toml as [placements.NAME], and run `ease rules`.';
END
$body$;

COMMENT ON FUNCTION resting_items IS 'Internal: the items that a placement has shown a user often enough for now.';
COMMENT ON FUNCTION page_view_of IS 'Internal: the arguments of recommend_at, with the rules that hold for them.';
COMMENT ON FUNCTION refuse_placement IS 'Internal: raises the error for an unknown placement.';
