-- This source gives the items that arrived last, with the newest first and with no score.
--
-- It needs nothing of a version, so it also gives an item that has come on offer since the night. It passes over those
-- that the version has left out, such as postage. Its entries are in no group of new items, since all might be new.
CREATE OR REPLACE FUNCTION newest_entries(request list_request, depth bigint) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    scoring version_scoring := request.scoring;
BEGIN
    -- Without the histories, or without a version, any item may be one that the user has had.
    IF scoring.has_histories IS NOT TRUE THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(
        SELECT ROW(newest.number, newest.item_id, NULL, 'new', NULL, coalesce(t.groups, '{}'))::list_entry
        FROM (
            -- Only one of the two parts runs. Each reads no more dates than it needs.
            (
                SELECT a.number, allowed.item_id
                FROM (SELECT number FROM arrival_dates ORDER BY arrived_at DESC, item_id OFFSET 0) AS a,
                     allowed_item(a.number, request.blocked_numbers, request.blocked_ids, request.among) AS allowed
                WHERE request.among IS NULL
            )
            UNION ALL
            (
                SELECT allowed.number, allowed.item_id
                FROM allowed_among(request.blocked_numbers, request.blocked_ids, request.among) AS allowed,
                     LATERAL (SELECT * FROM arrival_dates WHERE number = allowed.number OFFSET 0) AS a
                WHERE request.among IS NOT NULL
                ORDER BY a.arrived_at DESC, a.item_id
            )
        ) AS newest
        LEFT JOIN LATERAL (
            SELECT * FROM item_terms WHERE version = scoring.version AND number = newest.number OFFSET 0
        ) AS t ON true
        WHERE (t.standing > scoring.ranked) IS NOT TRUE
        LIMIT depth
    );
END
$body$;

COMMENT ON FUNCTION newest_entries IS 'Internal: the items that arrived last.';
