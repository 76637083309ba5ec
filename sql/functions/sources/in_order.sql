-- This gives the first of some items that a request may list, in their order and with no score.
--
--   source  what the entries are labelled as
CREATE OR REPLACE FUNCTION entries_in_order(request list_request, numbers integer[], source text, depth bigint)
RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(
        SELECT ROW(own.number, allowed.item_id, NULL, source, NULL, coalesce((
            SELECT t.groups FROM item_terms AS t
            WHERE caps_groups(request.scoring) AND t.version = (request.scoring).version AND t.number = own.number
        ), '{}'))::list_entry
        FROM unnest(numbers) WITH ORDINALITY AS own (number, place),
             allowed_item(own.number, request.blocked_numbers, request.blocked_ids, request.among) AS allowed
        ORDER BY own.place
        LIMIT depth
    );
END
$body$;

COMMENT ON FUNCTION entries_in_order IS 'Internal: those of some items that a request may list, in their order.';

-- This source gives what the asker has viewed or saved lately and not had, newest first.
CREATE OR REPLACE FUNCTION viewed_entries(request list_request, depth bigint) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN entries_in_order(request, ((request.asker).interests).viewed, source => 'reminder'::text, depth => depth);
END
$body$;

COMMENT ON FUNCTION viewed_entries IS 'Internal: what the asker has viewed or saved, newest first.';
