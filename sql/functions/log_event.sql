-- This records a view, a click or the like. It adds one row and updates none, so writers never wait for each other.
--
--   event      the NAME of an [events.NAME] that has no table or query
--   item_id    the item
--   user_id    who did it, or NULL for somebody who has not logged in
--   visitor    the id of their browser or device, if there is one
--   placement  the placement on whose list it was a click, if it was one
--   at         when it happened
CREATE OR REPLACE FUNCTION log_event(
    event text,
    item_id {{item_id}},
    user_id {{user_id}} DEFAULT NULL,
    visitor text DEFAULT NULL,
    placement text DEFAULT NULL,
    at timestamptz DEFAULT now()
) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
    wanted text COLLATE "default" := event;
    spot text COLLATE "default" := placement;
    item {{item_id}}{{item_id_collation}} := item_id;
    who {{user_id}}{{user_id_collation}} := user_id;
    digest text := user_digest(comparable_user(who));
    browser text COLLATE "default" := given_visitor(visitor);
BEGIN
    IF item IS NULL THEN
        RAISE EXCEPTION 'item_id is NULL, and an event needs an item'
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Log only what somebody did with an item.';
    ELSIF is_impossible_time(at) THEN
        RAISE EXCEPTION 'no event can have happened at %', at
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Pass the time at which it happened, or leave it out.',
                  COLUMN = 'at';
    ELSIF spot IS NOT NULL THEN
        IF NOT EXISTS (SELECT FROM placement_records AS p WHERE p.name = spot) THEN
            PERFORM refuse_placement(spot);
        END IF;
    END IF;
    INSERT INTO event_records (happened_at, kind, user_id, visitor, item_id, placement)
    SELECT coalesce(at, now()), k.name, person.user_id, person.visitor, item, spot
    FROM loggable_kinds AS k, loggable_person(who, digest, browser) AS person
    WHERE k.name = wanted AND k.is_open;
    IF NOT FOUND THEN
        PERFORM refuse_kind(wanted);
    END IF;
    RETURN true;
END
$body$;

COMMENT ON FUNCTION log_event IS 'Records one event. With a placement, it is also a click there. It returns true.';
