-- This gives what some items add to others in the list basket, and what holds those back. The planner inlines it.
--
--   numbers, reasons  as page_items gives them
--   part              what the row adds to the item's score
--   share             its score among what is bought with the cart's item, or with one that stands in for that
--   doubt             how far it is held back, because it could stand in for the cart's item
--   named             the place of the cart's item, if that may be a reason
CREATE OR REPLACE FUNCTION cart_terms(scoring version_scoring, numbers integer[], reasons {{item_id}}[])
RETURNS TABLE (number integer, part float8, share real, doubt real, named bigint)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    WITH lists AS (
        SELECT l.*, CASE WHEN given.reason IS NOT NULL THEN given.place END AS named
        FROM unnest(numbers, reasons) WITH ORDINALITY AS given (number, reason, place),
             least({{visit_depth}}, greatest({{visit_entries}} / cardinality(numbers), 10)) AS depth,
             LATERAL (
                 WITH own AS (SELECT * FROM together_lists WHERE version = scoring.version AND number = given.number)
                 SELECT read_whole(own.items) AS items, own.width, own.scores[:depth],
                        scoring.cart_together_gain AS gain, true AS is_bought
                 FROM own
                 UNION ALL
                 -- An item that few have bought goes with what its similar items go with.
                 SELECT read_whole(t.items), t.width, t.scores[:depth],
                        scoring.cart_together_gain * {{cart_lender_share}} * lack.share, true
                 FROM (
                          SELECT 1 - coalesce(max(cardinality(own.scores)), 0) / {{cart_few_partners}}::float8 AS share
                          FROM own
                      ) AS lack,
                      LATERAL (
                          SELECT packed_at(s.items, s.width, generate_series(1, {{cart_lenders}})) AS number
                          FROM similar_lists AS s
                          WHERE lack.share > 0 AND s.version = scoring.version AND s.number = given.number
                      ) AS lender,
                      LATERAL (
                          SELECT * FROM together_lists WHERE version = scoring.version AND number = lender.number OFFSET 0
                      ) AS t
                 UNION ALL
                 SELECT read_whole(w.targets), w.width, w.weights[:depth], scoring.cart_weights_gain, false
                 FROM weight_lists AS w
                 WHERE w.version = scoring.version AND w.number = given.number
                 UNION ALL
                 SELECT s.items, s.width, s.scores, NULL, false
                 FROM substitute_lists AS s
                 WHERE s.version = scoring.version AND s.number = given.number
                 OFFSET 0
             ) AS l
    )
    SELECT packed_at(items, width, place),
           gain * score,
           CASE WHEN is_bought THEN score END,
           CASE WHEN gain IS NULL THEN score END,
           named
    FROM (
        SELECT items, width, gain, is_bought, named,
               generate_series(1, cardinality(scores)) AS place,
               unnest(scores) AS score
        FROM lists
    ) AS entries
$body$;

COMMENT ON FUNCTION cart_terms IS 'Internal: what the items of a cart say of other items.';

-- This source gives what completes a cart. docs/method.md gives the method.
CREATE OR REPLACE FUNCTION cart_entries(request list_request, depth bigint) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    scoring version_scoring := request.scoring;
    page record;
    own_categories integer[];
BEGIN
    IF coalesce(cardinality(request.visited), 0) = 0 THEN
        RETURN '{}';
    END IF;
    -- A version that has no such gains gives what it gave when it was made.
    IF scoring.cart_together_gain IS NULL THEN
        RETURN neighbor_entries(request, depth, is_together => false);
    END IF;
    page := page_items(request);
    own_categories := ARRAY(
        SELECT DISTINCT unnest(c.categories) FROM item_categories AS c
        WHERE c.version = scoring.version AND c.number = ANY (page.numbers)
    );

    RETURN ARRAY(
        WITH terms AS (
            SELECT *, part AS from_cart FROM cart_terms(scoring, page.numbers, page.reasons)
            UNION ALL
            -- Popular items settle what the cart leaves open, and so they are held back like any other.
            SELECT e.number, {{cart_popular_gain}}::float8 * e.score / l.scores[1], NULL, NULL, NULL, NULL
            FROM popular_list(scoring.version, (request.asker).segment) AS l,
                 unpacked(l.items, l.width, l.scores[:{{visit_depth}}]) AS e
            WHERE l.scores[1] > 0
        ),
        -- internal/reasons.sql explains how a mark finds the reason.
        sums AS (
            SELECT number,
                   sum(part) AS total,
                   sum(from_cart) AS from_cart,
                   coalesce(max(share), 0) + {{cart_least_share}} AS share,
                   max(doubt) AS doubt,
                   max(marked_safely(from_cart, named)) FILTER (WHERE from_cart > 0) AS mark
            FROM terms
            GROUP BY number
            HAVING sum(part) > 0
        ),
        held_back AS (
            SELECT *, as_real(total * share / (share + CASE
                WHEN cardinality(own_categories) > 0 AND (
                    SELECT c.categories && own_categories FROM item_categories AS c
                    WHERE c.version = scoring.version AND c.number = sums.number
                ) THEN {{cart_doubt}}
                ELSE coalesce(doubt, 0)
            END)) AS score
            FROM sums
            ORDER BY score DESC
        ),
        -- The scores are sorted first, so only as many are looked up as it takes to find enough that are allowed.
        best AS MATERIALIZED (
            SELECT * FROM (
                SELECT *, (
                    SELECT a.item_id
                    FROM allowed_item(held_back.number, request.blocked_numbers, request.blocked_ids, request.among) AS a
                )
                FROM held_back
                ORDER BY score DESC
                OFFSET 0
            ) AS looked_up
            WHERE item_id IS NOT NULL
            ORDER BY score DESC, item_id
            LIMIT depth
        )
        SELECT ROW(
            number, item_id, score,
            CASE WHEN is_material(from_cart, total) THEN 'personal' ELSE 'popular' END,
            page.reasons[material_place(mark, total)],
            coalesce((SELECT g.groups FROM page_groups_of(scoring, best.number) AS g), '{}')
        )::list_entry
        FROM best
    );
END
$body$;

COMMENT ON FUNCTION cart_entries IS 'Internal: the best candidates for a cart, with its substitutes held back.';
