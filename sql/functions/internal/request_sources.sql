-- Step 1 of scoring a request: the items that the scores start from, as arrays in one order.
--
-- They are the user's heaviest items and those of this visit. An item's strength is its weight in the history, faded
-- because the user has come back, or else the weight of a visit if that is more. Its gain is what the visit added.
-- `most_sources` limits those of the history, and `most_weights` are shared out by strength.
CREATE OR REPLACE FUNCTION request_sources(
    history shared_histories, list personal_lists, visited integer[], fade float8,
    visit_weight real, banned integer[], most_sources integer, most_weights integer,
    OUT numbers integer[], OUT strengths real[], OUT gains real[],
    OUT depths integer[],  -- how many of its weights each one contributes
    OUT reasons {{item_id}}[]  -- each one's id, or NULL if it must not be named as a reason
) LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $body$
BEGIN
    WITH own AS MATERIALIZED (SELECT place, number, weight FROM history_entries(history, list))
    SELECT array_agg(number), array_agg(strength::real), array_agg((strength - past)::real),
           array_agg(ceil(most_weights * strength / total)), array_agg((SELECT item_id FROM shown_item(sources.number, banned)))
    INTO numbers, strengths, gains, depths, reasons
    FROM (
        SELECT number, max(past) AS past, max(greatest(past, now)) AS strength, sum(max(greatest(past, now))) OVER () AS total,
               min(place) AS place
        FROM (
            (SELECT place, number, fade * weight AS past, 0 AS now FROM own ORDER BY weight DESC, place LIMIT most_sources)
            UNION ALL
            SELECT place, number, fade * weight, 0 FROM own WHERE number = ANY (visited)
            UNION ALL
            SELECT -array_position(visited, number), number, 0, visit_weight FROM unnest(visited) AS number
        ) AS visit_and_history
        GROUP BY number HAVING max(greatest(past, now)) > 1e-15
        -- Numbers depend on earlier nights, so they must not decide the order of a sum, or a tie.
        ORDER BY place
    ) AS sources;
END
$body$;

COMMENT ON FUNCTION request_sources IS 'Internal: the items that a request''s scores start from.';
