-- This is the only function that writes. It adds one row and updates none, so writers never wait for each other.
--
--   placement  where the list was shown
--   user_id    who saw it, or NULL for a visitor who is not known
--   item_ids   the items, in their order
--   at         when it was shown
CREATE OR REPLACE FUNCTION log_shown(
    placement text,
    user_id {{user_id}},
    item_ids {{item_id}}[],
    at timestamptz DEFAULT now()
) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
    wanted text COLLATE "default" := placement;
    who {{user_id}}{{user_id_collation}} := user_id;
    shown {{item_id}}[] := CASE WHEN array_ndims(item_ids) = 1 THEN array_remove(item_ids, NULL) ELSE '{}' END;
    digest text := user_digest(comparable_user(who));
BEGIN
    IF cardinality(item_ids) > 1000 OR array_ndims(item_ids) > 1 THEN
        RAISE EXCEPTION 'item_ids must be one list of at most 1000 ids'
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Log each list that was shown with a call of its own.';
    ELSIF (at > '1970-01-01Z' AND at < clock_timestamp() + interval '1 day') IS FALSE THEN
        RAISE EXCEPTION 'no list can have been shown at %', at
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Pass the time at which it was shown, or leave it out.';
    END IF;
    -- An erased user counts as a visitor whom we do not know.
    INSERT INTO showing_records (shown_at, user_id, placement, item_ids)
    SELECT coalesce(at, now()),
           CASE WHEN NOT EXISTS (SELECT FROM erased_users WHERE id_digest = digest) THEN who END,
           p.name,
           shown
    FROM placement_records AS p
    WHERE p.name = wanted;
    IF NOT FOUND THEN
        PERFORM refuse_placement(wanted);
    END IF;
    -- Some drivers cannot read void. They would raise an error after the row was written.
    RETURN true;
END
$body$;

COMMENT ON FUNCTION log_shown IS 'Records that a list was really shown, in this order. An empty list counts too. It returns true.';
