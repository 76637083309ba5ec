-- A placement's own rules for one entry.

-- This gives the rule that keeps an item from joining those that are chosen, or NULL if none does.
CREATE OR REPLACE FUNCTION placement_obstacle(request page_view, item {{item_id}}, chosen {{item_id}}[]) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN (
        SELECT CASE
            WHEN (request.spot).eligible IS NOT NULL AND NOT EXISTS (
                SELECT FROM placement_items AS e
                WHERE e.placement = (request.spot).name AND e.number = i.number AND e.segment IN ('', request.segment)
            ) THEN 'eligible_items'
            WHEN (request.spot).has_pairs AND (i.number = ANY (request.apart) OR EXISTS (
                SELECT FROM apart_pairs AS a WHERE a.placement = (request.spot).name AND a.number = i.number
                   AND a.other = ANY (ARRAY(SELECT o.number FROM numbered_items AS o WHERE o.item_id = ANY (chosen)))
            )) THEN 'never_together'
        END
        FROM (SELECT (SELECT number FROM numbered_items WHERE item_id = item) OFFSET 0) AS i
    );
END
$body$;

-- The chosen entries, and after them the first candidates that may join them, up to that length.
CREATE OR REPLACE FUNCTION admitted_items(request page_view, chosen candidate_item[], candidates candidate_item[], up_to integer)
RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    scoring version_scoring := request.scoring;
    has_rules boolean := (request.spot).eligible IS NOT NULL OR (request.spot).has_pairs;
    ids {{item_id}}[] := '{}';
    held integer[] := request.held;
    entry candidate_item;
    name integer;
BEGIN
    FOREACH entry IN ARRAY chosen LOOP
        ids := ids || entry.item_id;
        held := held || entry.groups;
    END LOOP;
    <<choosing>>
    FOREACH entry IN ARRAY coalesce(candidates, '{}') LOOP
        EXIT WHEN cardinality(ids) >= up_to;
        CONTINUE WHEN entry.item_id = ANY (ids);
        -- Families have numbers below 0, and new items are group 0.
        FOREACH name IN ARRAY entry.groups LOOP
            CONTINUE choosing WHEN cardinality(array_positions(held, name))
                >= CASE WHEN name < 0 THEN scoring.family_cap WHEN name > 0 THEN scoring.category_cap ELSE scoring.new_item_cap END;
        END LOOP;
        CONTINUE WHEN has_rules AND placement_obstacle(request, entry.item_id, ids) IS NOT NULL;
        chosen := chosen || entry;
        ids := ids || entry.item_id;
        held := held || entry.groups;
    END LOOP;
    RETURN chosen;
END
$body$;

COMMENT ON FUNCTION placement_obstacle IS 'Internal: the rule of a placement that keeps an item out.';
COMMENT ON FUNCTION admitted_items IS 'Internal: lengthens a list under the caps and a placement''s rules.';
