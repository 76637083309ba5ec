-- A function's result cannot be changed, so log_shown is made again, with the grants that it had.
DO $body$
DECLARE
    signature constant text := $$(text, {{user_id}}, {{item_id}}[], timestamptz)$$;
    old regprocedure := to_regprocedure('log_shown' || signature);
    granted record;
BEGIN
    IF old IS NULL THEN
        RETURN;
    END IF;
    EXECUTE format('ALTER FUNCTION %s RENAME TO log_shown_void', old);
    -- The body follows with today's definitions, in this same transaction.
    CREATE FUNCTION log_shown(placement text, user_id {{user_id}}, item_ids {{item_id}}[], at timestamptz DEFAULT now())
    RETURNS boolean RETURN false;

    FOR granted IN
        SELECT grantee FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        WHERE oid = to_regprocedure('log_shown' || signature) AND grantee <> proowner
    LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION log_shown%s FROM %s', signature, coalesce(nullif(granted.grantee, 0)::regrole::text, 'PUBLIC'));
    END LOOP;
    FOR granted IN SELECT grantee, is_grantable FROM pg_proc, aclexplode(proacl) WHERE oid = old LOOP
        EXECUTE format(
            'GRANT EXECUTE ON FUNCTION log_shown%s TO %s %s',
            signature,
            coalesce(nullif(granted.grantee, 0)::regrole::text, 'PUBLIC'),
            CASE WHEN granted.is_grantable THEN 'WITH GRANT OPTION' END
        );
    END LOOP;

    BEGIN
        EXECUTE format('DROP FUNCTION %s', old);
    EXCEPTION WHEN dependent_objects_still_exist THEN
        -- Somebody's view or function is bound to the old one, and is not ours to change.
        CREATE OR REPLACE FUNCTION log_shown_void(placement text, user_id {{user_id}}, item_ids {{item_id}}[], at timestamptz DEFAULT now())
        RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
        BEGIN ATOMIC SELECT log_shown(placement, user_id, item_ids, at); END;
        COMMENT ON FUNCTION log_shown_void IS 'Calls log_shown for views and functions that are bound to its earlier form. Drop it once there are none.';
    END;
END
$body$;
