-- These functions say which arm somebody is in, and which version a variant's arm gets.

CREATE OR REPLACE FUNCTION named_experiment(experiment text) RETURNS experiment_records
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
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
    RETURN known;
END
$body$;

-- This says whether an experiment is in force now. The planner inlines it.
CREATE OR REPLACE FUNCTION is_running(experiment experiment_records) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT experiment.starts_at <= statement_timestamp() AND experiment.ends_at > statement_timestamp()
$body$;

-- This gives one text for a user in their comparable form, since 1.50 and 1.5 are one id.
CREATE OR REPLACE FUNCTION user_text(id {{user_id}}) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN CASE WHEN pg_typeof(id) = 'numeric'::regtype THEN trim_scale(id::text::numeric)::text ELSE id::text END;
END
$body$;

-- The experiment's name is part of the hash, so a user's arms in two experiments have nothing to do with each other.
CREATE OR REPLACE FUNCTION arm_of(experiment experiment_records, who text) RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $body$
DECLARE
    digest text := encode(sha256(convert_to(experiment.name || ':' || who, 'UTF8')), 'hex');
    -- The first 48 bits make a number between 0 and 1.
    lot float8 := ('x' || left(digest, 12))::bit(48)::bigint / 2::float8 ^ 48;
BEGIN
    RETURN experiment.arms[width_bucket(lot, experiment.bounds)];
END
$body$;

-- This gives somebody's arm, or NULL if they lack the id by which the experiment splits people.
CREATE OR REPLACE FUNCTION arm_for(experiment experiment_records, user_id {{user_id}}, visitor text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    IF experiment.unit = 'visitor' THEN
        RETURN arm_of(experiment, nullif(visitor COLLATE "C", ''));
    END IF;
    RETURN arm_of(experiment, user_text(comparable_user(user_id)));
END
$body$;

-- This gives a variant's newest lists that are no newer than the live ones.
-- So a rollback takes every variant back with it.
CREATE OR REPLACE FUNCTION variant_version(wanted text) RETURNS integer
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $body$
BEGIN
    RETURN (
        SELECT v.version
        FROM version_records AS v
        WHERE v.variant = wanted
          AND v.is_kept
          AND v.status = 'published'
          AND v.follows <= (SELECT version FROM live_version)
          AND (
              -- A refresh has a new number, and may have an old model.
              SELECT NOT followed.was_rolled_back AND followed.trained_as <= live.trained_as
              FROM version_records AS followed, version_records AS live
              WHERE followed.version = v.follows AND live.version = (SELECT version FROM live_version)
          )
        ORDER BY v.version DESC
        LIMIT 1
    );
END
$body$;

COMMENT ON FUNCTION named_experiment IS 'Internal: an experiment''s record. It refuses an unknown name.';
COMMENT ON FUNCTION is_running IS 'Internal: whether an experiment is in force now.';
COMMENT ON FUNCTION user_text IS 'Internal: the text of a user that is hashed.';
COMMENT ON FUNCTION arm_of IS 'Internal: the arm for a user''s or a visitor''s text.';
COMMENT ON FUNCTION arm_for IS 'Internal: the arm of a user and their visitor, by the experiment''s unit.';
COMMENT ON FUNCTION variant_version IS 'Internal: the version that a variant''s readers get, if it has one.';

CREATE OR REPLACE FUNCTION is_variant_shown(wanted text) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT EXISTS (SELECT FROM placement_records AS p WHERE p.variant = wanted)
        OR EXISTS (
            SELECT FROM experiment_records AS e
            WHERE wanted = ANY (e.arms) AND wanted <> ALL (e.placement_arms) AND is_running(e)
        )
$body$;

COMMENT ON FUNCTION is_variant_shown IS 'Internal: whether a placement or a running experiment shows a variant.';
