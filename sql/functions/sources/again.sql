-- This source gives the asker's own items, by the chance that they want each one again.
-- What they have had since the night, or as a visitor, has no such chance. It comes last, with the newest first.
CREATE OR REPLACE FUNCTION again_entries(request list_request, depth bigint) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    list personal_lists := (request.asker).list;
    history shared_histories := (request.asker).history;
    wanted integer := (request.scoring).version;
    by_chance list_entry[];
BEGIN
    by_chance := ARRAY(
        SELECT ROW(own.number, allowed.item_id, own.chance, 'personal', NULL, coalesce(t.groups, '{}'))::list_entry
        FROM history_entries(history, list) AS own
        CROSS JOIN allowed_item(own.number, request.blocked_numbers, request.blocked_ids, request.among) AS allowed
        LEFT JOIN LATERAL (
            SELECT groups, standing FROM item_terms WHERE version = wanted AND number = own.number OFFSET 0
        ) AS t ON true
        WHERE own.chance > 0 AND (own.number = ANY ((request.asker).taken)) IS NOT TRUE
        ORDER BY own.chance::real DESC, t.standing
        LIMIT depth
    );
    IF (request.asker).taken IS NULL THEN
        RETURN by_chance;
    END IF;
    RETURN by_chance || entries_in_order(
        request, (request.asker).taken, source => 'personal'::text, depth => depth - cardinality(by_chance)
    );
END
$body$;

COMMENT ON FUNCTION again_entries IS 'Internal: a user''s own items, likeliest first.';
