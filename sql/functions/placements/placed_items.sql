-- The steps of recommend_at after the first, which give the list in its final order.
CREATE OR REPLACE FUNCTION placed_items(request page_view) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    spot placement_records := request.spot;
    list personal_lists;
    history shared_histories;
    campaigns record;
    slots integer[] := '{}';
    entries candidate_item[] := '{}';
    chosen candidate_item[];
    head candidate_item[];
    tried candidate_item[];
BEGIN
    IF request.arm = 'external' THEN
        RETURN '{}';
    END IF;
    IF spot.has_campaigns THEN
        campaigns := campaign_entries(request);
        slots := campaigns.slots;
        entries := campaigns.entries;
    END IF;
    SELECT * INTO list FROM personal_lists AS l WHERE l.version = (request.scoring).version AND comparable_user(l.user_id) = request.user_id;
    IF spot.list <> 'personal' OR spot.explore > 0 OR request.segment IS NOT NULL THEN
        SELECT * INTO history FROM shared_histories AS h WHERE h.history = list.history;
    END IF;
    chosen := listed_items(request, entries, history, list);

    IF spot.explore > 0 THEN
        head := chosen[:greatest(spot.k - spot.explore, cardinality(entries))];
        tried := admitted_items(request, head, explore_candidates(request, history), least(cardinality(head) + spot.explore, spot.k));
        -- Where too few can be tried, the list's own entries keep those slots.
        chosen := head || (admitted_items(request, tried, chosen, spot.k))[cardinality(tried) + 1:] || tried[cardinality(head) + 1:];
    END IF;

    chosen := chosen[cardinality(entries) + 1:];
    FOR place IN 1 .. cardinality(slots) LOOP
        chosen := chosen[:slots[place] - 1] || entries[place] || chosen[slots[place]:];
    END LOOP;
    RETURN chosen;
END
$body$;

COMMENT ON FUNCTION placed_items IS 'Internal: a placement''s list, with its campaigns and the items that it tries out.';
