-- The best `depth` candidates for a user during a request, under today's rules and before the caps.
--
-- Without `among`, they come from the night's list, from what the weights reach and from the popular items. With
-- `keeps_seen`, items that the user has had stay in.
--
-- The night's list has what the history adds, exactly. So while it can fill the page, the few weights that are read
-- serve the visit, and no popular item is looked up. `spares` allows that.
--
-- Nested loops are off. The planner takes every array for a short one, and a loop over two long ones costs their product.
CREATE OR REPLACE FUNCTION request_scores(
    scoring version_scoring, who {{user_id}}, visited integer[], among {{item_id}}[], left_out integer[],
    keeps_seen boolean, depth bigint, spares boolean DEFAULT true
) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $body$
DECLARE
    list personal_lists;
    history shared_histories;
    banned integer[] := ARRAY(SELECT b.number FROM bans_of(who) AS b);
    fade float8 := 1;  -- the factor on the history, once the user has been back
    last_score float8;  -- of the night's list
    blocked integer[];
    wanted integer[];  -- Those of `among` that may be shown have these numbers, and these ids.
    wanted_ids {{item_id}}[];
    reach bigint := depth + 10;  -- how many candidates each way of finding them gives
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
    best candidate_item[];
BEGIN
    SELECT * INTO list FROM personal_lists AS l WHERE l.version = scoring.version AND comparable_user(l.user_id) = who;
    SELECT * INTO history FROM shared_histories AS h WHERE h.history = list.history;
    list.items := list.items || B'';
    last_score := list.scores[cardinality(list.scores)];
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
    IF among IS NOT NULL THEN
        SELECT coalesce(array_agg(number), '{}'), array_agg(item_id) INTO wanted, wanted_ids FROM numbered_items
        WHERE comparable_item(item_id) = ANY (among) AND is_offered AND number NOT IN (SELECT unnest(blocked));
    END IF;

    spares := spares AND among IS NULL AND last_score IS NOT NULL AND cardinality(list.scores) >= depth;
    SELECT * INTO numbers, strengths, gains, depths, reasons FROM request_sources(
        history, list, latest, fade, visit_weight, banned,
        most_sources => CASE WHEN spares THEN 6 ELSE 30 END, most_weights => CASE WHEN spares THEN 400 ELSE 2000 END
    );
    is_known := numbers IS NOT NULL OR last_score IS NOT NULL;

    best := ARRAY(
        -- Step 3: add the terms up for each item, with the user's chance of wanting their own items again.
        WITH sums AS (
            SELECT number, sum(part) AS part, sum(gained) AS gained, max(mark) AS mark
            FROM (
                SELECT * FROM weighted_terms(scoring.version, numbers, strengths, gains, depths, reasons, wanted)
                UNION ALL
                SELECT * FROM visit_terms(
                    scoring.version, latest, numbers, reasons, visit_scale * scoring.visit_gains[2], visit_scale * scoring.visit_gains[3]
                )
                UNION ALL
                SELECT number, fade * list.again_unit * chance, 0, NULL FROM history_entries(history, list) WHERE list.again_unit > 0
            ) AS parts
            GROUP BY number
        ),
        reached AS MATERIALIZED (
            SELECT * FROM sums FULL JOIN (
                SELECT packed_at(list.items, list.width, place) AS number, list.scores[place]::float8 AS listed, place
                FROM (SELECT generate_series(1, cardinality(list.scores)) AS place) AS places
            ) AS night USING (number)
        ),
        -- Step 4: gather the candidates. Each costs two lookups, so they are picked by what is known without any.
        candidates AS MATERIALIZED (
            SELECT unnest(wanted) AS number, unnest(wanted_ids) AS item_id
            UNION (
                SELECT number, item_id FROM (
                    SELECT *, (SELECT s.item_id FROM shown_item(by_guess.number, '{}'::integer[]) AS s) FROM (
                        SELECT number, place, part, coalesce(gained, 0) + coalesce(fade * listed, least(part - gained, fade * last_score)) AS guess
                        FROM reached WHERE among IS NULL ORDER BY guess DESC, place, part DESC OFFSET 0
                    ) AS by_guess WHERE number NOT IN (SELECT unnest(blocked)) ORDER BY guess DESC, place, part DESC OFFSET 0
                ) AS looked_up
                WHERE item_id IS NOT NULL ORDER BY guess DESC, place, part DESC FETCH FIRST (reach) ROWS WITH TIES
            ) UNION (
                -- The items that stand first score most without any weight.
                SELECT * FROM (
                    SELECT number, (SELECT s.item_id FROM shown_item(by_bias.number, '{}'::integer[]) AS s) FROM (
                        SELECT (SELECT f.number FROM item_terms AS f WHERE f.standing = counted.standing AND f.version = scoring.version)
                        FROM (SELECT generate_series(1, scoring.eligible) AS standing WHERE among IS NULL AND NOT spares) AS counted OFFSET 0
                    ) AS by_bias WHERE number NOT IN (SELECT unnest(blocked)) OFFSET 0
                ) AS looked_up
                WHERE item_id IS NOT NULL LIMIT reach
            )
        ),
        -- Step 5: find what the history gives each candidate. For one on the night's list, that is known exactly. Any
        -- other scored no more than the list's last entry, unless a cap, the stock or the user's having had it kept it out.
        estimates AS (
            SELECT t.*, c.item_id, r.part, r.gained, r.mark, r.place, coalesce(
                r.listed - t.bias,
                least(coalesce(r.part - r.gained, 0) / fade, CASE
                    WHEN cardinality(t.groups) = 0 AND t.standing <= scoring.eligible
                     AND NOT (keeps_seen AND t.number IN (SELECT unnest(history.items) WHERE scoring.excludes_seen))
                    THEN last_score - t.bias
                END)
            ) AS from_history
            FROM (SELECT * FROM item_terms WHERE version = scoring.version AND number = ANY (ARRAY(SELECT number FROM candidates)) OFFSET 0) AS t
            JOIN candidates AS c ON c.number = t.number
            LEFT JOIN reached AS r ON r.number = c.number
            WHERE t.standing BETWEEN 1 AND scoring.ranked AND (t.popularity > 0 OR r.number IS NOT NULL)
        ),
        -- Step 6: rank them. Somebody of whom nothing is known gets them by popularity.
        ranked AS (
            SELECT item_id, mark, gained, part, place,
                   -- All items without rows form the group 0, which has a cap of its own.
                   CASE WHEN popularity = 0 THEN groups || 0 ELSE groups END AS groups,
                   CASE WHEN is_known THEN coalesce(gained, 0) + coalesce(popular_gain * popularity, bias) + fade * from_history
                        ELSE popularity END AS score
            FROM estimates
            ORDER BY score DESC, place, coalesce(part, 0) + bias DESC, standing
            LIMIT depth
        )
        -- Step 7: an entry keeps the night's reason, unless the visit has raised it. Postgres refuses to round a tiny
        -- score to a real.
        SELECT ROW(
            item_id, CASE WHEN abs(score) < 1e-37 THEN 0 ELSE score END,
            CASE WHEN place IS NOT NULL OR abs(part) >= 0.1 * score THEN 'personal' ELSE 'popular' END,
            CASE WHEN place * list.width <= length(list.reasons) AND coalesce(gained, 0) <= 0
                 THEN (SELECT r.item_id FROM shown_item(packed_at(list.reasons, list.width, place), banned) AS r)
                 ELSE reasons[material_place(mark, score)] END,
            groups
        )::candidate_item
        FROM ranked
    );
    IF spares AND cardinality(best) < depth THEN  -- Today's rules have taken too much of the night's list.
        RETURN request_scores(scoring, who, visited, among, left_out, keeps_seen, depth, spares => false);
    END IF;
    RETURN best;
END
$body$;

COMMENT ON FUNCTION request_scores IS 'Internal: the best candidates for a user, from the published weights and history.';
