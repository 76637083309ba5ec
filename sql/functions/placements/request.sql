-- This has one row if there is such a placement, with the asker's arm there and the live version.
-- The planner inlines it.
CREATE OR REPLACE FUNCTION spot_of(wanted text, user_id {{user_id}}, visitor text) RETURNS SETOF page_spot
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT p,
           (SELECT s FROM version_scoring AS s WHERE s.version = (SELECT v.version FROM live_version AS v)),
           running.arm,
           running.placement_arms
    FROM placement_records AS p
    LEFT JOIN (
        SELECT arm_for(e, user_id, visitor) AS arm, e.placement_arms FROM experiment_records AS e
        WHERE wanted = ANY (e.placements) AND is_running(e)
        LIMIT 1
    ) AS running ON true
    WHERE p.name = wanted
$body$;

COMMENT ON FUNCTION spot_of IS 'Internal: a placement''s record, with the arm and the version that a request starts from.';

-- This makes the request for a placement, with its asker and its exclusions.
--
--   visitor  it must have passed given_visitor
--   page     what the page's earlier placements have read and shown, or NULL if there are none
--
-- The other arguments are those of recommend_at.
CREATE OR REPLACE FUNCTION placement_request(
    placement text,
    user_id {{user_id}},
    visitor text,
    items {{item_id}}[],
    among {{item_id}}[],
    segment text,
    exclude {{item_id}}[],
    page page_so_far
) RETURNS list_request
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    -- An argument brings its column's collation with it, under which our indexes would not apply.
    wanted text COLLATE "default" := placement;
    found_now page_spot := page.spot;
    spot placement_records;
    variant text;
    request list_request;
    needs_history boolean;
BEGIN
    IF (found_now.placement).name IS NULL THEN
        SELECT * INTO found_now FROM spot_of(wanted, user_id, visitor);
        IF NOT FOUND THEN
            PERFORM refuse_placement(wanted);
        END IF;
    END IF;
    spot := found_now.placement;

    variant := spot.variant;
    IF found_now.arm = ANY (found_now.placement_arms) THEN
        -- The other placement's own experiment is not followed, so arms cannot lead in a circle.
        -- Only a backdated experiment begins before that placement is served.
        spot := coalesce((SELECT p FROM placement_records AS p WHERE p.name = found_now.arm), spot);
        variant := spot.variant;
    ELSIF found_now.arm NOT IN ('live', 'popular', 'external') THEN
        variant := found_now.arm;
    END IF;
    -- A variant that has no lists yet leaves the live ones in place.
    IF variant IS NOT NULL THEN
        found_now.scoring := scoring_of(variant_version(variant));
    END IF;

    request := request_with_numbers(
        kind => list_kind_of(spot.list),
        scoring => found_now.scoring,
        k => spot.k,
        items => given_items('items'::text, items),
        among => CASE WHEN among IS NOT NULL THEN given_items('among'::text, among) END,
        excluded => given_items('exclude'::text, exclude),
        visited => CASE WHEN variant IS NULL THEN page.visited END
    );
    IF among IS NULL AND (request.kind).needs_among THEN
        RAISE EXCEPTION 'the placement "%" orders search results, and got none', wanted
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Pass the hits as among, best first.',
                  COLUMN = 'among';
    END IF;
    request.placement := spot;
    request.logged_as := wanted;
    request.arm := found_now.arm;
    IF request.arm = 'popular' THEN
        -- The page's items and its caps stay as the placement's own list has read them.
        request.kind := list_kind_of('popular'::text);
        request.scoring.reminder_cap := NULL;
    END IF;

    IF page.askers IS NOT NULL THEN
        request := after_page(request, page, found_now.scoring);
    END IF;
    needs_history := spot.explore > 0 OR NOT ((request.kind).has_shortcut AND has_nothing_to_score(request));
    IF (request.asker).version IS NULL THEN
        request.asker := asker_of(request.scoring, user_id, segment, needs_history);
        IF visitor IS NOT NULL THEN
            request.asker := with_visitor(request.asker, request.scoring, visitor);
        END IF;
        IF cardinality((request.asker).events) > 0 THEN
            request.asker := with_news(request.asker, request.scoring, request.visited);
        END IF;
    ELSIF needs_history AND lacks_history(request.asker) THEN
        request.asker.history := history_of((request.asker).list);
    END IF;
    IF (request.asker).events IS NOT NULL THEN
        request.scoring.reminder_cap := reminder_cap_for(request);
    END IF;

    IF spot.has_pairs AND request.items IS NOT NULL THEN
        request.apart := apart_from_page(spot.name, request.items);
    END IF;
    IF spot.rest_after IS NOT NULL AND (user_id IS NOT NULL OR (request.asker).visitor IS NOT NULL) THEN
        request.resting := ARRAY(SELECT r.item_id FROM resting_at(request) AS r);
    END IF;
    RETURN with_exclusions(request);
END
$body$;

COMMENT ON FUNCTION placement_request IS 'Internal: the arguments of recommend_at, with the rules that hold for them.';

CREATE OR REPLACE FUNCTION refuse_placement(wanted text) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    known text := (
        SELECT 'The placements are: ' || string_agg(name, ', ' ORDER BY name) || '. ' FROM placement_records
    );
BEGIN
    RAISE EXCEPTION 'there is no placement %', coalesce('"' || wanted || '"', 'NULL')
        USING ERRCODE = 'invalid_parameter_value',
              HINT = concat(known, 'Add one to ease.toml as [placements.NAME], and run `ease rules`.'),
              COLUMN = 'placement';
END
$body$;

COMMENT ON FUNCTION refuse_placement IS 'Internal: raises the error for an unknown placement.';
