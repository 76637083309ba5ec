-- These functions name a placement's rules by attribute, for why_not and score_parts.

-- This gives a rule as the settings have it.
--
--   rule  as admit names it
CREATE OR REPLACE FUNCTION rule_as_written(rules request_rules, rule text) RETURNS text
LANGUAGE sql STABLE AS $body$
    SELECT CASE rule
        WHEN 'where' THEN r.where_text
        WHEN 'boost' THEN r.boost_text
        ELSE (SELECT key || ' = ' || value FROM jsonb_each_text(r.max_per) WHERE 'max_per.' || key = rule)
    END
    FROM attribute_rules AS r
    WHERE r.placement = rules.placement
$body$;

COMMENT ON FUNCTION rule_as_written IS 'Internal: the text of a placement''s where, boost or max_per.';

-- This gives the first of the page's items for which an item fails the condition. It gives NULL if the item fails
-- whatever the page is.
--
--   wanted  the item's comparable id
CREATE OR REPLACE FUNCTION unsuited_page_item(request list_request, wanted {{item_id}}) RETURNS {{item_id}}
LANGUAGE plpgsql STABLE AS $body$
DECLARE
    item integer := (SELECT i.number FROM offer_of(wanted) AS i);
    id {{item_id}};
BEGIN
    IF factor_of(on_page(request.rules, NULL::{{item_id}}[]), item) IS NULL THEN
        RETURN NULL;
    END IF;
    FOREACH id IN ARRAY coalesce(request.items, '{}') LOOP
        IF factor_of(on_page(request.rules, ARRAY[id]), item) IS NULL THEN
            RETURN (SELECT i.item_id FROM offer_of(id) AS i);
        END IF;
    END LOOP;
    RETURN NULL;
END
$body$;

COMMENT ON FUNCTION unsuited_page_item IS 'Internal: the page''s item beside which an item fails a placement''s where.';

-- This gives the part that a boost adds to the other parts of a score. It is unknown if one of those is.
CREATE OR REPLACE FUNCTION boost_part(rules request_rules, factor float8, parts jsonb) RETURNS jsonb
LANGUAGE sql STABLE AS $body$
    SELECT jsonb_build_object(
        'source', 'placement_boost',
        'item_id', NULL,
        'part', CASE WHEN every(p.part IS NOT NULL) THEN (factor - 1) * sum(p.part) END,
        'factor', factor,
        'rule_text', rule_as_written(rules, 'boost'::text)
    )
    FROM jsonb_to_recordset(parts) AS p (part float8)
$body$;

COMMENT ON FUNCTION boost_part IS 'Internal: what a placement''s boost adds to a score.';
