-- name: install_rules
-- Write the stored rules by attribute into the functions that run them.
SELECT install_rules();

-- name: tried_list
-- Give what a placement would show under other rules by attribute, as the fields of the record `PlacedEntry`.
SELECT rank, CAST(item_id AS text), score, source, CAST(because_item_id AS text), version, arm
FROM tried_list(
    CAST(:placement AS text),
    {{user :user}},
    CAST(:visitor AS text),
    {{items :items}}, {{items :among}},
    CAST(:segment AS text),
    CAST(:tried AS jsonb)
);
