-- name: write_shared_users
-- Make shared_users hold exactly these digests. The rows that stay are not written again.
WITH gone AS (DELETE FROM shared_users WHERE id_digest <> ALL (CAST(:digests AS text[])))
INSERT INTO shared_users SELECT unnest(CAST(:digests AS text[])) ON CONFLICT DO NOTHING;

-- name: write_shared_visitors
-- The same for the keys in shared_visitors.
WITH gone AS (DELETE FROM shared_visitors WHERE visitor NOT IN (SELECT unnest(CAST(:visitors AS bigint[]))))
INSERT INTO shared_visitors SELECT unnest(CAST(:visitors AS bigint[])) ON CONFLICT DO NOTHING;

-- name: comparable_item_body
-- Give the body of comparable_item. It is RETURN and an expression of `id`.
SELECT pg_get_function_sqlbody(CAST(CAST('comparable_item' AS regproc) AS oid));
