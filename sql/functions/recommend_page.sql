-- This gives what each placement of a page shows somebody now. No item or family stands in two of them.
--
--   placements  the NAMEs of [placements.NAME]; an earlier one has the first choice
--   user_id     the user, or NULL for somebody who has not logged in
--   visitor     the browser or the device, or NULL if it is not known
--
-- The other arguments go to each placement, as recommend_at takes them.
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
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 30
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET jit = off
SET enable_seqscan = off
AS $body$
DECLARE
    names text[] COLLATE "default" := given_placements(placements);
    browser text := given_visitor(visitor);
    -- One statement finds all of them. An unknown name gives NULL, which placement_request refuses.
    spots page_spot[] := ARRAY(
        SELECT (SELECT s FROM spot_of(name, user_id, browser) AS s) FROM unnest(names) AS name
    );
    place integer := 0;
    page page_so_far;
    request list_request;
    entries list_entry[];
    entry list_entry;
BEGIN
    FOREACH placement IN ARRAY names LOOP
        place := place + 1;
        page.spot := spots[place];
        request := placement_request(placement, user_id, browser, items, among, segment, exclude, page);
        entries := placed_entries(request);
        version := (request.scoring).version;
        arm := request.arm;
        rank := 0;
        FOREACH entry IN ARRAY entries LOOP
            rank := rank + 1;
            item_id := entry.item_id;
            score := entry.score;
            source := entry.source;
            because_item_id := entry.because_item_id;
            RETURN NEXT;
        END LOOP;
        IF place < cardinality(names) THEN
            page := with_spot(page, request, entries);
        END IF;
    END LOOP;
END
$body$;

COMMENT ON FUNCTION recommend_page IS 'What each placement of a page shows a user or a visitor now. No item or family stands in two of them.';
