-- These functions take a user in their comparable form.

CREATE OR REPLACE FUNCTION user_digest(who {{user_id}}) RETURNS text STABLE PARALLEL SAFE
RETURN encode(sha256(convert_to(user_text(who), 'UTF8')), 'hex');

COMMENT ON FUNCTION user_digest IS 'Internal: what is kept of an erased user''s id.';

CREATE OR REPLACE FUNCTION erased_bans_of(who {{user_id}}) RETURNS integer[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(SELECT e.number FROM erased_bans AS e WHERE e.id_digest = user_digest(who));
END
$body$;

COMMENT ON FUNCTION erased_bans_of IS 'Internal: the items that an erased user must not get.';

-- This has one row, with the numbers of the items that a user must not get. The planner inlines it.
--
--   may_be_erased  it can be false for a user who has a list, since an erasure deletes that
CREATE OR REPLACE FUNCTION banned_for(who {{user_id}}, may_be_erased boolean) RETURNS TABLE (numbers integer[])
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT ARRAY(SELECT b.number FROM banned_pairs AS b WHERE comparable_user(b.user_id) = who)
        || CASE WHEN may_be_erased THEN erased_bans_of(who) END
$body$;

COMMENT ON FUNCTION banned_for IS 'Internal: the items that a user must not get, even if they were erased.';
