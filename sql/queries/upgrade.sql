-- name: allowed_replication_before
-- Whether publish.allow_replication was true already when the latest version was made.
SELECT settings #> '{publish,allow_replication}' = 'true' FROM version_records ORDER BY version DESC LIMIT 1;

-- name: pending_upgrades
-- The steps that are still to be taken.
SELECT unnest(pending_upgrades) FROM installation;

-- name: record_pending_upgrades
-- All of them.
UPDATE installation SET pending_upgrades = CAST(:steps AS text[]);

-- name: released_versions
-- Every version, with what is needed to tell whether a hidden text of SQL is today's.
SELECT version, is_kept, settings, digests, choices, profile #>> '{data,settings}' AS data_digest FROM version_records;

-- name: rewrite_version
-- In today's format.
UPDATE version_records SET settings = CAST(:settings AS jsonb), digests = CAST(:digests AS jsonb), choices = CAST(:choices AS jsonb)
WHERE version = :version;

-- name: released_profiles
-- Only the versions that are kept or remembered have one.
SELECT version, profile FROM version_records WHERE profile IS NOT NULL;

-- name: released_tunings
-- All of them.
SELECT settings_digest, created_at, choices FROM tuning_records;

-- name: rewrite_tuning
-- In today's format.
UPDATE tuning_records SET choices = CAST(:choices AS jsonb) WHERE (settings_digest, created_at) = (:settings_digest, :created_at);

-- name: rewrite_rules_digest
-- For every version that was made with these rules.
UPDATE version_records SET digests = jsonb_set(digests, '{rules}', to_jsonb(CAST(:new AS text))) WHERE digests ->> 'rules' = :old;

-- name: versions_with_weights
-- The others were published by the first release, and have nothing but their lists, or stand-ins made from those.
SELECT version FROM version_scoring WHERE first_visit_weight > 0;

-- name: delete_scoring
-- A stand-in's row gives way.
DELETE FROM version_scoring WHERE version = :version;

-- name: stand_in_for_request_tables
-- From a version's lists alone. Requests then choose among a user's own list and the popular items that they may get.
WITH popular AS (
    SELECT item_id, score, place FROM popular_lists, unnest(item_ids, scores) WITH ORDINALITY AS entry (item_id, score, place)
    WHERE version = :version
), items AS (
    INSERT INTO item_factors
    SELECT :version, row_number() OVER (ORDER BY place, item_id), item_id, 0, coalesce(score, 0), 1, '{}'
    FROM popular FULL JOIN (SELECT DISTINCT unnest(item_ids) AS item_id FROM user_lists WHERE version = :version) AS listed USING (item_id)
    RETURNING number
), histories AS (
    INSERT INTO user_histories
    SELECT version, user_id, 1, 0, 0, 0, '{}', '{}', '{}', blocked_popular_ranks FROM user_lists WHERE version = :version
)
INSERT INTO version_scoring SELECT :version, count(*), true, NULL, NULL, 0 FROM items;

-- name: drop_unproven_weights
-- Keeps a positive weight only if similar_items or bought_together shows its pair.
UPDATE item_weights AS w SET (targets, weights) = (
    SELECT coalesce(array_agg(target ORDER BY place), '{}'), coalesce(array_agg(weight ORDER BY place), '{}')
    FROM unnest(w.targets, w.weights) WITH ORDINALITY AS entry (target, weight, place)
    WHERE weight < 0 OR target = ANY (ARRAY(
        SELECT (SELECT number FROM item_factors WHERE version = w.version AND item_id = shown.item_id)
        FROM unnest(
            (SELECT item_ids[1 : shown] FROM item_lists WHERE version = w.version AND item_id = f.item_id)
            || (SELECT item_ids FROM item_pairs WHERE version = w.version AND item_id = f.item_id)
        ) AS shown (item_id)
    ))
)
FROM item_factors AS f
WHERE w.version = :version AND f.version = w.version AND f.number = w.number;

-- name: drop_unproven_neighbors
-- Keeps the entries that similar_items shows.
UPDATE item_lists SET item_ids = item_ids[1 : shown], scores = scores[1 : shown]
WHERE version = :version AND cardinality(item_ids) > shown;
