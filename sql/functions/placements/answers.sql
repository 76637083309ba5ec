-- These functions look items up in the answers of a placement's eligible_items and never_together.

-- A row whose segment is blank holds for everybody.
CREATE OR REPLACE FUNCTION is_eligible_at(placement text, segment text, number integer) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN EXISTS (
        SELECT FROM placement_items AS e
        WHERE e.placement = is_eligible_at.placement
          AND e.number = is_eligible_at.number
          AND e.segment IN ('', is_eligible_at.segment)
    );
END
$body$;

COMMENT ON FUNCTION is_eligible_at IS 'Internal: whether a placement''s eligible_items selects an item.';

-- This gives the comparable ids of the items that are eligible at a placement, in order.
CREATE OR REPLACE FUNCTION eligible_at(placement text, segment text) RETURNS {{item_id}}[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(
        SELECT (SELECT comparable_item(i.item_id) FROM numbered_items AS i WHERE i.number = e.number)
        FROM placement_items AS e
        WHERE e.placement = eligible_at.placement AND e.segment IN ('', eligible_at.segment)
        ORDER BY 1
    );
END
$body$;

COMMENT ON FUNCTION eligible_at IS 'Internal: the items that a placement''s eligible_items selects.';

CREATE OR REPLACE FUNCTION is_apart_from(placement text, number integer, others integer[]) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN EXISTS (
        SELECT FROM apart_pairs AS a
        WHERE a.placement = is_apart_from.placement AND a.number = is_apart_from.number AND a.other = ANY (others)
    );
END
$body$;

COMMENT ON FUNCTION is_apart_from IS 'Internal: whether never_together pairs an item with any of some others.';

-- This takes the comparable ids of a page's items, and gives the numbers of those that must not stand with them.
CREATE OR REPLACE FUNCTION apart_from_page(placement text, items {{item_id}}[]) RETURNS integer[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(
        SELECT a.other FROM apart_pairs AS a
        WHERE a.placement = apart_from_page.placement
          AND a.number = ANY (ARRAY(
              SELECT i.number FROM numbered_items AS i WHERE comparable_item(i.item_id) = ANY (items)
          ))
    );
END
$body$;

COMMENT ON FUNCTION apart_from_page IS 'Internal: the items that never_together keeps from a page''s own.';
