-- These functions check what log_shown and log_event are given. The planner inlines all but those that raise an error.

CREATE OR REPLACE FUNCTION refuse_visitor(visitor text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RAISE EXCEPTION 'visitor has % bytes, and the limit is {{longest_visitor}}', octet_length(visitor)
        USING ERRCODE = 'invalid_parameter_value',
              HINT = 'Pass only the id of the browser or the device, and not all of its cookies.',
              COLUMN = 'visitor';
END
$body$;

COMMENT ON FUNCTION refuse_visitor IS 'Internal: raises the error for a visitor that is too long.';

CREATE OR REPLACE FUNCTION given_visitor(visitor text) RETURNS text STABLE PARALLEL SAFE
RETURN CASE
    WHEN octet_length(visitor) > {{longest_visitor}} THEN refuse_visitor(visitor)
    WHEN octet_length(visitor) > 0 THEN visitor
END;

COMMENT ON FUNCTION given_visitor IS 'Internal: a caller''s visitor, or NULL for a blank. It refuses a long one.';

-- A day is allowed for a clock that is fast. NULL stands for now.
CREATE OR REPLACE FUNCTION is_impossible_time(at timestamptz) RETURNS boolean VOLATILE PARALLEL SAFE
RETURN (at > '1970-01-01Z' AND at < clock_timestamp() + interval '1 day') IS FALSE;

COMMENT ON FUNCTION is_impossible_time IS 'Internal: whether nothing can have been shown or done at a time.';

CREATE OR REPLACE FUNCTION refuse_kind(wanted text) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    known text := (
        SELECT 'log_event takes: ' || string_agg(name, ', ' ORDER BY name) || '. '
        FROM loggable_kinds
        WHERE is_open
    );
BEGIN
    IF EXISTS (SELECT FROM loggable_kinds WHERE name = wanted AND has_table) THEN
        RAISE EXCEPTION 'the event "%" is read from a table or a query, so it cannot be logged', wanted
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = concat(
                      known, 'Write it to that table. Or add an [events.NAME] with neither, and run `ease rules`.'
                  ),
                      COLUMN = 'event';
    END IF;
    RAISE EXCEPTION 'there is no event %', coalesce('"' || wanted || '"', 'NULL')
        USING ERRCODE = 'invalid_parameter_value',
              HINT = concat(known, 'Add one to ease.toml as [events.NAME], without a table, and run `ease rules`.'),
              COLUMN = 'event';
END
$body$;

COMMENT ON FUNCTION refuse_kind IS 'Internal: raises the error for a kind of event that cannot be logged.';

-- This has one row, with the ids that may be written. An erased user is a stranger, and so is their browser.
--
--   digest  what user_digest gives for the user's comparable form
CREATE OR REPLACE FUNCTION loggable_person(who {{user_id}}, digest text, browser text)
RETURNS TABLE (user_id {{user_id}}, visitor text)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT CASE WHEN NOT EXISTS (SELECT FROM erased_users AS e WHERE e.id_digest = digest) THEN who END,
           CASE
               WHEN browser IS NOT NULL
                AND NOT EXISTS (SELECT FROM erased_visitors AS e WHERE e.visitor = visitor_key(browser))
                AND NOT EXISTS (SELECT FROM erased_users AS e WHERE e.id_digest = digest)
               THEN browser
           END
$body$;

COMMENT ON FUNCTION loggable_person IS 'Internal: a user and a visitor, with NULL for one who has been erased.';
