-- These functions check a caller's arguments, and turn them into what the tables hold.

CREATE OR REPLACE FUNCTION readable_version(wanted integer) RETURNS integer
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    IF NOT EXISTS (SELECT FROM version_scoring WHERE version = wanted) THEN
        RAISE EXCEPTION 'version % has no lists', wanted
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Choose one that is_kept in model_versions, or pass NULL for the live one.';
    END IF;
    RETURN wanted;
END
$body$;

COMMENT ON FUNCTION readable_version IS 'Internal: refuses a version that has no lists.';

-- This gives how a version scores. Before anything is live, each column is NULL, and every list is empty.
CREATE OR REPLACE FUNCTION scoring_of(wanted integer) RETURNS version_scoring
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    scoring version_scoring;
BEGIN
    SELECT * INTO scoring FROM version_scoring WHERE version = coalesce(wanted, (SELECT version FROM live_version));
    IF NOT FOUND AND wanted IS NOT NULL THEN
        PERFORM readable_version(wanted);
    END IF;
    RETURN scoring;
END
$body$;

COMMENT ON FUNCTION scoring_of IS 'Internal: the row of version_scoring for a version, or for the live one.';

-- This drops the NULLs from some ids. An array of several dimensions is flattened.
CREATE OR REPLACE FUNCTION without_nulls(ids {{item_id}}[]) RETURNS {{item_id}}[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $body$
BEGIN
    IF array_ndims(ids) > 1 THEN
        RETURN ARRAY(SELECT id FROM unnest(ids) AS id WHERE id IS NOT NULL);
    END IF;
    RETURN array_remove(ids, NULL);
END
$body$;

COMMENT ON FUNCTION without_nulls IS 'Internal: some ids, as one list without NULLs.';

CREATE OR REPLACE FUNCTION refuse_items(argument text, ids {{item_id}}[]) RETURNS {{item_id}}[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RAISE EXCEPTION '% holds % ids, and the limit is 100000', argument, cardinality(ids)
        USING ERRCODE = 'program_limit_exceeded', HINT = 'Pass fewer, or split them over several calls.',
              COLUMN = argument;
END
$body$;

COMMENT ON FUNCTION refuse_items IS 'Internal: raises the error for too many ids.';

-- `argument` is the name under which the caller passed the ids.
-- The planner inlines this, so an empty array costs no call.
CREATE OR REPLACE FUNCTION given_items(argument text, ids {{item_id}}[]) RETURNS {{item_id}}[] STABLE PARALLEL SAFE
RETURN CASE
    WHEN cardinality(ids) > 100000 THEN refuse_items(argument, ids)
    WHEN cardinality(ids) > 0 THEN without_nulls(ids)
    ELSE '{}'
END;

COMMENT ON FUNCTION given_items IS 'Internal: a caller''s ids without NULLs. It refuses too many.';

-- This has a row only if the version `wanted` knows the item with that comparable id. The planner inlines it.
CREATE OR REPLACE FUNCTION known_item(wanted integer, id {{item_id}}) RETURNS TABLE (number integer)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT i.number FROM numbered_items AS i
    WHERE comparable_item(i.item_id) = id
      AND EXISTS (SELECT FROM item_terms AS t WHERE t.version = wanted AND t.number = i.number OFFSET 0)
    LIMIT 1
$body$;

COMMENT ON FUNCTION known_item IS 'Internal: an item''s number, if a version knows it.';

-- This gives the numbers of those ids that the version `wanted` knows, in their order and each once.
CREATE OR REPLACE FUNCTION item_numbers_of(wanted integer, ids {{item_id}}[]) RETURNS integer[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    -- A slice starts at the subscript 1, wherever the caller's array does.
    ids := (comparable_items(ids))[:];
    -- Searching a few ids for repeats costs less than setting up a hash table and a sort.
    IF cardinality(ids) <= 20 THEN
        RETURN ARRAY(
            SELECT i.number
            FROM unnest(ids) WITH ORDINALITY AS given (id, place), known_item(wanted, given.id) AS i
            WHERE array_position(ids, given.id) = given.place
            ORDER BY given.place
        );
    END IF;
    RETURN ARRAY(
        SELECT i.number
        FROM (
            SELECT id, min(place) AS place FROM unnest(ids) WITH ORDINALITY AS every (id, place) GROUP BY id
        ) AS given, known_item(wanted, given.id) AS i
        ORDER BY given.place
    );
END
$body$;

COMMENT ON FUNCTION item_numbers_of IS 'Internal: the numbers of those of these items that a version knows, in order, each once.';
