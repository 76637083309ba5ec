-- This gives the name of a user's arm.
--
--   experiment  the NAME of [experiments.NAME]
--   user_id     the user; NULL is in no arm, and nor is any user if the experiment splits visitors
CREATE OR REPLACE FUNCTION arm(experiment text, user_id {{user_id}}) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
BEGIN
    RETURN arm_for(named_experiment(experiment), user_id, NULL::text);
END
$body$;

COMMENT ON FUNCTION arm IS 'A user''s arm, which never changes. It is NULL if the experiment splits visitors.';

-- This gives the name of a visitor's arm.
--
--   experiment  the NAME of [experiments.NAME]
--   visitor     the browser or the device; a blank is in no arm, and nor is any visitor if the experiment splits users
CREATE OR REPLACE FUNCTION visitor_arm(experiment text, visitor text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
BEGIN
    RETURN arm_for(named_experiment(experiment), NULL::{{user_id}}, given_visitor(visitor));
END
$body$;

COMMENT ON FUNCTION visitor_arm IS 'A visitor''s arm, which never changes. It is NULL if the experiment splits users.';
