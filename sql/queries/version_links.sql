-- name: delete_links_of_version
-- Delete the links that an earlier attempt has noted under a version's number.
DELETE FROM version_links WHERE first_version = :version;

-- name: retire_links
-- Note the links of some visitors, which are about to leave visitor_links. Any version so far may rest on them.
INSERT INTO version_links (visitor, user_id, first_version, last_version, last_at, has_joined)
SELECT visitor, user_id, 0, (SELECT coalesce(max(version), 0) FROM version_records), last_at, has_joined
FROM visitor_links
WHERE visitor IN (SELECT unnest(CAST(:visitors AS bigint[])))
ON CONFLICT DO NOTHING;

-- name: delete_accepted_version_links
-- Delete the links of which visitor_links now says as much.
DELETE FROM version_links AS noted
USING visitor_links AS accepted
WHERE (accepted.visitor, accepted.user_id) = (noted.visitor, noted.user_id)
  AND accepted.last_at >= noted.last_at
  AND accepted.has_joined >= noted.has_joined;

-- name: delete_unused_version_links
-- Delete the links on which no kept version rests. A refresh rests on those of the version that it was made from.
DELETE FROM version_links
WHERE NOT EXISTS (SELECT FROM version_records WHERE is_kept AND trained_as BETWEEN first_version AND last_version);
