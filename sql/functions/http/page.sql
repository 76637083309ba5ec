-- These functions answer POST /v1/page. JSON goes in and comes out, so `ease api` need not know the types of the ids.
-- An error that is the caller's fault names the field as its column.

-- JavaScript rounds a whole number from 2^53 on, and drops the last zero of 1.50, so such ids become strings.
-- The planner inlines this.
CREATE OR REPLACE FUNCTION id_in_json(id {{item_id}}) RETURNS jsonb
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT CASE
        WHEN pg_typeof(id) = 'bigint'::regtype AND to_jsonb(id) BETWEEN '-9007199254740991' AND '9007199254740991'
        THEN to_jsonb(id)
        ELSE to_jsonb(id::text)
    END
$body$;

COMMENT ON FUNCTION id_in_json IS 'Internal: an item''s id, in a form that JavaScript keeps whole.';

CREATE OR REPLACE FUNCTION ids_from_json(ids jsonb) RETURNS {{item_id}}[]
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(SELECT CAST(id AS {{item_id}}) FROM jsonb_array_elements_text(ids) AS id);
END
$body$;

COMMENT ON FUNCTION ids_from_json IS 'Internal: a JSON array of numbers or strings, as items'' ids.';

CREATE OR REPLACE FUNCTION refuse_id(field text) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    wanted text := (SELECT CASE WHEN field LIKE '%user_id' THEN user_type ELSE item_type END FROM installation);
BEGIN
    RAISE EXCEPTION 'these ids have the type %, and this is no such value', wanted
        USING ERRCODE = 'invalid_parameter_value', HINT = 'Pass the id as the source has it.', COLUMN = field;
END
$body$;

COMMENT ON FUNCTION refuse_id IS 'Internal: raises the error for a value that can be no id. It does not quote the value.';

-- This gives the answer of recommend_page, with each item's labels. A placement that has no entries still has its arm.
--
--   given  the arguments of recommend_page, by their names
CREATE OR REPLACE FUNCTION http_page(given jsonb) RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET jit = off
SET enable_seqscan = off
AS $body$
DECLARE
    names text[] := ARRAY(SELECT jsonb_array_elements_text(given -> 'placements'));
    browser text := given ->> 'visitor';
    field text;
    who {{user_id}};
    page_items {{item_id}}[];
    candidates {{item_id}}[];
    unwanted {{item_id}}[];
BEGIN
    -- Empty lists would pass for an answer, and be logged as shown.
    IF (SELECT version FROM live_version) IS NULL THEN
        RAISE EXCEPTION 'no version is live' USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    BEGIN
        field := 'user_id';
        who := CAST(given ->> field AS {{user_id}});
        field := 'items';
        page_items := coalesce(ids_from_json(given -> field), '{}');
        field := 'among';
        candidates := ids_from_json(given -> field);
        field := 'exclude';
        unwanted := coalesce(ids_from_json(given -> field), '{}');
    EXCEPTION WHEN data_exception THEN
        PERFORM refuse_id(field);
    END;
    RETURN (
        WITH entries AS MATERIALIZED (
            SELECT e.placement, e.arm, e.version, jsonb_build_object(
                'rank', e.rank,
                'item_id', id_in_json(e.item_id),
                'score', e.score,
                'source', e.source,
                'because_item_id', id_in_json(e.because_item_id)
            ) || coalesce((
                SELECT l.attributes
                FROM numbered_items AS i
                JOIN item_labels AS l USING (number)
                WHERE comparable_item(i.item_id) = comparable_item(e.item_id)
                LIMIT 1
            ), '{}') AS entry
            FROM recommend_page(names, who, browser, page_items, candidates, given ->> 'segment', unwanted) AS e
        )
        SELECT json_build_object('placements', coalesce(json_object_agg(spot.name, json_build_object(
            'arm', CASE
                WHEN filled.items IS NULL THEN (SELECT s.arm FROM spot_of(spot.name, who, given_visitor(browser)) AS s)
                ELSE filled.arm
            END,
            'version', filled.version,
            'items', coalesce(filled.items, '[]')
        )), '{}'))
        FROM unnest(names) AS spot (name), LATERAL (
            -- The entries come in the order of their ranks.
            SELECT min(arm) AS arm, min(version) AS version, json_agg(entry) AS items
            FROM entries
            WHERE placement = spot.name
        ) AS filled
    );
END
$body$;

COMMENT ON FUNCTION http_page IS 'For `ease api`: recommend_page, with JSON in and out. Its form may change.';
