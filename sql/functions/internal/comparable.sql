-- Ids are compared through these three. The planner inlines them, so they cost nothing while they return what they get.
-- A run replaces them if the source takes several spellings for one id, as citext does, so they are created only once.
DO $body$
BEGIN
    IF NOT EXISTS (
        SELECT FROM pg_proc
        WHERE proname = 'comparable_user'
          AND pronamespace = (SELECT relnamespace FROM pg_class WHERE oid = CAST('installation' AS regclass))
    ) THEN
        CREATE FUNCTION comparable_user(id {{user_id}}) RETURNS {{user_id}} IMMUTABLE PARALLEL SAFE RETURN id;
        CREATE FUNCTION comparable_item(id {{item_id}}) RETURNS {{item_id}} IMMUTABLE PARALLEL SAFE RETURN id;
        CREATE FUNCTION comparable_items(ids {{item_id}}[]) RETURNS {{item_id}}[] IMMUTABLE PARALLEL SAFE RETURN ids;
    END IF;
END
$body$;

COMMENT ON FUNCTION comparable_user IS 'Internal: the same value for every spelling of a user''s id.';
COMMENT ON FUNCTION comparable_item IS 'Internal: the same value for every spelling of an item''s id.';
COMMENT ON FUNCTION comparable_items IS 'Internal: comparable_item, for an array.';
