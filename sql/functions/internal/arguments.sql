-- Checking a caller's arguments, and turning them into what the tables hold.

CREATE OR REPLACE FUNCTION readable_version(wanted integer) RETURNS integer
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $body$
BEGIN
    IF NOT EXISTS (SELECT FROM version_scoring WHERE version = wanted) THEN
        RAISE EXCEPTION 'version % has no lists', wanted USING ERRCODE = 'invalid_parameter_value',
            HINT = 'Choose one that is_kept in model_versions, or pass NULL for the live one.';
    END IF;
    RETURN wanted;
END
$body$;

CREATE OR REPLACE FUNCTION scoring_of(wanted integer) RETURNS version_scoring
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
    scoring version_scoring;
BEGIN
    wanted := CASE WHEN wanted IS NULL THEN (SELECT version FROM live_version) ELSE readable_version(wanted) END;
    SELECT * INTO scoring FROM version_scoring WHERE version = wanted;
    scoring.version := wanted;
    RETURN scoring;
END
$body$;

CREATE OR REPLACE FUNCTION given_items(argument text, ids {{item_id}}[]) RETURNS {{item_id}}[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $body$
BEGIN
    IF cardinality(ids) > 100000 THEN
        RAISE EXCEPTION '% holds % ids, and the limit is 100000', argument, cardinality(ids)
            USING ERRCODE = 'program_limit_exceeded', HINT = 'Pass fewer, or split them over several calls.';
    END IF;
    RETURN CASE WHEN array_ndims(ids) = 1 THEN array_remove(ids, NULL)
                ELSE ARRAY(SELECT id FROM unnest(ids) AS id WHERE id IS NOT NULL) END;
END
$body$;

CREATE OR REPLACE FUNCTION item_numbers_of(wanted integer, ids {{item_id}}[]) RETURNS integer[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET enable_nestloop = on AS $body$
BEGIN
    IF cardinality(ids) = 0 THEN
        RETURN '{}';
    END IF;
    RETURN array_remove(ARRAY(
        SELECT (
            SELECT i.number FROM numbered_items AS i JOIN item_terms AS t ON t.version = wanted AND t.number = i.number
            WHERE comparable_item(i.item_id) = id LIMIT 1
        )
        FROM unnest(comparable_items(ids)) WITH ORDINALITY AS given (id, place) GROUP BY id ORDER BY min(place)
    ), NULL);
END
$body$;

COMMENT ON FUNCTION readable_version IS 'Internal: refuses a version that has no lists.';
COMMENT ON FUNCTION given_items IS 'Internal: a caller''s ids without NULLs. It refuses too many.';
COMMENT ON FUNCTION item_numbers_of IS 'Internal: the numbers of those of these items that a version knows, in order, each once.';
COMMENT ON FUNCTION scoring_of IS 'Internal: the row of version_scoring for a version, or for the live one.';
