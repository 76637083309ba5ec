-- name: sampled_interests
-- Give the kinds of event that count in a version's scores, and those of the given users who have an interest there.
SELECT coalesce((SELECT kinds FROM version_scoring WHERE version = :version), '{}') AS kinds,
       ARRAY(
           SELECT CAST(user_id AS text) FROM interest_lists WHERE version = :version AND user_id = ANY (:users)
       ) AS users;
