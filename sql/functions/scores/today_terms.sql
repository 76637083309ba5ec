-- These functions give what everybody's latest events add, before each item's boost. The planner inlines them.

CREATE OR REPLACE FUNCTION trend_terms(today today_inputs) RETURNS TABLE (number integer, part float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT unnest((today.trend).numbers), unnest((today.trend).people) * today.trend_factor
    WHERE today.trend_factor IS NOT NULL
$body$;

COMMENT ON FUNCTION trend_terms IS 'Internal: what each trending item gains.';

-- This gives one row for each pair that leads from one of the asker's latest items.
--
--   origin  that item
--   named   its place among the reasons, or NULL if it must not be named
CREATE OR REPLACE FUNCTION pair_terms(today today_inputs)
RETURNS TABLE (number integer, part float8, origin integer, named bigint)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT unnest(numbers), unnest(fast) * fast_factor + unnest(slow) * slow_factor, origin, named
    FROM (
        -- OFFSET 0 has these worked out once for each origin, and not once for each pair.
        SELECT p.number AS origin, p.numbers, p.fast, p.slow,
               today.places[array_position(today.origins, p.number)]::bigint AS named,
               today.fast_gains[array_position(today.origins, p.number)] * share_factor(
                   p.fast_total, today.now - p.clock, (today.trend).fast_half_life, {{pair_doubt}}
               ) AS fast_factor,
               today.slow_gains[array_position(today.origins, p.number)] * share_factor(
                   p.slow_total, today.now - p.clock, (today.trend).slow_half_life, {{pair_doubt}}
               ) AS slow_factor
        FROM today_pairs AS p
        WHERE today.origins IS NOT NULL AND p.number = ANY (today.origins)
        OFFSET 0
    ) AS origins
$body$;

COMMENT ON FUNCTION pair_terms IS 'Internal: what the items gain that people go on to from the asker''s latest.';
