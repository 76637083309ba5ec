-- This source gives the asker's own items, by the chance that they want each one again.
CREATE OR REPLACE FUNCTION again_entries(request list_request, depth bigint) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    list personal_lists := (request.asker).list;
    history shared_histories := (request.asker).history;
    wanted integer := (request.scoring).version;
BEGIN
    RETURN ARRAY(
        SELECT ROW(number, item_id, chance, 'personal', NULL, coalesce((terms).groups, '{}'))::list_entry
        FROM (
            SELECT own.number, own.chance::real,
                   (SELECT a.item_id FROM allowed_item(own.number, request.blocked, request.left_out, request.among) AS a),
                   (SELECT t FROM item_terms AS t WHERE t.version = wanted AND t.number = own.number) AS terms
            FROM history_entries(history, list) AS own
            WHERE own.chance > 0
            OFFSET 0
        ) AS entries
        WHERE item_id IS NOT NULL
        ORDER BY chance DESC, (terms).standing
        LIMIT depth
    );
END
$body$;

COMMENT ON FUNCTION again_entries IS 'Internal: a user''s own items, likeliest first.';
