-- This scores the gathered items, and gives the best `inputs.depth` in order. The planner inlines it.
--
-- Its other columns are those of reached_items.
CREATE OR REPLACE FUNCTION ranked_items(inputs score_inputs, list personal_lists, history shared_histories, scope text)
RETURNS TABLE (
    number integer,
    item_id {{item_id}},
    score float8,
    groups integer[],
    part float8,
    gained float8,
    mark float8,
    place integer
)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    -- For an item on the night's list, what the history and the interests give it is known exactly. Any other scored no
    -- more than the list's last entry, unless a cap, the stock or the user's having had it kept it off the list.
    -- Where there is no such bound, least() ignores the NULL.
    WITH estimates AS (
        SELECT t.*, g.item_id, g.part, g.gained, g.mark, g.place, coalesce(
            g.listed - t.bias,
            least(
                coalesce(g.part - g.gained, 0) / inputs.fade,
                CASE
                    WHEN cardinality(t.groups) = 0
                     AND t.standing <= inputs.eligible
                     AND (inputs.unbounded IS NULL OR t.number NOT IN (SELECT unnest(inputs.unbounded)))
                    THEN inputs.last_score - t.bias
                END
            )
        ) AS from_history
        FROM gathered_items(inputs, list, history, scope) AS g,
             LATERAL (SELECT * FROM item_terms WHERE version = inputs.version AND number = g.number OFFSET 0) AS t
        WHERE t.standing BETWEEN 1 AND inputs.ranked AND (t.popularity > 0 OR g.is_reached)
    )
    SELECT number, item_id,
           CASE
               -- Somebody of whom nothing is known gets the items by their popularity.
               WHEN inputs.origins IS NULL AND inputs.last_score IS NULL AND (inputs.interests).strongest IS NULL
               THEN popularity
               ELSE coalesce(gained, 0) + coalesce(inputs.popular_gain * popularity, bias) + inputs.fade * from_history
           END AS score,
           with_new_item_group(groups, popularity),
           part, gained, mark, place
    FROM estimates
    ORDER BY score DESC, place, coalesce(part, 0) + bias DESC, standing
    LIMIT inputs.depth
$body$;

COMMENT ON FUNCTION ranked_items IS 'Internal: the best of the gathered items, with their scores.';
