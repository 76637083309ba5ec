-- Step 2 of recommend_at: the campaigns that run now, by slot.
--
-- A slot goes to the one that started last, and then to the one that ends first. If a rule keeps that out, the next has it.
CREATE OR REPLACE FUNCTION campaign_entries(request page_view, OUT slots integer[], OUT entries candidate_item[])
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    spot placement_records := request.spot;
    ids {{item_id}}[] := '{}';
    campaign record;
BEGIN
    slots := '{}';
    entries := '{}';
    FOR campaign IN
        SELECT c.slot, i.item_id, (SELECT t.groups FROM item_terms AS t WHERE t.version = (request.scoring).version AND t.number = c.number)
        FROM campaign_items AS c, shown_item(c.number, request.banned) AS i
        WHERE c.placement = spot.name AND c.ends_at > statement_timestamp() AND c.starts_at <= statement_timestamp() AND c.slot <= spot.k
        ORDER BY c.slot, c.starts_at DESC, c.ends_at, i.item_id
    LOOP
        CONTINUE WHEN campaign.slot = ANY (slots) OR campaign.item_id = ANY (ids)
            OR comparable_item(campaign.item_id) = ANY (request.left_out) OR comparable_item(campaign.item_id) <> ALL (request.among)
            OR ((spot.eligible IS NOT NULL OR spot.has_pairs) AND placement_obstacle(request, campaign.item_id, ids) IS NOT NULL);
        slots := slots || campaign.slot;
        ids := ids || campaign.item_id;
        entries := entries || ROW(campaign.item_id, NULL, 'campaign', NULL, coalesce(campaign.groups, '{}'))::candidate_item;
    END LOOP;
END
$body$;

COMMENT ON FUNCTION campaign_entries IS 'Internal: the campaigns that a placement shows now, with their slots.';
