-- name: sampled_interests
-- Give what a version knows of the signs of interest that count, and those of the given users who have an interest.
SELECT coalesce(s.kinds, '{}') AS kinds,
       coalesce(s.sign_pairs, 0) AS pairs,
       ARRAY(
           SELECT CAST(user_id AS text) FROM interest_lists WHERE version = :version AND user_id = ANY (:users)
       ) AS users
FROM (SELECT) AS one_row
LEFT JOIN version_scoring AS s ON s.version = :version;
