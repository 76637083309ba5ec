-- Step 2 of scoring a request: one row for each weight that leads from a source to another item.
--
-- `part` is what the row adds to that item's score, and `gained` is the visit's share of it. `mark` tells which source
-- it came from. The function is plain SQL with no settings of its own, so the planner inlines it.
CREATE OR REPLACE FUNCTION weighted_terms(
    wanted integer, numbers integer[], strengths real[], gains real[], depths integer[], reasons {{item_id}}[]
) RETURNS TABLE (number integer, part float8, gained float8, mark float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT packed_at(targets, width, target), (weight * strength)::float8, weight * gain, marked(weight * strength, named)
    FROM (
        SELECT targets, width, generate_series(1, least(depths[place], cardinality(weights))) AS target,
               unnest(weights[:depths[place]]) AS weight, strengths[place] AS strength, gains[place]::float8 AS gain,
               CASE WHEN reasons[place] IS NOT NULL THEN place::bigint END AS named
        FROM (
            -- OFFSET 0 has the place worked out once for each source, and not once for each use.
            SELECT w.targets, w.width, w.weights, array_position(numbers, w.number) AS place FROM weight_lists AS w
            WHERE w.version = wanted AND w.number = ANY (numbers) OFFSET 0
        ) AS sources
    ) AS terms
$body$;

COMMENT ON FUNCTION weighted_terms IS 'Internal: what each source of a request adds to other items.';
