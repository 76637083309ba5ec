-- name: recommend
-- What an application would get.
SELECT rank, CAST(item_id AS text), score, source, CAST(because_item_id AS text), version
FROM recommend({{user :user}}, CAST(:k AS integer), version => CAST(:version AS integer));

-- name: recommend_now
-- What an application without placements would get.
SELECT rank, CAST(item_id AS text), source, CAST(because_item_id AS text) FROM recommend_now({{user :user}}, {{items :items}}, k => CAST(:k AS integer));

-- name: recommend_at
-- What an application would get.
SELECT rank, CAST(item_id AS text), score, source, CAST(because_item_id AS text), version, arm
FROM recommend_at(CAST(:placement AS text), {{user :user}}, {{items :items}}, {{items :among}}, CAST(:segment AS text));

-- name: why_not
-- For `ease explain`.
SELECT rank, k, source, rule, until, CAST(other AS text), version, arm
FROM why_not(
    CAST(:placement AS text), {{user :user}}, {{item :item}}, {{items :items}}, {{items :among}}, CAST(:segment AS text), CAST(:version AS integer)
);

-- name: placements
-- As they were last applied.
SELECT name, list, k, eligible, has_campaigns, has_pairs, rest_after, CAST(extract(epoch FROM rest_for) AS float8) AS rest_for,
       explore, given_order, timezone, variant
FROM placement_records ORDER BY name;
