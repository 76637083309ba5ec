-- The planner takes every array for a short one, and a nested loop over two long ones would cost their product.

CREATE FUNCTION live_scores(
    scoring version_scoring, who {{user_id}}, visited integer[], among {{item_id}}[], left_out {{item_id}}[],
    keeps_seen boolean, depth bigint
) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT SET enable_nestloop = off AS $body$
DECLARE
    most_sources CONSTANT integer := 50;  -- of the history, and as many of the recent items
    most_weights CONSTANT integer := 2200;  -- each source gets a share of these, by its strength
    history user_histories;
    list user_lists;
    fade float8 := 1;
    visit_weight real;
    seen integer[] := '{}';
    blocked integer[];
    reach bigint := greatest(depth, 40) + cardinality(left_out);
    numbers integer[];
    reasons {{item_id}}[];
    strengths real[];
    gains real[];
    depths integer[];
    listed {{item_id}}[];
    is_known boolean;
BEGIN
    SELECT * INTO history FROM user_histories AS h WHERE h.version = scoring.version AND comparable_user(h.user_id) = who;
    SELECT * INTO list FROM user_lists AS l WHERE l.version = scoring.version AND comparable_user(l.user_id) = who;
    listed := comparable_items(coalesce(list.item_ids, '{}'));
    visit_weight := CASE WHEN cardinality(history.weights) > 0 THEN history.visit_weight ELSE scoring.first_visit_weight END;
    IF cardinality(visited) > 0 AND cardinality(history.weights) > 0 THEN
        fade := history.fade;
    END IF;
    IF scoring.excludes_seen THEN
        seen := history.items || visited;
    END IF;
    blocked := CASE WHEN keeps_seen THEN coalesce(history.banned, '{}') ELSE history.banned || seen END;

    -- A source's gain is what the visit adds to its strength. An item that is had again does not count twice.
    SELECT array_agg(number), array_agg(strength::real), array_agg((strength - past)::real),
           array_agg(ceil(most_weights * strength / total)), array_agg((
               SELECT f.item_id FROM item_factors AS f WHERE f.number = s.number AND f.version = scoring.version
                   AND f.number <= scoring.eligible AND f.number <> ALL (coalesce(history.banned, '{}'))
           ))
    INTO numbers, strengths, gains, depths, reasons
    FROM (
        SELECT number, max(past) AS past, max(greatest(past, weight)) AS strength, sum(max(greatest(past, weight))) OVER () AS total
        FROM (
            SELECT number, fade * coalesce(history.weights[array_position(history.items, number)], 0) AS past, visit_weight AS weight
            FROM unnest(visited[:most_sources]) AS number
            UNION ALL
            SELECT unnest(history.items[:most_sources]), fade * unnest(history.weights[:most_sources]), 0
        ) AS both_kinds
        GROUP BY number HAVING max(greatest(past, weight)) > 1e-15
    ) AS s;
    is_known := numbers IS NOT NULL OR cardinality(listed) > 0;

    RETURN ARRAY(
        WITH sums AS MATERIALIZED (
            SELECT number, sum(part) AS part, sum(gained) AS gained, max(mark) AS mark
            FROM (
                SELECT number, (weight * strength)::float8 AS part, weight * gain AS gained, marked(weight * strength, shown) AS mark
                FROM (
                    SELECT unnest(targets[:depths[place]]) AS number, unnest(weights[:depths[place]]) AS weight,
                           strengths[place] AS strength, gains[place]::float8 AS gain,
                           CASE WHEN reasons[place] IS NOT NULL THEN place::bigint END AS shown
                    FROM (
                        SELECT w.targets, w.weights, array_position(numbers, w.number) AS place FROM item_weights AS w
                        WHERE w.version = scoring.version AND w.number = ANY (numbers) OFFSET 0
                    ) AS sources
                ) AS terms
                UNION ALL
                SELECT unnest(history.items[:cardinality(history.again)]), fade * history.again_unit * unnest(history.again), 0, NULL
                WHERE history.again_unit > 0
            ) AS parts
            GROUP BY number
        ), candidates AS (
            SELECT * FROM item_factors AS f
            WHERE f.version = scoring.version AND comparable_item(f.item_id) = ANY (coalesce(among, listed))
              AND f.number NOT IN (SELECT unnest(CASE WHEN among IS NOT NULL THEN blocked WHEN scoring.excludes_seen THEN visited END))
            UNION ALL
            SELECT * FROM item_factors AS f
            WHERE among IS NULL AND f.version = scoring.version AND f.number = ANY (ARRAY(
                (SELECT number FROM sums WHERE number NOT IN (SELECT unnest(blocked)) ORDER BY part DESC, number LIMIT reach)
                UNION ALL
                (SELECT number FROM (SELECT generate_series(1, scoring.eligible) AS number) AS by_bias
                 WHERE number NOT IN (SELECT unnest(blocked)) LIMIT reach)
            )) AND comparable_item(f.item_id) NOT IN (SELECT unnest(listed))
        ), best AS (
            -- The night's score is exact. What the night did not list scored no more than its last, unless a rule kept it out.
            SELECT c.item_id, c.groups, s.mark, s.gained, l.place, s.part IS NOT NULL OR l.place IS NOT NULL AS is_personal,
                   CASE WHEN NOT is_known THEN c.popularity ELSE coalesce(s.gained, 0) + c.bias + fade * coalesce(
                       l.score::float8 - c.bias,
                       least(coalesce(s.part - s.gained, 0) / fade, CASE
                           WHEN cardinality(c.groups) = 0 AND NOT (keeps_seen AND c.number IN (SELECT unnest(history.items) WHERE scoring.excludes_seen))
                           THEN list.scores[cardinality(listed)]::float8 - c.bias END)
                   ) END AS score
            FROM candidates AS c
            LEFT JOIN sums AS s ON s.number = c.number
            LEFT JOIN unnest(listed, list.scores) WITH ORDINALITY AS l (item_id, score, place) ON l.item_id = comparable_item(c.item_id)
            WHERE c.number <= scoring.eligible
              AND (cardinality(left_out) = 0 OR comparable_item(c.item_id) NOT IN (SELECT unnest(left_out)))
              AND (c.popularity > 0 OR s.part IS NOT NULL OR l.place IS NOT NULL)
            ORDER BY score DESC, l.place, coalesce(s.part, 0) + c.bias DESC, c.number
            LIMIT depth
        )
        SELECT ROW(
            item_id, CASE WHEN abs(score) < 1e-37 THEN 0 ELSE score END, CASE WHEN is_personal THEN 'personal' ELSE 'popular' END,
            CASE WHEN place <= cardinality(list.because_item_ids) AND coalesce(gained, 0) <= 0
                 THEN list.because_item_ids[place] ELSE reasons[place_of(mark)] END,
            groups
        )::candidate_item
        FROM best
    );
