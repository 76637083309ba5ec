-- This records a list that was shown. It adds one row and updates none, so writers never wait for each other.
--
--   placement  where the list was shown
--   user_id    who saw it, or NULL for somebody who has not logged in
--   item_ids   the items, in their order
--   at         when it was shown
--   visitor    the id of their browser or device, if there is one
CREATE OR REPLACE FUNCTION log_shown(
    placement text,
    user_id {{user_id}},
    item_ids {{item_id}}[],
    at timestamptz DEFAULT now(),
    visitor text DEFAULT NULL
) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
    wanted text COLLATE "default" := placement;
    who {{user_id}}{{user_id_collation}} := user_id;
    shown {{item_id}}[] := CASE WHEN array_ndims(item_ids) = 1 THEN array_remove(item_ids, NULL) ELSE '{}' END;
    digest text := user_digest(comparable_user(who));
    browser text COLLATE "default" := given_visitor(visitor);
BEGIN
    IF cardinality(item_ids) > 1000 OR array_ndims(item_ids) > 1 THEN
        RAISE EXCEPTION 'item_ids must be one list of at most 1000 ids'
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Log each list that was shown with a call of its own.',
                  COLUMN = 'item_ids';
    ELSIF is_impossible_time(at) THEN
        RAISE EXCEPTION 'no list can have been shown at %', at
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Pass the time at which it was shown, or leave it out.',
                  COLUMN = 'at';
    END IF;
    INSERT INTO showing_records (shown_at, user_id, placement, item_ids, visitor)
    SELECT coalesce(at, now()), person.user_id, p.name, shown, person.visitor
    FROM placement_records AS p, loggable_person(who, digest, browser) AS person
    WHERE p.name = wanted;
    IF NOT FOUND THEN
        PERFORM refuse_placement(wanted);
    END IF;
    -- Some drivers cannot read void. They would raise an error after the row was written.
    RETURN true;
END
$body$;

COMMENT ON FUNCTION log_shown IS 'Records that a list was really shown, in this order. An empty list counts too. It returns true.';
