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
SELECT version, is_kept, settings, digests, profile #>> '{data,settings}' AS data_digest FROM version_records;

-- name: rewrite_version
-- In today's format.
UPDATE version_records SET settings = CAST(:settings AS jsonb), digests = CAST(:digests AS jsonb) WHERE version = :version;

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
