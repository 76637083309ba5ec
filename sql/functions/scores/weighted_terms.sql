-- This gives one row for each weight that leads from an origin to another item. The planner inlines it.
--
--   wanted   the version
--   numbers  the origins; the next four arrays are in their order, as score_origins gives them
--   among    unless it is NULL, only the weights into these items are wanted
--   part     what the row adds to the item's score
--   gained   the visit's share of that
--   mark     the part, marked with its origin
CREATE OR REPLACE FUNCTION weighted_terms(
    wanted integer,
    numbers integer[],
    strengths real[],
    gains real[],
    depths integer[],
    reasons {{item_id}}[],
    among integer[]
) RETURNS TABLE (number integer, part float8, gained float8, mark float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    WITH placed AS (
        SELECT w.*, array_position(numbers, w.number) AS place FROM weight_lists AS w
        WHERE w.version = wanted AND w.number = ANY (numbers)
        OFFSET 0
    ),
    origins AS (
        -- OFFSET 0 has these worked out once for each origin, and not once for each weight.
        SELECT targets, width, weights,
               least(depths[place], cardinality(weights)) AS depth,
               strengths[place] AS strength,
               gains[place]::float8 AS gain,
               CASE WHEN reasons[place] IS NOT NULL THEN place::bigint END AS named
        FROM placed
        OFFSET 0
    ),
    terms AS (
        SELECT targets, width, weights, strength, gain, named, generate_series(1, depth) AS target FROM origins
    )
    SELECT packed_at(targets, width, target),
           (weights[target] * strength)::float8,
           weights[target] * gain,
           marked(weights[target] * strength, named)
    FROM terms
    WHERE among IS NULL OR packed_at(targets, width, target) IN (SELECT unnest(among))
$body$;

COMMENT ON FUNCTION weighted_terms IS 'Internal: what each origin of a request adds to other items.';
