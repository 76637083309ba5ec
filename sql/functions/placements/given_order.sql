-- This weighs the candidates' order against that of `among`, by reciprocal rank fusion (Cormack and others, 2009).
--
--   weight  0 keeps the candidates' order, and 1 takes that of `among`
CREATE OR REPLACE FUNCTION fused_order(candidates list_entry[], among {{item_id}}[], weight float8) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_nestloop = off AS $body$
BEGIN
    RETURN ARRAY(
        SELECT ROW(c.number, c.item_id, c.score, c.source, c.because_item_id, c.groups)::list_entry
        FROM unnest(candidates) WITH ORDINALITY AS c
        JOIN (
            SELECT id, min(place) AS place FROM unnest(among) WITH ORDINALITY AS given (id, place) GROUP BY id
        ) AS g ON g.id = comparable_item(c.item_id)
        ORDER BY weight / (10 + g.place) + (1 - weight) / (10 + c.ordinality) DESC, g.place
    );
END
$body$;

COMMENT ON FUNCTION fused_order IS 'Internal: candidates, in a blend of their own order and the given one.';

-- This takes the place of fill_list where the order of `among` counts.
-- Any item may then come first, so all are candidates.
CREATE OR REPLACE FUNCTION fill_in_given_order(request list_request, leading_entries list_entry[]) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    candidates list_entry[] := boosted_candidates(request, cardinality(request.among)::bigint);
BEGIN
    IF (request.kind).last_resort IS NOT NULL THEN
        request.scoring.new_item_cap := NULL;
        candidates := with_last_resort(request, with_segment(request, candidates));
    END IF;
    candidates := fused_order(candidates, request.among, (request.placement).given_order);
    RETURN (admit(request, leading_entries, candidates, request.k)).chosen;
END
$body$;

COMMENT ON FUNCTION fill_in_given_order IS 'Internal: fills a list whose order is partly the caller''s.';
