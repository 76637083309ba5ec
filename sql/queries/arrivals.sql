-- name: versions_for_arrivals
-- Give the kept versions that were made under these keys, since a rollback may bring any of them to readers. Each row
-- also has a mark of the numbered items.
SELECT version, arrivals_digest, (SELECT concat_ws(' ', count(*), sum(number)) FROM numbered_items) AS numbered
FROM version_scoring
WHERE catalog_keys = :catalog_keys
  AND version IN (SELECT version FROM version_records WHERE is_kept);

-- name: record_arrivals
-- Record what a version's arrivals are written from. This gives no row if the version has gone.
UPDATE version_scoring
SET arrivals_digest = :digest
WHERE version = :version AND version IN (SELECT version FROM version_records WHERE is_kept)
RETURNING version;

-- name: delete_arrivals
-- Leave a version's item_terms as the night wrote them. All that was added by day is numbered from `first` on.
WITH arrivals AS (DELETE FROM item_terms WHERE version = :version AND standing <= -CAST(:first AS integer))
UPDATE item_terms
SET groups = ARRAY(SELECT own FROM unnest(groups) AS own WHERE abs(own) < :first)
WHERE version = :version
  AND standing > -CAST(:first AS integer)
  AND (:first <= ANY (groups) OR -CAST(:first AS integer) >= ANY (groups));

-- name: numbers_with_terms
-- Give the numbers of the items that have a row in a version's item_terms.
SELECT ARRAY(SELECT number FROM item_terms WHERE version = :version);

-- name: add_arrivals
-- Give the arrivals their rows, with their boosts and as yet no groups.
INSERT INTO item_terms (version, number, standing, bias, popularity, boost, groups)
SELECT :version, number, -CAST(:first AS integer) - number, 0, 0, boost, '{}'
FROM unnest(CAST(:numbers AS integer[]), CAST(:boosts AS real[])) AS given (number, boost);

-- name: group_arrivals
-- Put the arrivals into their categories and families. `numbers` and `labels` pair each member of those with its group.
--
-- A version keeps no names of groups, so an arrival joins the one that has most of its fellow members. The night has
-- numbered no group that was too small to matter. Its label then becomes the number, for the earlier members too.
-- So the night's items never limit each other more than they did, whatever has happened to the catalogue.
WITH members AS (
    SELECT given.number, given.label, t.groups, t.standing <= -CAST(:first AS integer) AS is_arrival
    FROM unnest(CAST(:numbers AS integer[]), CAST(:labels AS integer[])) AS given (number, label)
    JOIN item_terms AS t ON t.version = :version AND t.number = given.number
), labels AS (
    SELECT label, count(*) FILTER (WHERE NOT is_arrival) <= CASE WHEN label > 0 THEN :category_cap ELSE 1 END AS was_small
    FROM members
    GROUP BY label
), sizes AS (
    SELECT own, count(*) AS size FROM item_terms, unnest(groups) AS own WHERE version = :version GROUP BY own
), matches AS (
    -- Of a category and a wider one that holds it, the narrower is meant.
    SELECT DISTINCT ON (label) label, own
    FROM (SELECT label, own, count(*) AS shared FROM members, unnest(groups) AS own GROUP BY label, own) AS overlap
    JOIN sizes USING (own)
    WHERE sign(own) = sign(label)
    ORDER BY label, shared DESC, size, own
), added AS (
    SELECT number, array_agg(DISTINCT CASE WHEN was_small THEN label ELSE coalesce(own, label) END) AS groups
    FROM members
    JOIN labels USING (label)
    LEFT JOIN matches USING (label)
    WHERE is_arrival OR was_small
    GROUP BY number
), grouped AS (
    UPDATE item_terms AS t
    SET groups = t.groups || added.groups
    FROM added
    WHERE t.version = :version AND t.number = added.number
)
UPDATE version_scoring
SET category_cap = coalesce(category_cap, (SELECT CAST(:category_cap AS integer) FROM labels WHERE label > 0 LIMIT 1)),
    family_cap = coalesce(family_cap, (SELECT CAST(:family_cap AS integer) FROM labels WHERE label < 0 LIMIT 1))
WHERE version = :version;

-- name: note_offered_items
-- Note the items that are on offer for the first time. Without a stock, any id that an event names is on offer, so
-- only the items of `version` count. What is there at the first look gets its date from date_arrivals.
WITH stock AS (
    SELECT EXISTS (SELECT FROM rule_records WHERE name = 'stock' AND is_set) AS is_set
), look AS MATERIALIZED (
    SELECT stock.is_set,
           NOT EXISTS (SELECT FROM arrival_dates WHERE noticed_at IS NOT NULL AND is_from_stock = stock.is_set)
               AS is_first
    FROM stock
)
INSERT INTO arrival_dates AS known (number, item_id, noticed_at, is_from_stock, was_there_at_first, arrived_at)
SELECT i.number, i.item_id, now(), look.is_set, look.is_first, CASE WHEN look.is_first THEN '-infinity' ELSE now() END
FROM numbered_items AS i, look
WHERE i.is_offered
  AND (look.is_set OR EXISTS (SELECT FROM item_terms AS t WHERE t.version = :version AND t.number = i.number))
  AND NOT EXISTS (SELECT FROM arrival_dates AS a WHERE a.number = i.number AND a.noticed_at IS NOT NULL)
ON CONFLICT (number) DO UPDATE
SET noticed_at = excluded.noticed_at,
    is_from_stock = excluded.is_from_stock,
    was_there_at_first = excluded.was_there_at_first,
    arrived_at = least(known.first_event_at, excluded.noticed_at);

-- name: note_stock_seen
-- Record that a stock has been looked at, if it names only items that were known from their rows.
UPDATE arrival_dates SET is_from_stock = true
WHERE EXISTS (SELECT FROM rule_records WHERE name = 'stock' AND is_set)
  AND NOT EXISTS (SELECT FROM arrival_dates WHERE is_from_stock)
  AND noticed_at IS NOT NULL;

-- name: note_first_events
-- Note the time of some items' earliest events, in seconds since 1970. It never moves forward, since old rows may
-- leave the source.
INSERT INTO arrival_dates AS known (number, item_id, first_event_at)
SELECT number, i.item_id, to_timestamp(given.seconds)
FROM unnest(CAST(:numbers AS integer[]), CAST(:seconds AS float8[])) AS given (number, seconds)
JOIN numbered_items AS i USING (number)
LEFT JOIN arrival_dates AS a USING (number)
WHERE (a.first_event_at <= to_timestamp(given.seconds)) IS NOT TRUE
ON CONFLICT (number) DO UPDATE SET first_event_at = excluded.first_event_at;

-- name: date_arrivals
-- Work out when each item arrived. The items that were there at the first look, and have no event, count as new if
-- they are at most the share `most_unsold` of all. More than that are a long tail, whose arrival is unknown.
WITH unsold AS MATERIALIZED (
    SELECT count(*) FILTER (WHERE was_there_at_first AND first_event_at IS NULL) > :most_unsold * count(*) AS is_tail
    FROM arrival_dates
), dated AS (
    SELECT number,
           CASE
               WHEN was_there_at_first AND first_event_at IS NULL AND is_tail THEN '-infinity'
               ELSE least(first_event_at, noticed_at)
           END AS arrived_at
    FROM arrival_dates, unsold
)
UPDATE arrival_dates AS a
SET arrived_at = dated.arrived_at
FROM dated
WHERE a.number = dated.number AND a.arrived_at <> dated.arrived_at;
