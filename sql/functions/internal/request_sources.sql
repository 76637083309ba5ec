-- Step 1 of scoring a request: the items that the scores start from, as arrays in one order.
--
-- They are the user's heaviest items and those of this visit. An item's strength is its weight in the history, faded
-- because the user has come back, or else the weight of a visit if that is more. Its gain is what the visit added.
CREATE OR REPLACE FUNCTION request_sources(
    scoring version_scoring, history user_histories, visited integer[], fade float8,
    OUT numbers integer[], OUT strengths real[], OUT gains real[],
    OUT depths integer[],  -- how many of its weights each one contributes
    OUT reasons {{item_id}}[]  -- each one's id, or NULL if it must not be named as a reason
) LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $body$
DECLARE
    most_sources CONSTANT integer := 50;  -- of the history, and as many of the visit
    most_weights CONSTANT integer := 2200;  -- They are shared out by strength.
    visit_weight real := CASE WHEN cardinality(history.weights) > 0 THEN history.visit_weight ELSE scoring.first_visit_weight END;
BEGIN
    SELECT array_agg(number), array_agg(strength::real), array_agg((strength - past)::real),
           array_agg(ceil(most_weights * strength / total)), array_agg((
               SELECT f.item_id FROM item_factors AS f
               WHERE f.number = sources.number AND f.version = scoring.version
                 AND f.number <= scoring.eligible AND f.number <> ALL (coalesce(history.banned, '{}'))
           ))
    INTO numbers, strengths, gains, depths, reasons
    FROM (
        SELECT number, max(past) AS past, max(greatest(past, now)) AS strength, sum(max(greatest(past, now))) OVER () AS total
        FROM (
            SELECT number, fade * coalesce(history.weights[array_position(history.items, number)], 0) AS past, visit_weight AS now
            FROM unnest(visited[:most_sources]) AS number
            UNION ALL
            SELECT unnest(history.items[:most_sources]), fade * unnest(history.weights[:most_sources]), 0
        ) AS visit_and_history
        GROUP BY number HAVING max(greatest(past, now)) > 1e-15
    ) AS sources;
END
$body$;

COMMENT ON FUNCTION request_sources IS 'Internal: the items that a request''s scores start from.';
