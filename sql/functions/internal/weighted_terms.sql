-- Step 2 of scoring a request: one row for each weight that leads from a source to another item.
--
-- `part` is what the row adds to that item's score, and `gained` is the visit's share of it. `mark` tells which source
-- it came from. The function is plain SQL with no settings of its own, so the planner inlines it.
CREATE OR REPLACE FUNCTION weighted_terms(
    wanted integer, numbers integer[], strengths real[], gains real[], depths integer[], reasons {{item_id}}[],
    among integer[]  -- Unless it is NULL, only the weights into these items are wanted.
) RETURNS TABLE (number integer, part float8, gained float8, mark float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT packed_at(targets, width, target), (weights[target] * strength)::float8, weights[target] * gain, marked(weights[target] * strength, named)
    FROM (
        SELECT targets, width, weights, strength, gain, named, generate_series(1, depth) AS target
        FROM (
            -- OFFSET 0 has these worked out once for each source, and not once for each weight.
            SELECT targets, width, weights, least(depths[place], cardinality(weights)) AS depth, strengths[place] AS strength,
                   gains[place]::float8 AS gain, CASE WHEN reasons[place] IS NOT NULL THEN place::bigint END AS named
            FROM (
                SELECT w.*, array_position(numbers, w.number) AS place FROM weight_lists AS w
                WHERE w.version = wanted AND w.number = ANY (numbers) OFFSET 0
            ) AS placed OFFSET 0
        ) AS sources
    ) AS terms
    WHERE among IS NULL OR packed_at(targets, width, target) IN (SELECT unnest(among))
$body$;

COMMENT ON FUNCTION weighted_terms IS 'Internal: what each source of a request adds to other items.';
