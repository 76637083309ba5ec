-- This gives what each of a page's placements shows somebody now.
CREATE OR REPLACE FUNCTION recommend_page(
    placements text[],
    user_id {{user_id}},
    visitor text DEFAULT NULL,
    items {{item_id}}[] DEFAULT '{}',
    among {{item_id}}[] DEFAULT NULL,
    segment text DEFAULT NULL,
    exclude {{item_id}}[] DEFAULT '{}'
) RETURNS TABLE (
    placement text,
    rank integer,
    item_id {{item_id}},
    score real,
    source text,
    because_item_id {{item_id}},
    version integer,
    arm text
)
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
BEGIN
    RETURN QUERY
        SELECT spot, e.* FROM unnest(placements) AS spot, recommend_at(spot, user_id, items, among, segment, exclude) AS e;
END
$body$;

COMMENT ON FUNCTION recommend_page IS 'What each placement of a page shows a user or a visitor now.';
