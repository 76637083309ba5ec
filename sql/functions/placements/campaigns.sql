-- This gives a placement's campaigns that run now and have one of its first `k` slots. The planner inlines it.
CREATE OR REPLACE FUNCTION campaigns_now(spot text, k integer) RETURNS SETOF campaign_items
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT * FROM campaign_items AS c
    WHERE c.placement = spot
      AND c.ends_at > statement_timestamp()
      AND c.starts_at <= statement_timestamp()
      AND c.slot <= k
$body$;

COMMENT ON FUNCTION campaigns_now IS 'Internal: the campaigns that want a slot of a placement now.';

-- This gives the campaigns that are shown now, and the slot of each, in the order of the slots.
--
-- A slot goes to the one that started last, and then to the one that ends first. If a rule keeps that out, the next has
-- it. A campaign never rests, is shown also to somebody who has had it, and goes before the caps.
CREATE OR REPLACE FUNCTION running_campaigns(request list_request, OUT slots integer[], OUT entries list_entry[])
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    banned integer[] := (request.asker).banned;
    wanted integer := (request.scoring).version;
    spot text := (request.placement).name;
    campaign record;
    listed integer[];
BEGIN
    slots := '{}';
    entries := '{}';
    FOR campaign IN
        SELECT c.slot, c.number, i.item_id,
               (SELECT t.groups FROM item_terms AS t WHERE t.version = wanted AND t.number = c.number)
        FROM campaigns_now(spot, request.k) AS c, shown_item(c.number, banned) AS i
        ORDER BY c.slot, c.starts_at DESC, c.ends_at, i.item_id
    LOOP
        CONTINUE WHEN campaign.slot = ANY (slots)
            OR campaign.number = ANY (listed)
            OR comparable_item(campaign.item_id) = ANY (request.excluded_ids)
            OR comparable_item(campaign.item_id) <> ALL (request.among);
        IF has_own_rules(request) THEN
            CONTINUE WHEN placement_obstacle_of(request, campaign.number, listed) IS NOT NULL;
        END IF;
        slots := slots || campaign.slot;
        listed := listed || campaign.number;
        entries := entries || ROW(
            campaign.number, campaign.item_id, NULL, 'campaign', NULL, coalesce(campaign.groups, '{}')
        )::list_entry;
    END LOOP;
END
$body$;

COMMENT ON FUNCTION running_campaigns IS 'Internal: the campaigns that a placement shows now, with their slots.';
