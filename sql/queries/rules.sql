-- name: rule_records
-- Say how each rule was last read.
SELECT name, fingerprint, is_set, read_at, changed_at, trouble, figures, refused, asked, clock_timestamp() AS now
FROM rule_records
ORDER BY name;

-- name: record_rule
-- Record a reading of a rule, whatever came of it.
INSERT INTO rule_records
VALUES (
    :name, :fingerprint, :is_set, :read_at, :changed_at, :trouble,
    CAST(:figures AS jsonb),
    CAST(:refused AS jsonb),
    CAST(:asked AS jsonb)
)
ON CONFLICT (name) DO UPDATE
SET (fingerprint, is_set, read_at, changed_at, trouble, figures, refused, asked) = (
    excluded.fingerprint, excluded.is_set, excluded.read_at, excluded.changed_at, excluded.trouble,
    excluded.figures, excluded.refused, excluded.asked
);

-- name: record_rule_failure
-- Record that a rule's query failed. Readers keep its last answer.
INSERT INTO rule_records (name, trouble)
VALUES (:name, :trouble)
ON CONFLICT (name) DO UPDATE
SET trouble = :trouble;

-- name: record_refusal
-- Record that a rule's removal was refused. `ease rules --force` accepts it.
UPDATE rule_records SET refused = '{"removal": 1}' WHERE name = :name;

-- name: drop_rule_record
-- Delete the record of a rule whose trouble has passed.
DELETE FROM rule_records WHERE name = :name;

-- name: note_stock_changes
-- Note the items that have just left the stock, or have come into it for the first time.
INSERT INTO stock_changes
SELECT unnest(CAST(:numbers AS integer[])), :is_arrival, now()
ON CONFLICT (number) DO UPDATE
SET is_arrival = excluded.is_arrival,
    changed_at = excluded.changed_at,
    is_forced = false;

-- name: forget_stock_changes
-- Forget the changes of the stock that are over a day old, or all of them.
DELETE FROM stock_changes WHERE :everything OR changed_at < now() - interval '24 hours';

-- name: force_stock_changes
-- Mark the changes of the stock as accepted, so that they no longer add to later ones. They can still be taken back.
UPDATE stock_changes SET is_forced = true;

-- name: stock_changes
-- Give the changes of the stock in the day up to its last change, as one row of arrays.
SELECT coalesce(array_agg(number), '{}') AS numbers,
       coalesce(array_agg(is_arrival), '{}') AS is_arrival,
       coalesce(array_agg(changed_at >= now() - interval '24 hours'), '{}') AS is_recent,
       coalesce(array_agg(is_forced), '{}') AS is_forced
FROM stock_changes;

-- name: numbered_items
-- Give all numbered items as one row of three arrays, which is far quicker to fetch than a row for each item.
SELECT coalesce(array_agg(CAST(item_id AS text)), '{}') AS ids,
       coalesce(array_agg(number), '{}') AS numbers,
       coalesce(array_agg(is_offered), '{}') AS is_offered
FROM numbered_items;

-- name: number_items
-- Add items with their numbers. The placeholder is the items' id type. An item that the stock does not name is on offer
-- only if there is no stock.
INSERT INTO numbered_items
SELECT number,
       CAST(id AS {type}),
       NOT (SELECT is_set FROM rule_records WHERE name = 'stock')
FROM unnest(CAST(%s AS text[]), CAST(%s AS integer[])) AS given (id, number);

-- name: respell_items
-- Give some numbered items another spelling of their ids. The placeholder is the items' id type.
UPDATE numbered_items AS i
SET item_id = CAST(id AS {type})
FROM unnest(CAST(%s AS text[]), CAST(%s AS integer[])) AS given (id, number)
WHERE i.number = given.number;

-- name: offer_items
-- Put some items on offer, or withdraw them.
UPDATE numbered_items
SET is_offered = :is_offered
WHERE number = ANY (CAST(:numbers AS integer[])) AND is_offered <> :is_offered;

