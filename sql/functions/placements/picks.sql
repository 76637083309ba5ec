-- A pick is an item that a merchandiser has chosen for another item's page.
--
-- Like a campaign, it never rests, is shown also to somebody who has had it, and goes before the version's caps.
-- It also goes before the rules by attribute, since it is the merchandiser's own exception to them.

-- This gives each item that is picked for one of the request's items, with the first such item. The planner inlines it.
CREATE OR REPLACE FUNCTION picks_for(request list_request)
RETURNS TABLE (number integer, page_number integer, place integer)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT DISTINCT ON (p.number) p.number, p.page_number, p.place
    FROM picked_items AS p
    WHERE p.placement = (request.placement).name
      AND p.page_number = ANY (ARRAY(
          SELECT i.number FROM numbered_items AS i WHERE comparable_item(i.item_id) = ANY (request.items)
      ))
    ORDER BY p.number, p.place
$body$;

COMMENT ON FUNCTION picks_for IS 'Internal: the items that a placement''s picks select for a page.';

-- This gives the request as it holds for picks.
CREATE OR REPLACE FUNCTION for_picks(request list_request) RETURNS list_request
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    request.scoring := without_caps(request.scoring);
    request.scoring.reminder_cap := NULL;
    request.rules := NULL;
    -- A list that may repeat what the user has had does not exclude the request's items by itself.
    request.excluded_ids := request.excluded_ids || request.items;
    RETURN request;
END
$body$;

COMMENT ON FUNCTION for_picks IS 'Internal: a request, without the caps and the rules that picks go before.';

-- This adds the page's picks after the campaigns, as far as there is room and the placement's own rules allow them.
CREATE OR REPLACE FUNCTION with_picks(request list_request, campaigns list_entry[]) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    banned integer[] := (request.asker).banned;
    picks list_entry[];
BEGIN
    request := for_picks(request);
    picks := ARRAY(
        SELECT ROW(
            p.number, allowed.item_id, NULL, 'pick',
            (SELECT reason.item_id FROM shown_item(p.page_number, banned) AS reason),
            coalesce((
                SELECT t.groups FROM item_terms AS t WHERE t.version = (request.scoring).version AND t.number = p.number
            ), '{}')
        )::list_entry
        FROM picks_for(request) AS p, allowed_item(p.number, banned, request.excluded_ids, request.among) AS allowed
        ORDER BY p.place
    );
    IF cardinality(picks) = 0 THEN
        RETURN campaigns;
    END IF;
    RETURN (admit(request, campaigns, picks, request.k)).chosen;
END
$body$;

COMMENT ON FUNCTION with_picks IS 'Internal: a list''s campaigns, and then its picks.';

-- This takes the item's comparable id.
CREATE OR REPLACE FUNCTION is_picked(request list_request, wanted {{item_id}}) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN (request.placement).has_picks IS TRUE
       AND EXISTS (SELECT FROM picks_for(request) AS p JOIN offer_of(wanted) AS i ON i.number = p.number);
END
$body$;

COMMENT ON FUNCTION is_picked IS 'Internal: whether an item is picked for one of a request''s items.';

-- This names what keeps a pick out of a list that lacks it. Its arguments are those of obstacle_of.
CREATE OR REPLACE FUNCTION pick_obstacle_of(request list_request, wanted {{item_id}}, entries list_entry[]) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    item record;
    entry list_entry;
BEGIN
    request := for_picks(request);
    SELECT * INTO item FROM offer_of(wanted);
    entry.number := item.number;
    entry.item_id := item.item_id;
    entries := ARRAY(SELECT e FROM unnest(entries) AS e WHERE e.source IN ('campaign', 'pick'));
    RETURN CASE
        WHEN NOT item.is_offered THEN 'stock'
        WHEN item.number = ANY ((request.asker).banned) THEN 'ban'
        WHEN wanted = ANY (request.excluded_ids) THEN 'page'
        WHEN wanted <> ALL (request.among) THEN 'among'
        ELSE coalesce((admit(request, entries, ARRAY[entry], cardinality(entries) + 1)).obstacle, 'picks_full')
    END;
END
$body$;

COMMENT ON FUNCTION pick_obstacle_of IS 'Internal: the rule that keeps a pick out of a list.';
