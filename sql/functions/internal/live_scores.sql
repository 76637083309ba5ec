-- The best `depth` candidates for a user during a request, before the caps.
--
-- Without `among`, they come from the night's list, from what the weights reach and from the popular items. With
-- `keeps_seen`, items that the user has had stay in.
--
-- Nested loops are off. The planner takes every array for a short one, and a loop over two long ones costs their product.
CREATE OR REPLACE FUNCTION live_scores(
    scoring version_scoring, who {{user_id}}, visited integer[], among {{item_id}}[], left_out {{item_id}}[],
    keeps_seen boolean, depth bigint
) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT SET enable_nestloop = off AS $body$
DECLARE
    history user_histories;
    list user_lists;
    listed {{item_id}}[];
    fade float8 := 1;  -- the factor on the history, once the user has been back
    seen integer[] := '{}';
    blocked integer[];
    reach bigint := greatest(depth, 40) + cardinality(left_out);  -- how many candidates each way of finding them gives
    numbers integer[];
    strengths real[];
    gains real[];
    depths integer[];
    reasons {{item_id}}[];
    is_known boolean;
BEGIN
    SELECT * INTO history FROM user_histories AS h WHERE h.version = scoring.version AND comparable_user(h.user_id) = who;
    SELECT * INTO list FROM user_lists AS l WHERE l.version = scoring.version AND comparable_user(l.user_id) = who;
    listed := comparable_items(coalesce(list.item_ids, '{}'));
    IF cardinality(visited) > 0 AND cardinality(history.weights) > 0 THEN
        fade := history.fade;
    END IF;
    IF scoring.excludes_seen THEN
        seen := history.items || visited;
    END IF;
    blocked := CASE WHEN keeps_seen THEN coalesce(history.banned, '{}') ELSE history.banned || seen END;

    SELECT * INTO numbers, strengths, gains, depths, reasons FROM request_sources(scoring, history, visited, fade);
    is_known := numbers IS NOT NULL OR cardinality(listed) > 0;

    RETURN ARRAY(
        -- Step 3: add the terms up for each item, with the user's chance of wanting their own items again.
        WITH sums AS MATERIALIZED (
            SELECT number, sum(part) AS part, sum(gained) AS gained, max(mark) AS mark
            FROM (
                SELECT * FROM weighted_terms(scoring.version, numbers, strengths, gains, depths, reasons)
                UNION ALL
                SELECT unnest(history.items[:cardinality(history.again)]), fade * history.again_unit * unnest(history.again), 0, NULL
                WHERE history.again_unit > 0
            ) AS parts
            GROUP BY number
        ),
        -- Step 4: gather the candidates. The night's list is free of blocked items, except those of this visit.
        candidates AS (
            SELECT * FROM item_factors AS f
            WHERE f.version = scoring.version AND comparable_item(f.item_id) = ANY (coalesce(among, listed))
              AND f.number NOT IN (SELECT unnest(CASE WHEN among IS NOT NULL THEN blocked WHEN scoring.excludes_seen THEN visited END))
            UNION ALL
            SELECT * FROM item_factors AS f
            WHERE among IS NULL AND f.version = scoring.version AND f.number = ANY (ARRAY(
                (SELECT number FROM sums WHERE number NOT IN (SELECT unnest(blocked)) ORDER BY part DESC, number LIMIT reach)
                UNION ALL
                -- Items are numbered by their bias, so the first numbers score most without any weight.
                (SELECT number FROM (SELECT generate_series(1, scoring.eligible) AS number) AS by_bias
                 WHERE number NOT IN (SELECT unnest(blocked)) LIMIT reach)
            )) AND comparable_item(f.item_id) NOT IN (SELECT unnest(listed))
        ),
        -- Step 5: find what the history gives each candidate. For one on the night's list, that is known exactly. Any
        -- other scored no more than the list's last entry, unless a cap or the user's having had it kept it out.
        estimates AS (
            SELECT c.*, s.part, s.gained, s.mark, l.place, coalesce(
                l.score::float8 - c.bias,
                least(coalesce(s.part - s.gained, 0) / fade, CASE
                    WHEN cardinality(c.groups) = 0
                     AND NOT (keeps_seen AND c.number IN (SELECT unnest(history.items) WHERE scoring.excludes_seen))
                    THEN list.scores[cardinality(listed)]::float8 - c.bias
                END)
            ) AS from_history
            FROM candidates AS c
            LEFT JOIN sums AS s ON s.number = c.number
            LEFT JOIN unnest(listed, list.scores) WITH ORDINALITY AS l (item_id, score, place) ON l.item_id = comparable_item(c.item_id)
            WHERE c.number <= scoring.eligible
              AND (cardinality(left_out) = 0 OR comparable_item(c.item_id) NOT IN (SELECT unnest(left_out)))
              AND (c.popularity > 0 OR s.part IS NOT NULL OR l.place IS NOT NULL)
        ),
        -- Step 6: rank them. Somebody of whom nothing is known gets them by popularity.
        best AS (
            SELECT item_id, groups, mark, gained, place, part IS NOT NULL OR place IS NOT NULL AS is_personal,
                   CASE WHEN is_known THEN coalesce(gained, 0) + bias + fade * from_history ELSE popularity END AS score
            FROM estimates
            ORDER BY score DESC, place, coalesce(part, 0) + bias DESC, number
            LIMIT depth
        )
        -- An entry keeps the night's reason, unless the visit has raised it. Postgres refuses to round a tiny score to a real.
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

COMMENT ON FUNCTION live_scores IS 'Internal: the best candidates for a user, from the published weights and history.';
