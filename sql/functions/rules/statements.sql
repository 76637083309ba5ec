-- A placement's rules by attribute run as two statements. Those of a stored rule stand in the functions of writing.sql.
-- Those of a rule that is only tried travel in the request, and are planned on the spot.

-- This writes the two statements. verdicts_on and contenders_of say what each gives, and pass their parameters.
CREATE OR REPLACE FUNCTION rule_statements(stored attribute_rules) RETURNS text[]
LANGUAGE plpgsql STABLE AS $body$
DECLARE
    each_page text := '(SELECT unnest($1) AS page) AS pages';
    meets text := coalesce(stored.where_sql, 'true');
    factor text := coalesce(stored.boost_sql, '1::float8');
    every_item text := $every$ SELECT number, attributes AS item, $1[1] AS page FROM item_attributes $every$;
    -- With the first of the page's items in place, the planner can use the indexes that indexes.sql makes.
    searched text := format('SELECT number, item FROM (%s) AS items WHERE (%s)', every_item, meets);
    -- This is what is left to check of the items that the search has found.
    meets_rest text := 'true';
    boosted_order text := $order$
        ORDER BY CASE WHEN $3 THEN score * own_factor END DESC NULLS LAST,
                 CASE WHEN $3 THEN merit_at(row_number() OVER (), own_factor) END DESC,
                 ordinality
    $order$;
    value_keys text := (
        SELECT string_agg(format('jsonb_hash_extended(item -> %L, %s)', name, place), ', ' ORDER BY place)
        FROM jsonb_object_keys(stored.max_per) WITH ORDINALITY AS capped (name, place)
    );
BEGIN
    IF stored.where_reads_page THEN
        -- On a page without items, only what is plainly false keeps an item out.
        meets := format('NOT EXISTS (SELECT FROM %s WHERE NOT coalesce(%s, page IS NULL))', each_page, meets);
        meets_rest := format('(cardinality($1) = 1 AND $1[1] IS NOT NULL) OR %s', meets);
        searched := searched || ' AND page IS NOT NULL UNION ALL '
            || format('SELECT number, item FROM (%s) AS items WHERE page IS NULL', every_item);
    END IF;
    IF stored.boost_reads_page THEN
        factor := format('(SELECT avg(%s) FROM %s)', factor, each_page);
    END IF;
    value_keys := format('ARRAY[%s]::bigint[]', coalesce(value_keys, 'NULL'));

    RETURN ARRAY[
        format($statement$
            SELECT coalesce(array_agg(
                       ROW(number, item_id, as_real(score * own_factor), source, because_item_id, groups)::list_entry
                   ), '{}'),
                   array_agg(own_factor),
                   array_agg(own_keys)
            FROM (
                SELECT *, %s AS own_keys
                FROM (
                    SELECT *, CASE WHEN %s THEN %s END AS own_factor
                    FROM (
                        SELECT e.*, coalesce((
                            SELECT a.attributes FROM item_attributes AS a WHERE a.number = e.number
                        ), '{}') AS item
                        FROM unnest($2) WITH ORDINALITY AS e
                        OFFSET 0
                    ) AS items
                    OFFSET 0
                ) AS judged
                WHERE own_factor > 0 OR NOT $3
                %s
            ) AS in_order
        $statement$, value_keys, meets, factor, CASE WHEN stored.boost_sql IS NOT NULL THEN boosted_order END),
        format($statement$
            SELECT judged.number, comparable_item(offered.item_id)
            FROM (
                SELECT number, item, CASE WHEN %s THEN %s END AS own_factor
                FROM (%s LIMIT {{most_searched}}) AS searched
                OFFSET 0
            ) AS judged, shown_item(judged.number, '{}'::integer[]) AS offered
            WHERE own_factor > $2 OR (own_factor > 0 AND NOT %s && $3)
            LIMIT {{most_contenders}} + 1
        $statement$, meets_rest, factor, searched, value_keys)
    ];
END
$body$;

COMMENT ON FUNCTION rule_statements IS 'Internal: the statements that run a placement''s rules by attribute.';

-- This says what rules make of some candidates.
--
--   sifts       whether to drop those that the condition or the boost keeps out, and to sort the rest by the boost
--   entries     the candidates, with their scores boosted; the next two arrays are in their order
--   factors     each one's boost, which is 1 if there is none; it is NULL if the item does not meet the condition
--   value_keys  a row for each, with a hash of its value of each capped attribute, or NULL where it has none
CREATE OR REPLACE FUNCTION verdicts_on(
    rules request_rules,
    candidates list_entry[],
    sifts boolean,
    OUT entries list_entry[],
    OUT factors float8[],
    OUT value_keys bigint[]
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    verdicts record;
BEGIN
    IF rules.statements IS NOT NULL THEN
        EXECUTE rules.statements[1] INTO entries, factors, value_keys USING rules.pages, candidates, sifts;
        RETURN;
    END IF;
    verdicts := installed_verdicts(rules.pages, candidates, sifts, rules.placement);
    entries := verdicts.entries;
    factors := verdicts.factors;
    value_keys := verdicts.value_keys;
END
$body$;

COMMENT ON FUNCTION verdicts_on IS 'Internal: what a placement''s rules by attribute say of some candidates.';

-- This searches the catalogue for the items on offer that meet the condition, and could still join a list. It gives
-- their numbers and their comparable ids, and stops once it has found too many to score.
--
--   least_factor  an item with a larger boost could push an entry out; NULL means that none can
--   full_keys     an item that has none of these keys could take a free place; NULL means that none is free
CREATE OR REPLACE FUNCTION contenders_of(rules request_rules, least_factor float8, full_keys bigint[])
RETURNS TABLE (contender integer, id {{item_id}})
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    IF rules.statements IS NULL THEN
        RETURN QUERY SELECT * FROM installed_contenders(rules.pages, least_factor, full_keys, rules.placement);
    ELSE
        RETURN QUERY EXECUTE rules.statements[2] USING rules.pages, least_factor, full_keys;
    END IF;
END
$body$;

COMMENT ON FUNCTION contenders_of IS 'Internal: the items that may still join a list under rules by attribute.';
