-- The best `depth` candidates for a user during a request, under today's rules and before the caps.
--
-- Without `among`, they come from the night's list, from what the weights reach and from the popular items. With
-- `keeps_seen`, items that the user has had stay in.
--
-- Nested loops are off. The planner takes every array for a short one, and a loop over two long ones costs their product.
CREATE OR REPLACE FUNCTION request_scores(
    scoring version_scoring, who {{user_id}}, visited integer[], among {{item_id}}[], left_out integer[],
    keeps_seen boolean, depth bigint
) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT SET enable_nestloop = off AS $body$
DECLARE
    list personal_lists;
    history shared_histories;
    banned integer[] := ARRAY(SELECT number FROM banned_pairs WHERE comparable_user(user_id) = who);
    listed integer[];
    fade float8 := 1;  -- the factor on the history, once the user has been back
    blocked integer[];
    reach bigint := greatest(depth, 40);  -- how many candidates each way of finding them gives
    numbers integer[];
    strengths real[];
    gains real[];
    depths integer[];
    reasons {{item_id}}[];
    is_known boolean;
    latest integer[] := visited[:50];
    visit_weight real;
    visit_scale float8;  -- the factor on the gains of similar items and of companions
    popular_gain float8;  -- Where it is set, popularity takes the place of each item's bias.
BEGIN
    SELECT * INTO list FROM personal_lists AS l WHERE l.version = scoring.version AND comparable_user(l.user_id) = who;
    SELECT * INTO history FROM shared_histories AS h WHERE h.history = list.history;
    list.items := list.items || B'';
    listed := ARRAY(SELECT packed_at(list.items, list.width, generate_series(1, cardinality(list.scores))));
    IF cardinality(visited) > 0 AND length(list.chances) > 0 THEN
        -- The gains were learned for strangers. A known user's best score brings them to the scale of their own list.
        fade := list.fade;
        visit_weight := list.visit_weight;
        visit_scale := 0.1 * greatest(list.scores[1], 0);
    ELSIF cardinality(visited) > 0 THEN
        visit_weight := coalesce(scoring.visit_gains[1], scoring.first_visit_weight);
        visit_scale := 1;
        popular_gain := scoring.visit_gains[4];
    END IF;
    banned := banned || history.declined;
    blocked := banned || left_out;
    IF scoring.excludes_seen AND NOT keeps_seen THEN
        blocked := blocked || history.items || visited;
    END IF;

    SELECT * INTO numbers, strengths, gains, depths, reasons FROM request_sources(scoring, history, list, latest, fade, visit_weight, banned);
    is_known := numbers IS NOT NULL OR cardinality(listed) > 0;

    RETURN ARRAY(
        -- Step 3: add the terms up for each item, with the user's chance of wanting their own items again.
        WITH sums AS MATERIALIZED (
            SELECT number, sum(part) AS part, sum(gained) AS gained, max(mark) AS mark
            FROM (
                SELECT * FROM weighted_terms(scoring.version, numbers, strengths, gains, depths, reasons)
                UNION ALL
                SELECT * FROM visit_terms(
                    scoring.version, latest, numbers, reasons, visit_scale * scoring.visit_gains[2], visit_scale * scoring.visit_gains[3]
                )
                UNION ALL
                SELECT number, fade * list.again_unit * chance, 0, NULL FROM history_entries(history, list) WHERE list.again_unit > 0
            ) AS parts
            GROUP BY number
        ),
        -- Step 4: gather the candidates.
        candidates AS (
            SELECT * FROM item_terms AS t
            WHERE t.version = scoring.version AND t.number = ANY (CASE
                WHEN among IS NOT NULL THEN ARRAY(SELECT i.number FROM numbered_items AS i WHERE comparable_item(i.item_id) = ANY (among))
                ELSE listed || ARRAY(
                    SELECT number FROM (SELECT number, part FROM sums ORDER BY part DESC OFFSET 0) AS by_part
                    WHERE number NOT IN (SELECT unnest(blocked)) AND (SELECT true FROM shown_item(by_part.number, '{}'))
                    ORDER BY part DESC FETCH FIRST (reach) ROWS WITH TIES
                ) || ARRAY(
                    -- The items that stand first score most without any weight.
                    SELECT number FROM (
                        SELECT (SELECT f.number FROM item_terms AS f WHERE f.standing = counted.standing AND f.version = scoring.version)
                        FROM (SELECT generate_series(1, scoring.eligible) AS standing) AS counted OFFSET 0
                    ) AS by_bias
                    WHERE number NOT IN (SELECT unnest(blocked)) AND (SELECT true FROM shown_item(by_bias.number, '{}'))
                    LIMIT reach
                )
            END) AND t.number NOT IN (SELECT unnest(blocked))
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
            LEFT JOIN unnest(listed, list.scores) WITH ORDINALITY AS l (number, score, place) ON l.number = c.number
            WHERE c.standing BETWEEN 1 AND scoring.eligible AND (c.popularity > 0 OR s.part IS NOT NULL OR l.place IS NOT NULL)
        ),
        -- Step 6: rank them. Somebody of whom nothing is known gets them by popularity.
        ranked AS (
            SELECT number, mark, gained, part, place::integer,
                   -- All items without rows form the group 0, which has a cap of its own.
                   CASE WHEN popularity = 0 THEN groups || 0 ELSE groups END AS groups,
                   CASE WHEN is_known THEN coalesce(gained, 0) + coalesce(popular_gain * popularity, bias) + fade * from_history
                        ELSE popularity END AS score
            FROM estimates
            ORDER BY score DESC, place, coalesce(part, 0) + bias DESC, standing
        )
        -- Step 7: take the first that are on offer. An entry keeps the night's reason, unless the visit has raised it.
        -- Postgres refuses to round a tiny score to a real.
        SELECT ROW(
            item_id, CASE WHEN abs(score) < 1e-37 THEN 0 ELSE score END,
            CASE WHEN place IS NOT NULL OR abs(part) >= 0.1 * score THEN 'personal' ELSE 'popular' END,
            CASE WHEN place * list.width <= length(list.reasons) AND coalesce(gained, 0) <= 0
                 THEN (SELECT r.item_id FROM shown_item(packed_at(list.reasons, list.width, place), banned) AS r)
                 ELSE reasons[material_place(mark, score)] END,
            groups
        )::candidate_item
        FROM (SELECT *, (SELECT s.item_id FROM shown_item(ranked.number, '{}') AS s) FROM ranked OFFSET 0) AS looked_up
        WHERE item_id IS NOT NULL
        LIMIT depth
    );
END
$body$;

COMMENT ON FUNCTION request_scores IS 'Internal: the best candidates for a user, from the published weights and history.';
