-- name: only_read
-- Refuse every write for the rest of the transaction.
SELECT set_config('transaction_read_only', 'on', true);

-- name: limit_statements
-- Limit each statement's time for the rest of the transaction.
SELECT set_config('statement_timeout', :limit, true);

-- name: published
-- Give the id types and the live version, as the fields of the record `Published`.
SELECT user_type, item_type, comparisons, version AS live_number, now()
FROM installation
CROSS JOIN live_version;

-- name: spell_ids
-- Spell each given text as Postgres spells that value of the ids' type. A text that is no such value is an error.
SELECT CAST(CAST(id AS {id_type}) AS text)
FROM unnest(CAST(%s AS text[])) WITH ORDINALITY AS given (id, place)
ORDER BY place;

-- name: recommend
-- Give the night's list for a user, as the fields of the record `Entry`.
SELECT rank, CAST(item_id AS text), score, source, CAST(because_item_id AS text), version
FROM recommend({{user :user}}, CAST(:k AS integer), {{items :exclude}}, CAST(:version AS integer));

-- name: recommend_now
-- Give a user's list as of this request, as the fields of the record `Entry`.
SELECT rank, CAST(item_id AS text), score, source, CAST(because_item_id AS text), version
FROM recommend_now(
    {{user :user}}, {{items :recent}}, {{items :among}},
    CAST(:k AS integer),
    {{items :exclude}},
    CAST(:version AS integer)
);

-- name: recommend_at
-- Give what a placement shows a user, as the fields of the record `PlacedEntry`.
SELECT rank, CAST(item_id AS text), score, source, CAST(because_item_id AS text), version, arm
FROM recommend_at(
    CAST(:placement AS text),
    {{user :user}}, {{items :items}}, {{items :among}},
    CAST(:segment AS text),
    {{items :exclude}}
);

-- name: recommend_page
-- Give what each placement of a page shows, as its name and the fields of the record `PlacedEntry`.
SELECT placement, rank, CAST(item_id AS text), score, source, CAST(because_item_id AS text), version, arm
FROM recommend_page(
    CAST(:placements AS text[]),
    {{user :user}},
    CAST(:visitor AS text),
    {{items :items}}, {{items :among}},
    CAST(:segment AS text),
    {{items :exclude}}
);

-- name: why_not
-- Give an item's rank or the rule that keeps it out, as the fields of the record `Standing`.
SELECT rank, k, source, rule, until, CAST(other AS text), rule_text, version, arm
FROM why_not(
    CAST(:placement AS text),
    {{user :user}}, {{item :item}}, {{items :items}}, {{items :among}},
    CAST(:segment AS text),
    CAST(:version AS integer),
    CAST(:visitor AS text)
);

-- name: score_parts
-- Give the parts of the score that a request gives an item now.
SELECT rank, source, parts, taken_at
FROM score_parts(
    CAST(:placement AS text),
    {{user :user}}, {{item :item}}, {{items :items}}, {{items :among}},
    CAST(:segment AS text),
    CAST(:version AS integer),
    CAST(:visitor AS text),
    CAST(:k AS integer)
);

-- name: placements
-- Give each placement as it was last applied, as the fields of the record `Placement`.
SELECT name, list, k, eligible, has_campaigns, has_pairs, has_picks, rest_after,
       CAST(extract(epoch FROM rest_for) AS float8) AS rest_for,
       explore, given_order, timezone, variant
FROM placement_records
ORDER BY name;
