-- Both take a user in their comparable form.

CREATE OR REPLACE FUNCTION user_digest(who {{user_id}}) RETURNS text STABLE PARALLEL SAFE
RETURN encode(sha256(convert_to(user_text(who), 'UTF8')), 'hex');

-- It is plain SQL with no settings of its own, so the planner inlines it. No digest is worked out while no erased user has a ban.
CREATE OR REPLACE FUNCTION bans_of(who {{user_id}}) RETURNS TABLE (number integer)
LANGUAGE sql STABLE PARALLEL SAFE BEGIN ATOMIC
    SELECT b.number FROM banned_pairs AS b WHERE comparable_user(b.user_id) = who
    UNION ALL
    SELECT e.number FROM erased_bans AS e WHERE EXISTS (SELECT FROM erased_bans) AND e.id_digest = user_digest(who);
END;

COMMENT ON FUNCTION user_digest IS 'Internal: what is kept of an erased user''s id.';
COMMENT ON FUNCTION bans_of IS 'Internal: the items that a user must not get, even if they were erased.';
