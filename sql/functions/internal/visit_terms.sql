-- Beside step 2 of scoring a request: what the visit's items add through their similar items, and through what is bought
-- with them. The columns are those of weighted_terms.
CREATE OR REPLACE FUNCTION visit_terms(
    wanted integer, visited integer[], numbers integer[], reasons {{item_id}}[], similar_gain float8, together_gain float8
) RETURNS TABLE (number integer, part float8, gained float8, mark float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT packed_at(items, width, target), score * gain, score * gain, marked(least(score * gain + 1e-30, 1e30)::real, named)
    FROM (
        SELECT items, width, gain, generate_series(1, least(depth, cardinality(scores))) AS target, unnest(scores[:depth]) AS score,
               CASE WHEN reasons[place] IS NOT NULL THEN place::bigint END AS named
        FROM (
            -- A long visit takes fewer entries from each of its items.
            SELECT *, array_position(numbers, number) AS place, least(50, 600 / cardinality(visited)) AS depth
            FROM (
                SELECT number, items || B'' AS items, width, scores, similar_gain AS gain FROM similar_lists
                WHERE version = wanted AND number = ANY (visited) AND similar_gain > 0
                UNION ALL
                SELECT number, items || B'', width, scores, together_gain FROM together_lists
                WHERE version = wanted AND number = ANY (visited) AND together_gain > 0
            ) AS lists OFFSET 0
        ) AS sources
    ) AS terms
$body$;

COMMENT ON FUNCTION visit_terms IS 'Internal: what a visit adds to the items that go with its own.';
