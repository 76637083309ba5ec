-- This gives what the visit's items add through their similar items, and through what is bought with them. The planner
-- inlines it. Its other arguments and its columns are those of weighted_terms.
--
--   visited                      the visit's items
--   similar_gain, together_gain  the factor on each kind of list
CREATE OR REPLACE FUNCTION visit_terms(
    wanted integer,
    visited integer[],
    numbers integer[],
    reasons {{item_id}}[],
    similar_gain float8,
    together_gain float8
) RETURNS TABLE (number integer, part float8, gained float8, mark float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    WITH lists AS (
        SELECT number, read_whole(items) AS items, width, scores, similar_gain AS gain FROM similar_lists
        WHERE version = wanted AND number = ANY (visited) AND similar_gain > 0
        UNION ALL
        SELECT number, read_whole(items), width, scores, together_gain FROM together_lists
        WHERE version = wanted AND number = ANY (visited) AND together_gain > 0
    ),
    origins AS (
        SELECT *,
               array_position(numbers, number) AS place,
               least({{visit_depth}}, {{visit_entries}} / cardinality(visited)) AS depth
        FROM lists
        OFFSET 0
    ),
    terms AS (
        SELECT items, width, gain,
               generate_series(1, least(depth, cardinality(scores))) AS target,
               unnest(scores[:depth]) AS score,
               CASE WHEN reasons[place] IS NOT NULL THEN place::bigint END AS named
        FROM origins
    )
    SELECT packed_at(items, width, target),
           score * gain,
           score * gain,
           marked_safely(score * gain, named)
    FROM terms
$body$;

COMMENT ON FUNCTION visit_terms IS 'Internal: what a visit adds to the items that go with its own.';