-- name: update_item_filter
-- Work out which items' numbers need a lookup, because they are not the ids of items on offer. This must follow every
-- new number and every withdrawal. At most 60,000 bits keep the row within one page.
WITH items AS (
    SELECT number, is_offered, CAST(item_id AS text) = CAST(number AS text) AS is_own
    FROM numbered_items
), bounds AS (
    SELECT least(coalesce(max(number), 0) + 1, 60000) AS size,
           CASE
               WHEN max(number) < 60000 THEN coalesce(min(number) FILTER (WHERE NOT is_own), 60000)
               ELSE 0
           END AS below
    FROM items
), filter AS (
    SELECT CAST(string_agg(CASE WHEN marked IS NULL THEN '0' ELSE '1' END, '' ORDER BY place) AS varbit) AS bits
    FROM (SELECT generate_series(0, size - 1) FROM bounds) AS places (place)
    LEFT JOIN (SELECT DISTINCT number % size FROM items, bounds WHERE NOT (is_offered AND is_own)) AS marks (marked)
      ON marked = place
)
UPDATE item_filter
SET needs_lookup = bits,
    exact_below = below
FROM filter, bounds
WHERE (needs_lookup, exact_below) <> (bits, below);

-- name: add_bans
-- Ban some pairs of a user and an item's number. The placeholder is the users' id type.
INSERT INTO banned_pairs
SELECT CAST(id AS {type}), number
FROM unnest(CAST(%s AS text[]), CAST(%s AS integer[])) AS given (id, number);

-- name: lift_bans
-- Lift the bans on some pairs of a user and an item's number. The placeholder is the users' id type.
DELETE FROM banned_pairs AS b
USING unnest(CAST(%s AS text[]), CAST(%s AS integer[])) AS given (id, number)
WHERE b.user_id = CAST(id AS {type}) AND b.number = given.number;

-- name: delete_rules_of
-- Delete the segments and the bans of some users, for an erasure. The bans go on holding, under the users' digests.
WITH segments AS (
    DELETE FROM user_segments
    WHERE user_id = ANY (:users) OR comparable_user(user_id) = ANY (:comparable)
), bans AS (
    DELETE FROM banned_pairs
    WHERE user_id = ANY (:users) OR comparable_user(user_id) = ANY (:comparable)
    RETURNING *
)
INSERT INTO erased_bans
SELECT user_digest(comparable_user(user_id)), number
FROM bans
ON CONFLICT DO NOTHING;

-- name: add_erased_bans
-- Add bans under the digests of erased users. Those that are there already stay.
INSERT INTO erased_bans
SELECT *
FROM unnest(CAST(:digests AS text[]), CAST(:numbers AS integer[]))
ON CONFLICT DO NOTHING;

-- name: keep_erased_bans
-- Keep the given bans of erased users, and lift all their others.
DELETE FROM erased_bans
WHERE (id_digest, number) NOT IN (SELECT * FROM unnest(CAST(:digests AS text[]), CAST(:numbers AS integer[])));

-- name: delete_unused_numbers
-- Delete the numbered items that neither a kept version nor a rule names.
DELETE FROM numbered_items AS i
WHERE NOT EXISTS (SELECT FROM item_terms WHERE number = i.number)
  AND NOT EXISTS (SELECT FROM banned_pairs WHERE number = i.number)
  AND NOT EXISTS (SELECT FROM placement_items WHERE number = i.number)
  AND NOT EXISTS (SELECT FROM campaign_items WHERE number = i.number)
  AND NOT EXISTS (SELECT FROM apart_pairs WHERE number = i.number)
  AND NOT EXISTS (SELECT FROM picked_items WHERE number = i.number)
  AND NOT EXISTS (SELECT FROM picked_items WHERE page_number = i.number)
  AND NOT EXISTS (SELECT FROM item_attributes WHERE number = i.number)
  AND NOT EXISTS (SELECT FROM item_labels WHERE number = i.number)
  AND NOT EXISTS (SELECT FROM explore_items WHERE number = i.number)
  AND NOT EXISTS (SELECT FROM erased_bans WHERE number = i.number)
  AND NOT EXISTS (SELECT FROM stock_changes WHERE number = i.number)
  AND NOT (is_offered AND (SELECT is_set FROM rule_records WHERE name = 'stock'));

-- name: numbers_in_version
-- Give the numbers of the items that a version knows.
SELECT ARRAY(SELECT number FROM item_terms WHERE version = :version AND standing > 0);
