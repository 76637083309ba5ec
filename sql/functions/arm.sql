-- This gives the name of a user's arm.
--
--   experiment  the NAME of [experiments.NAME]
--   user_id     the user; NULL is in no arm
CREATE OR REPLACE FUNCTION arm(experiment text, user_id {{user_id}}) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
    wanted text COLLATE "default" := experiment;
    known experiment_records;
BEGIN
    SELECT * INTO known FROM experiment_records WHERE name = wanted;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'there is no experiment %', coalesce('"' || wanted || '"', 'NULL')
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Add it to ease.toml as [experiments.NAME], and run `ease rules`.';
    END IF;
    RETURN arm_of(known, user_text(comparable_user(user_id)));
END
$body$;

COMMENT ON FUNCTION arm IS 'The arm of an experiment that a user is in. It never changes, and is NULL for a NULL user.';
