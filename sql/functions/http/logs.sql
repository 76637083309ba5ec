-- These functions answer POST /v1/events and /v1/showings. They write a whole batch, or nothing.
-- An error that is the caller's fault names the field as its column, as in events.3.item_id.
--
--   entries  an array of objects, each with the arguments of log_event or of log_shown, and with these two
--   receipt  a hash that is the same when the entry is sent again
--   seconds  how long an entry with that receipt counts as the same one

-- Readers may call the functions of this file, so the grants on log_event and log_shown alone say who may write.
CREATE OR REPLACE FUNCTION require_grant(writer text, arguments text) RETURNS void
LANGUAGE plpgsql STABLE AS $body$
DECLARE
    -- In here, current_user is the owner.
    caller name := coalesce(nullif(current_setting('role'), 'none'), session_user);
    own_schema regnamespace := (SELECT relnamespace FROM pg_class WHERE oid = CAST('installation' AS regclass));
BEGIN
    IF NOT has_function_privilege(caller, format('%s.%I(%s)', own_schema, writer, arguments), 'EXECUTE') THEN
        RAISE EXCEPTION 'permission denied for function %', writer USING ERRCODE = 'insufficient_privilege';
    END IF;
END
$body$;

COMMENT ON FUNCTION require_grant IS 'Internal: refuses a caller who may not execute one of our functions.';

-- A call that meets the receipt of an unfinished one waits for that. All take theirs in one order, so none deadlock.
CREATE OR REPLACE FUNCTION unlogged_entries(entries jsonb) RETURNS TABLE (place bigint, entry jsonb)
LANGUAGE sql VOLATILE AS $body$
    WITH given AS (
        SELECT DISTINCT ON (1) CAST(e.entry ->> 'receipt' AS uuid) AS receipt, e.place - 1 AS place, e.entry
        FROM jsonb_array_elements(entries) WITH ORDINALITY AS e (entry, place)
        ORDER BY 1, 2
    ), taken AS (
        INSERT INTO log_receipts AS r
        SELECT receipt, now() + make_interval(secs => CAST(entry -> 'seconds' AS float8)) FROM given ORDER BY receipt
        ON CONFLICT (receipt) DO UPDATE SET expires_at = excluded.expires_at WHERE r.expires_at < now()
        RETURNING receipt
    )
    SELECT place, entry FROM given WHERE receipt IN (TABLE taken) ORDER BY place
$body$;

COMMENT ON FUNCTION unlogged_entries IS 'Internal: those entries of a batch that were not sent before. It notes them.';

-- This raises an error of one entry again, with the entry's place in the name of its field.
--
--   path     the entry, as in events.3
--   field    the id that was being read, or NULL if they had all been read
--   culprit  the column that the error itself named, or a blank
CREATE OR REPLACE FUNCTION refuse_entry(path text, field text, culprit text, message text, hint text) RETURNS void
LANGUAGE plpgsql STABLE AS $body$
BEGIN
    IF field IS NOT NULL THEN
        PERFORM refuse_id(path || '.' || field);
    END IF;
    RAISE EXCEPTION '%', message
        USING ERRCODE = 'invalid_parameter_value', HINT = hint, COLUMN = concat_ws('.', path, nullif(culprit, ''));
END
$body$;

COMMENT ON FUNCTION refuse_entry IS 'Internal: raises the error for a faulty entry of a batch.';

-- An entry without a time gets the clock's, and not the transaction's, so that a batch keeps its order.
CREATE OR REPLACE FUNCTION time_of_entry(entry jsonb) RETURNS timestamptz VOLATILE
RETURN coalesce(CAST(entry ->> 'at' AS timestamptz), clock_timestamp());

COMMENT ON FUNCTION time_of_entry IS 'Internal: when an entry of a batch happened.';

CREATE OR REPLACE FUNCTION http_events(entries jsonb) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $body$
DECLARE
    place bigint;
    entry jsonb;
    field text;
    who {{user_id}};
    item {{item_id}};
    culprit text;
    hint text;
BEGIN
    PERFORM require_grant('log_event'::text, $type$text, {{item_id}}, {{user_id}}, text, text, timestamptz$type$::text);
    FOR place, entry IN SELECT * FROM unlogged_entries(entries) LOOP
        field := 'user_id';
        who := CAST(entry ->> field AS {{user_id}});
        field := 'item_id';
        item := CAST(entry ->> field AS {{item_id}});
        field := NULL;
        PERFORM log_event(entry ->> 'event', item, who, entry ->> 'visitor', entry ->> 'placement', time_of_entry(entry));
    END LOOP;
    RETURN '';
EXCEPTION WHEN data_exception THEN
    GET STACKED DIAGNOSTICS culprit = COLUMN_NAME, hint = PG_EXCEPTION_HINT;
    PERFORM refuse_entry(concat_ws('.', 'events', place), field, culprit, SQLERRM, hint);
END
$body$;

COMMENT ON FUNCTION http_events IS 'For `ease api`: log_event for a batch, if the caller may call that. Its form may change.';

CREATE OR REPLACE FUNCTION http_showings(entries jsonb) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $body$
DECLARE
    place bigint;
    entry jsonb;
    field text;
    who {{user_id}};
    shown {{item_id}}[];
    culprit text;
    hint text;
BEGIN
    PERFORM require_grant('log_shown'::text, $type$text, {{user_id}}, {{item_id}}[], timestamptz, text$type$::text);
    FOR place, entry IN SELECT * FROM unlogged_entries(entries) LOOP
        field := 'user_id';
        who := CAST(entry ->> field AS {{user_id}});
        field := 'item_ids';
        shown := ids_from_json(entry -> field);
        field := NULL;
        PERFORM log_shown(entry ->> 'placement', who, shown, time_of_entry(entry), entry ->> 'visitor');
    END LOOP;
    RETURN '';
EXCEPTION WHEN data_exception THEN
    GET STACKED DIAGNOSTICS culprit = COLUMN_NAME, hint = PG_EXCEPTION_HINT;
    PERFORM refuse_entry(concat_ws('.', 'showings', place), field, culprit, SQLERRM, hint);
END
$body$;

COMMENT ON FUNCTION http_showings IS 'For `ease api`: log_shown for a batch, if the caller may call that. Its form may change.';
