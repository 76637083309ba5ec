-- A function's arguments and result cannot be changed, so log_shown is made again, with the grants that it had. The old
-- one is only renamed here, since a statement that is under way may call it for each of its rows.
DO $body$
DECLARE
    old regprocedure := to_regprocedure($$log_shown(text, {{user_id}}, {{item_id}}[], timestamptz)$$);
    made regprocedure;
    granted record;
BEGIN
    IF old IS NULL THEN
        RETURN;
    END IF;
    EXECUTE format('ALTER FUNCTION %s RENAME TO log_shown_void', old);
    -- The body follows with today's definitions, in this same transaction.
    CREATE FUNCTION log_shown(
        placement text,
        user_id {{user_id}},
        item_ids {{item_id}}[],
        at timestamptz DEFAULT now(),
        visitor text DEFAULT NULL
    ) RETURNS boolean RETURN false;
    made := to_regprocedure($$log_shown(text, {{user_id}}, {{item_id}}[], timestamptz, text)$$);

    FOR granted IN
        SELECT grantee FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        WHERE oid = made AND grantee <> proowner
    LOOP
        EXECUTE format(
            'REVOKE ALL ON FUNCTION %s FROM %s',
            made,
            coalesce(nullif(granted.grantee, 0)::regrole::text, 'PUBLIC')
        );
    END LOOP;
    FOR granted IN SELECT grantee, is_grantable FROM pg_proc, aclexplode(proacl) WHERE oid = old LOOP
        EXECUTE format(
            'GRANT EXECUTE ON FUNCTION %s TO %s %s',
            made,
            coalesce(nullif(granted.grantee, 0)::regrole::text, 'PUBLIC'),
            CASE WHEN granted.is_grantable THEN 'WITH GRANT OPTION' END
        );
    END LOOP;
END
$body$;
