-- This gives the campaigns that run now, and the slot of each, in the order of the slots.
--
-- A slot goes to the one that started last, and then to the one that ends first. If a rule keeps that out, the next has
-- it. A campaign never rests, is shown also to somebody who has had it, and goes before the caps.
CREATE OR REPLACE FUNCTION running_campaigns(request list_request, OUT slots integer[], OUT entries list_entry[])
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    banned integer[] := (request.asker).banned;
    wanted integer := (request.scoring).version;
    spot text := (request.placement).name;
    offered_slots integer[];
    offered list_entry[];
    entry list_entry;
    listed integer[];
BEGIN
    SELECT array_agg(slot), array_agg(ROW(number, item_id, NULL, 'campaign', NULL, coalesce(groups, '{}'))::list_entry)
    INTO offered_slots, offered
    FROM (
        SELECT c.slot, c.number, i.item_id, (SELECT t.groups FROM item_terms AS t WHERE t.version = wanted AND t.number = c.number)
        FROM campaign_items AS c, shown_item(c.number, banned) AS i
        WHERE c.placement = spot
          AND c.ends_at > statement_timestamp()
          AND c.starts_at <= statement_timestamp()
          AND c.slot <= request.k
        ORDER BY c.slot, c.starts_at DESC, c.ends_at, i.item_id
    ) AS in_order;

    slots := '{}';
    entries := '{}';
    FOR place IN 1 .. coalesce(cardinality(offered), 0) LOOP
        CONTINUE WHEN offered_slots[place] = ANY (slots);
        entry := offered[place];
        CONTINUE WHEN entry.number = ANY (listed)
            OR comparable_item(entry.item_id) = ANY (request.excluded)
            OR comparable_item(entry.item_id) <> ALL (request.among);
        IF has_own_rules(request.placement) THEN
            CONTINUE WHEN placement_obstacle_of(request, entry.number, listed) IS NOT NULL;
        END IF;
        slots := slots || offered_slots[place];
        entries := entries || entry;
        listed := listed || entry.number;
    END LOOP;
END
$body$;

COMMENT ON FUNCTION running_campaigns IS 'Internal: the campaigns that a placement shows now, with their slots.';
