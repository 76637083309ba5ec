-- This gives each of the best items its source and its reason. The planner inlines it.
CREATE OR REPLACE FUNCTION labelled_items(
    inputs score_inputs,
    list personal_lists,
    history shared_histories,
    scope text
) RETURNS SETOF list_entry
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT number, item_id, as_real(score),
           CASE
               WHEN place IS NOT NULL AND (trend = 0 OR is_material(score - trend, score)) THEN 'personal'
               WHEN (part IS NOT NULL OR pairs > 0) AND is_material(coalesce(abs(part), 0) + pairs, score)
               THEN 'personal'
               ELSE 'popular'
           END,
           CASE
               -- An entry keeps the night's reason, unless the visit has raised it, or today gives most of its score.
               WHEN place * list.width <= length(list.reasons) AND coalesce(gained, 0) <= 0
                AND (trend + pairs = 0 OR trend + pairs < score / 2)
               THEN (
                   SELECT r.item_id FROM shown_item(packed_at(list.reasons, list.width, place), inputs.never_named) AS r
               )
               ELSE inputs.reasons[material_place(mark, score)]
           END,
           groups
    FROM ranked_items(inputs, list, history, scope)
$body$;

COMMENT ON FUNCTION labelled_items IS 'Internal: the best scored items, as entries of a list.';
