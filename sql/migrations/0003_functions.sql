-- A plan is made once for a session, maybe while the tables are small, so sequential scans are ruled out.

CREATE FUNCTION recommend_now(
    user_id {{user_id}}, recent {{item_id}}[] DEFAULT '{}', among {{item_id}}[] DEFAULT NULL, k integer DEFAULT 10,
    exclude {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    who {{user_id}}{{user_id_collation}} := comparable_user(user_id);
    had {{item_id}}[]{{item_id_collation}} := given_items('recent', recent);
    allowed {{item_id}}[]{{item_id_collation}} := CASE WHEN among IS NOT NULL THEN comparable_items(given_items('among', among)) END;
    left_out {{item_id}}[]{{item_id_collation}} := comparable_items(given_items('exclude', exclude));
    visited integer[] := CASE WHEN cardinality(had) > 0 THEN item_numbers(scoring.version, had) ELSE '{}' END;
    depth bigint;
    candidates candidate_item[];
    chosen recommended_item[];
BEGIN
    k := greatest(coalesce(k, 10), 0);
    IF scoring.eligible IS NULL THEN
        chosen := within_caps(scoring, listed_scores(scoring.version, who, had, allowed, left_out || comparable_items(had)), k);
    ELSIF allowed IS NULL AND cardinality(visited) = 0 THEN
        chosen := ARRAY(SELECT recommend(who, k, left_out, scoring.version));
    ELSE
        depth := k::bigint * CASE WHEN coalesce(scoring.category_cap, scoring.family_cap) IS NULL THEN 1 ELSE 3 END;
        -- Where among is much of the catalogue, the best of all items hold enough of it, and spare looking each one up.
        IF cardinality(allowed) > greatest(2000, scoring.eligible / 5) AND (cardinality(visited) > 0 OR EXISTS (
            SELECT FROM user_lists AS l WHERE l.version = scoring.version AND comparable_user(l.user_id) = who
        )) THEN
            chosen := within_caps(scoring, ARRAY(
                SELECT c FROM unnest(live_scores(scoring, who, visited, NULL, left_out, false, 10::bigint * k)) AS c
                WHERE (comparable_item(c.item_id) IN (SELECT unnest(allowed))) IS TRUE
            ), k);
        END IF;
        WHILE cardinality(chosen) IS DISTINCT FROM k LOOP
            candidates := live_scores(scoring, who, visited, allowed, left_out, false, depth);
            chosen := within_caps(scoring, candidates, k);
            -- Caps that no list can fill must not cost a pass over a large catalogue.
            EXIT WHEN cardinality(candidates) < depth OR (allowed IS NULL AND depth >= 5000);
            depth := depth * 10;
        END LOOP;
    END IF;
    RETURN QUERY SELECT * FROM unnest(chosen);
END
$body$;

CREATE FUNCTION rank_items(
    user_id {{user_id}}, item_ids {{item_id}}[], recent {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off SET enable_nestloop = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    who {{user_id}}{{user_id_collation}} := comparable_user(user_id);
    had {{item_id}}[]{{item_id_collation}} := given_items('recent', recent);
    given {{item_id}}[]{{item_id_collation}} := given_items('item_ids', item_ids);
    chosen recommended_item[] := within_caps(scoring, CASE
        WHEN scoring.eligible IS NULL THEN listed_scores(scoring.version, who, had, comparable_items(given), '{}')
        ELSE live_scores(scoring, who, item_numbers(scoring.version, had), comparable_items(given), '{}', true, cardinality(given))
    END, cardinality(given));
BEGIN
    RETURN QUERY
        SELECT (row_number() OVER (ORDER BY c.rank, g.place))::integer, g.id, c.score, c.source, c.because_item_id, scoring.version
        FROM (
            SELECT DISTINCT ON (comparable_item(id)) id, place FROM unnest(given) WITH ORDINALITY AS every (id, place)
            ORDER BY comparable_item(id), place
        ) AS g
        LEFT JOIN unnest(chosen) AS c ON comparable_item(c.item_id) = comparable_item(g.id)
        ORDER BY 1;
END
$body$;

CREATE FUNCTION recommend_again(
    user_id {{user_id}}, k integer DEFAULT 10, exclude {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    who {{user_id}}{{user_id_collation}} := comparable_user(user_id);
    ids {{item_id}}[]{{item_id_collation}} := given_items('exclude', exclude);
    left_out integer[] := item_numbers(scoring.version, ids);
BEGIN
    k := greatest(coalesce(k, 10), 0);
    RETURN QUERY SELECT * FROM unnest(within_caps(scoring, ARRAY(
        SELECT (
            SELECT ROW(f.item_id, own.chance, 'personal', NULL, f.groups)::candidate_item FROM item_factors AS f
            WHERE f.number = own.number AND f.version = scoring.version
        )
        FROM (
            SELECT unnest(h.items) AS number, unnest(h.again) AS chance FROM user_histories AS h
            WHERE h.version = scoring.version AND comparable_user(h.user_id) = who
        ) AS own
        WHERE own.chance > 0 AND own.number NOT IN (SELECT unnest(left_out))
        ORDER BY own.chance DESC, own.number
        LIMIT CASE WHEN coalesce(scoring.category_cap, scoring.family_cap) IS NULL THEN k END
    ), k));
END
$body$;

CREATE OR REPLACE FUNCTION recommend_for_items(
    item_ids {{item_id}}[], k integer DEFAULT 10, exclude {{item_id}}[] DEFAULT '{}', version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10 SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    given {{item_id}}[]{{item_id_collation}} := comparable_items(given_items('item_ids', item_ids));
    left_out {{item_id}}[]{{item_id_collation}} := given || comparable_items(given_items('exclude', exclude));
    held integer[] := '{}';
    depth bigint;
    candidates candidate_item[];
    chosen recommended_item[];
BEGIN
    k := greatest(coalesce(k, 10), 0);
    depth := k;
    scoring.category_cap := NULL;  -- it would defeat a list of things that go with these
    IF scoring.family_cap IS NOT NULL THEN
        depth := 3 * depth;
        held := ARRAY(
            SELECT unnest(f.groups) FROM item_factors AS f WHERE f.version = scoring.version AND comparable_item(f.item_id) = ANY (given)
        );
    END IF;
    LOOP
        candidates := ARRAY(
            WITH basket AS MATERIALIZED (
                SELECT l.item_id, l.item_ids, l.scores, row_number() OVER (ORDER BY l.item_id) AS place FROM item_lists AS l
                WHERE l.version = scoring.version AND comparable_item(l.item_id) = ANY (given)
            )
            SELECT ROW(
                item_id, score, 'personal', (ARRAY(SELECT b.item_id FROM basket AS b ORDER BY b.place))[place_of(mark)], '{}'
            )::candidate_item
            FROM (
                SELECT w.item_id, sum(w.score::float8)::real AS score, max(marked(w.score, w.place)) AS mark
                FROM (SELECT unnest(b.item_ids) AS item_id, unnest(b.scores) AS score, b.place FROM basket AS b) AS w
                GROUP BY w.item_id
                HAVING max(w.place) > 0 AND comparable_item(w.item_id) NOT IN (SELECT unnest(left_out))
                ORDER BY 2 DESC, 1
                LIMIT depth
            ) AS best
        );
        IF cardinality(candidates) < depth THEN
            candidates := candidates || ARRAY(
                SELECT ROW(p.item_id, p.score, 'popular', NULL, '{}')::candidate_item
                FROM (SELECT unnest(l.item_ids) AS item_id, unnest(l.scores) AS score FROM popular_lists AS l WHERE l.version = scoring.version) AS p
                WHERE comparable_item(p.item_id) NOT IN (SELECT unnest(left_out))
                  AND p.item_id NOT IN (SELECT c.item_id FROM unnest(candidates) AS c)
            );
            depth := NULL;
        END IF;
        IF scoring.family_cap IS NOT NULL THEN
            candidates := ARRAY(
                SELECT ROW(c.item_id, c.score, c.source, c.because_item_id, (
                    SELECT f.groups FROM item_factors AS f
                    WHERE f.version = scoring.version AND comparable_item(f.item_id) = comparable_item(c.item_id)
                ))::candidate_item
                FROM unnest(candidates) AS c
            );
        END IF;
        chosen := within_caps(scoring, candidates, k, held);
        EXIT WHEN cardinality(chosen) = k OR depth IS NULL;
        depth := depth * 10;
    END LOOP;
    RETURN QUERY SELECT * FROM unnest(chosen);
END
$body$;

CREATE TYPE audience_member AS (rank integer, user_id {{user_id}}, score real, version integer);

CREATE FUNCTION audience(item_id {{item_id}}, k integer DEFAULT 500, version integer DEFAULT NULL)
RETURNS SETOF audience_member
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 500 SET search_path FROM CURRENT SET jit = off AS $body$
DECLARE
    scoring version_scoring := scoring_of(version);
    id {{item_id}}{{item_id_collation}} := comparable_item(item_id);
    item item_factors;
    into_item item_weights;
    by_number float8[];
BEGIN
    k := greatest(coalesce(k, 500), 0);
    IF scoring.eligible IS NULL THEN
        RETURN QUERY
            SELECT (row_number() OVER (ORDER BY l.score DESC, l.user_id))::integer, l.user_id, l.score, scoring.version
            FROM (
                SELECT u.user_id, u.scores[array_position(comparable_items(u.item_ids), id)] AS score FROM user_lists AS u
                WHERE u.version = scoring.version AND id = ANY (comparable_items(u.item_ids)) AND (
                    SELECT (r.settings #>> '{publish,exclude_seen}')::boolean FROM version_records AS r WHERE r.version = scoring.version
                )
            ) AS l
            ORDER BY 1 LIMIT k;
        RETURN;
    END IF;
    SELECT * INTO item FROM item_factors AS f
    WHERE f.version = scoring.version AND comparable_item(f.item_id) = id AND f.number <= scoring.eligible;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    SELECT * INTO into_item FROM item_weights AS w WHERE w.version = scoring.version AND w.number = item.number;
    by_number := array_fill(0::float8, ARRAY[coalesce((SELECT max(each) FROM unnest(into_item.sources) AS each), 0)]);
    FOR place IN 1 .. coalesce(cardinality(into_item.sources), 0) LOOP
        by_number[into_item.sources[place]] := into_item.source_weights[place];
    END LOOP;
    RETURN QUERY
        SELECT (row_number() OVER ())::integer, best.user_id,
               CASE WHEN abs(best.score) < 1e-37 THEN 0 ELSE best.score END::real, scoring.version
        FROM (
            SELECT h.user_id, h.audience_factor * (item.bias + coalesce((
                SELECT sum(weight * by_number[number])
                FROM (SELECT unnest(h.items) AS number, unnest(h.weights) AS weight) AS own
            ), 0)) AS score
            FROM user_histories AS h
            WHERE h.version = scoring.version AND h.audience_factor > 0 AND item.number <> ALL (h.items) AND item.number <> ALL (h.banned)
            ORDER BY 2 DESC, h.audience_factor DESC, h.user_id
            LIMIT k
        ) AS best;
END
$body$;

COMMENT ON FUNCTION recommend_now IS 'A user''s list as of this request. recent is what they did since the run, newest first, and among limits the list to those items.';
COMMENT ON FUNCTION rank_items IS 'Every given item once, best first for this user. Those without a score, and those that a rule leaves out, come last.';
COMMENT ON FUNCTION recommend_again IS 'What a user has had before, by how likely they are to want it now.';
COMMENT ON TYPE audience_member IS 'A row of audience.';
COMMENT ON COLUMN audience_member.rank IS '1 is the likeliest user.';
COMMENT ON COLUMN audience_member.user_id IS 'A user who has not had the item.';
COMMENT ON COLUMN audience_member.score IS 'Higher is likelier. It compares the users of one call only.';
COMMENT ON COLUMN audience_member.version IS 'The version that answered.';
COMMENT ON FUNCTION audience IS 'The users who have not had an item, likeliest first. publish.reader_role may not call it unless you grant that.';
REVOKE ALL ON FUNCTION recommend_now, rank_items, recommend_again, audience FROM PUBLIC;
