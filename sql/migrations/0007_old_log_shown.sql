-- A statement that began before revision 0007 may still call the old log_shown, so a later transaction drops it.
DO $body$
DECLARE
    old regprocedure := to_regprocedure($$log_shown_void(text, {{user_id}}, {{item_id}}[], timestamptz)$$);
BEGIN
    IF old IS NULL THEN
        RETURN;
    END IF;
    -- Each such statement has written to the log, so this waits for it.
    LOCK TABLE showing_records IN SHARE MODE;
    BEGIN
        EXECUTE format('DROP FUNCTION %s', old);
    EXCEPTION WHEN dependent_objects_still_exist THEN
        -- Somebody's view or function is bound to the old one, and is not ours to change.
        CREATE OR REPLACE FUNCTION log_shown_void(
            placement text,
            user_id {{user_id}},
            item_ids {{item_id}}[],
            at timestamptz DEFAULT now()
        ) RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
        BEGIN ATOMIC SELECT log_shown(placement, user_id, item_ids, at, NULL::text); END;
        COMMENT ON FUNCTION log_shown_void IS
            'Calls log_shown for views and functions that are bound to its earlier form. Drop it once there are none.';
    END;
END
$body$;
