-- The popular items that complete a user's list, of which `filled` places are taken.
CREATE OR REPLACE FUNCTION fallback_fill(wanted integer, who {{user_id}}, filled integer, k integer, left_out {{item_id}}[])
RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off AS $body$
DECLARE
    scoring version_scoring;
    list personal_lists;
    blocked integer[];
    listed integer[];
    taken integer[];
BEGIN
    SELECT * INTO scoring FROM version_scoring WHERE version = coalesce(wanted, (SELECT version FROM live_version));
    SELECT * INTO list FROM personal_lists WHERE version = scoring.version AND comparable_user(user_id) = who;
    blocked := ARRAY(SELECT b.number FROM bans_of(who) AS b);

    IF list.history IS NOT NULL THEN
        listed := ARRAY(SELECT number FROM shown_entries(list.items, list.width, list.scores, blocked));
        SELECT blocked || listed || declined || CASE WHEN scoring.excludes_seen THEN items END INTO blocked
        FROM shared_histories WHERE history = list.history;
        -- Filling up must not break a cap, so it avoids the categories and families that the list has.
        IF coalesce(scoring.category_cap, scoring.family_cap) IS NOT NULL THEN
            taken := ARRAY(SELECT DISTINCT unnest(groups) FROM item_terms WHERE version = scoring.version AND number = ANY (listed));
        END IF;
    END IF;

    RETURN QUERY
        SELECT filled + (row_number() OVER (ROWS UNBOUNDED PRECEDING))::integer, e.item_id, e.score, 'popular', NULL::{{item_id}}, scoring.version
        FROM popular_list(scoring.version, (SELECT s.segment FROM user_segments AS s WHERE comparable_user(s.user_id) = who LIMIT 1)) AS l,
             shown_entries(l.items, l.width, l.scores, blocked) AS e
        WHERE (comparable_item(e.item_id) = ANY (left_out)) IS NOT TRUE
          AND (taken IS NULL OR NOT (SELECT groups && taken FROM item_terms WHERE version = scoring.version AND number = e.number))
        LIMIT k - filled;
END
$body$;

COMMENT ON FUNCTION fallback_fill IS 'Internal: completes a short list.';