END
$body$;

CREATE FUNCTION listed_scores(
    wanted integer, who {{user_id}}, recent {{item_id}}[], among {{item_id}}[], left_out {{item_id}}[]
) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT SET enable_nestloop = off AS $body$
DECLARE
    everything CONSTANT integer := 100000;
    -- Only a user's own list is known to hold nothing that they have seen, or must not get.
    is_free boolean := NOT EXISTS (SELECT FROM user_lists WHERE version = wanted AND comparable_user(user_id) = who) AND (
        who IS NULL OR (SELECT settings #>> '{publish,exclude}' IS NULL FROM version_records WHERE version = wanted)
    );
BEGIN
    RETURN ARRAY(
        SELECT ROW(item_id, score, source, because_item_id, '{}')::candidate_item
        FROM (
            SELECT coalesce(night.item_id, visit.item_id) AS item_id, night.rank,
                   CASE WHEN visit.score IS NULL THEN night.score WHEN night.source = 'personal' THEN night.score + visit.score
                        ELSE visit.score END AS score,
                   coalesce(visit.source, night.source) AS source,
                   coalesce(visit.because_item_id, night.because_item_id) AS because_item_id
            FROM recommend(who, everything, '{}', wanted) AS night
            FULL JOIN (SELECT * FROM recommend_for_items(recent, everything, '{}', wanted) WHERE source = 'personal') AS visit
                ON visit.item_id = night.item_id
            WHERE is_free OR night.rank IS NOT NULL
        ) AS merged
        WHERE (among IS NULL OR comparable_item(item_id) IN (SELECT unnest(among)))
          AND comparable_item(item_id) NOT IN (SELECT unnest(left_out))
        ORDER BY source, score DESC, rank, item_id
    );
END
$body$;

COMMENT ON FUNCTION live_scores IS 'Internal: the best candidates for a user, from the published weights and history.';
COMMENT ON FUNCTION listed_scores IS 'Internal: stands in for live_scores, for a version that has only its lists.';
REVOKE ALL ON FUNCTION live_scores, listed_scores FROM PUBLIC;
