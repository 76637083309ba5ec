-- These functions split the score that a request gives an item. They ask the functions of scores/ for each part.

-- This gives what one item's score starts from, and its row of ranked_items.
--
-- A source reads only as many weights as it needs to fill its list, so all of its efforts are tried.
--
--   shown  the score that the list gave the item, or NULL if it is not on the list
CREATE OR REPLACE FUNCTION scored_alone(
    request list_request,
    item integer,
    shown real,
    OUT inputs score_inputs,
    OUT score float8,
    OUT gained float8
) LANGUAGE plpgsql STABLE AS $body$
DECLARE
    list personal_lists := (request.asker).list;
    history shared_histories := (request.asker).history;
    effort record;
    tried score_inputs;
    result record;
BEGIN
    FOR effort IN
        SELECT *
        FROM (VALUES ({{full_items}}, {{full_weights}}), ({{light_items}}, {{light_weights}}), (0, 0))
            AS e (most_items, most_weights)
    LOOP
        tried := score_inputs_of(request, list, history, 1::bigint, effort.most_items, effort.most_weights);
        tried.among := ARRAY[item];
        tried.among_ids := NULL;
        SELECT r.score, r.gained INTO result FROM ranked_items(tried, list, history, scope => 'among'::text) AS r;
        IF score IS NULL OR abs(result.score - shown) < abs(score - shown) THEN
            inputs := tried;
            score := result.score;
            gained := coalesce(result.gained, 0);
        END IF;
    END LOOP;
END
$body$;

COMMENT ON FUNCTION scored_alone IS 'Internal: one item''s score in a request, and what it starts from.';

-- This gives what each origin has added to an item since the night.
CREATE OR REPLACE FUNCTION gains_by_origin(inputs score_inputs, item integer)
RETURNS TABLE (origin integer, part float8)
LANGUAGE sql STABLE AS $body$
    SELECT inputs.origins[place], sum(gained)
    FROM (
        SELECT place, w.gained
        FROM generate_subscripts(inputs.origins, 1) AS place, weighted_terms(
            inputs.version,
            inputs.origins[place:place],
            inputs.strengths[place:place],
            inputs.gains[place:place],
            inputs.depths[place:place],
            inputs.reasons[place:place],
            among => ARRAY[item]
        ) AS w
        UNION ALL
        -- A term is marked with its origin only if that has a reason, so each origin is given one.
        SELECT place_of(v.mark), v.gained
        FROM numbered_items AS i, visit_terms(
            inputs.version,
            inputs.latest,
            inputs.origins,
            array_fill(i.item_id, ARRAY[coalesce(cardinality(inputs.origins), 0)]),
            inputs.similar_gain,
            inputs.together_gain
        ) AS v
        WHERE i.number = item AND v.number = item
    ) AS terms
    GROUP BY place
$body$;

COMMENT ON FUNCTION gains_by_origin IS 'Internal: what each of the asker''s own items has added to an item''s score.';

-- This splits a score that a request works out on the spot. It has no row if the request cannot score the item.
--
--   shown   as scored_alone takes it
--   source  as the record ScorePart of the Python client describes it
CREATE OR REPLACE FUNCTION scored_parts(request list_request, item integer, shown real)
RETURNS TABLE (source text, origin integer, part float8)
LANGUAGE plpgsql STABLE AS $body$
DECLARE
    alone record := scored_alone(request, item, shown);
    inputs score_inputs := alone.inputs;
    terms record;
    rest float8 := coalesce(shown, alone.score);
    by_itself float8;
    interests asker_interests := inputs.interests;
    -- Any other origin is one of the night's interests. It gains only what a visit's fade has taken from it.
    fresh integer[] := inputs.latest || ARRAY(
        SELECT i.number
        FROM unnest(interests.strongest, interests.weights, interests.night_weights) AS i (number, now, nightly)
        WHERE i.now <> i.nightly
    );
    given_back float8 := 0;
BEGIN
    IF rest IS NULL THEN
        RETURN;
    END IF;
    SELECT * INTO terms FROM terms_of(inputs.version, item);
    FOR source, origin, part IN
        WITH by_origin AS (SELECT * FROM gains_by_origin(inputs, item))
        SELECT 'own', g.origin, g.part FROM by_origin AS g
        UNION ALL
        -- What no origin has added comes from the asker's interest in this very item.
        SELECT 'own_interest', item, alone.gained - coalesce(sum(g.part), 0) FROM by_origin AS g
        UNION ALL
        SELECT 'trending', NULL, t.part * terms.boost FROM trend_terms(inputs.today) AS t WHERE t.number = item
        UNION ALL
        SELECT 'next', p.origin, p.part * terms.boost FROM pair_terms(inputs.today) AS p WHERE p.number = item
    LOOP
        CONTINUE WHEN part IS NULL;
        rest := rest - part;
        IF source IN ('trending', 'next') OR origin = ANY (fresh) THEN
            RETURN NEXT;
        ELSE
            given_back := given_back + part;
        END IF;
    END LOOP;

    IF ((request.asker).list).history IS NULL THEN
        RETURN QUERY VALUES ('popularity', NULL::integer, rest + given_back);
        RETURN;
    END IF;
    -- A visit changes how much the history counts, and what the item scores by itself.
    by_itself := coalesce(inputs.popular_gain * terms.popularity, terms.bias);
    part := terms.bias + (rest - by_itself) / inputs.fade;
    RETURN QUERY VALUES ('night', NULL::integer, part), ('fade', NULL, rest + given_back - part);
END
$body$;

COMMENT ON FUNCTION scored_parts IS 'Internal: the parts of a score that is worked out on the spot.';

-- This splits the score that an entry's source gave it. An item that is not listed has only its number.
CREATE OR REPLACE FUNCTION entry_parts(request list_request, entry list_entry)
RETURNS TABLE (source text, origin integer, part float8)
LANGUAGE plpgsql STABLE AS $body$
BEGIN
    part := entry.score;
    IF entry.number IS NULL OR request.arm = 'external' OR (entry.source IS NOT NULL AND entry.score IS NULL) THEN
        RETURN;
    ELSIF NOT 'scores' = ANY ((request.kind).sources) THEN
        IF entry.source IS NULL THEN
            IF narrows(request.rules) THEN
                -- Such a list is filled up, as rules/filling.sql has it.
                request.kind := list_kind_of((request.placement).list);
            END IF;
            request.among := ARRAY(
                SELECT comparable_item(i.item_id) FROM numbered_items AS i WHERE i.number = entry.number
            );
            SELECT e.score, e.source INTO part, entry.source FROM unnest(candidates_of(request, 1::bigint)) AS e;
        END IF;
        source := CASE WHEN entry.source = 'popular' THEN 'popularity' ELSE 'list' END;
        RETURN QUERY SELECT source, origin, part WHERE part IS NOT NULL;
    ELSIF entry.source <> 'personal' AND EXISTS (
        SELECT FROM unnest(popular_entries(request, depth => NULL::bigint)) AS e
        WHERE e.number = entry.number AND abs(e.score - entry.score) <= 1e-6 * abs(e.score)
    ) THEN
        source := 'popularity';
        RETURN NEXT;
    ELSIF has_nothing_to_score(request) AND ((request.asker).list).history IS NOT NULL THEN
        source := 'night';
        RETURN NEXT;
    ELSE
        RETURN QUERY SELECT * FROM scored_parts(request, entry.number, entry.score);
    END IF;
END
$body$;

COMMENT ON FUNCTION entry_parts IS 'Internal: the parts of an entry''s score.';

-- This makes a list, and splits one item's score in it. One statement must do both, since today's terms fade.
--
--   k         the length of the list of recommend_now; a placement has its own
--   rank      the item's rank, if it is among those k
--   parts     an array of objects with the fields of the Python client's record ScorePart
--   taken_at  when the asker had, declined or saw the item, if the night does not know of that
--
-- The other arguments are those of why_not.
CREATE OR REPLACE FUNCTION score_parts(
    placement text,
    user_id {{user_id}},
    item {{item_id}},
    items {{item_id}}[],
    among {{item_id}}[],
    segment text,
    version integer,
    visitor text,
    k integer,
    OUT rank integer,
    OUT source text,
    OUT parts jsonb,
    OUT taken_at timestamptz
) LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET jit = off
SET enable_seqscan = off
AS $body$
DECLARE
    wanted {{item_id}}{{item_id_collation}} := comparable_item(item);
    request list_request;
    entry list_entry;
    factor float8;
BEGIN
    IF placement IS NULL THEN
        request := request_of(
            kind => list_kind_of('recommend_now'::text),
            scoring => scoring_of(version),
            k => k,
            items => given_items('items'::text, items),
            among => NULL::{{item_id}}[],
            excluded => NULL::{{item_id}}[]
        );
        request := for_user(request, user_id);
        SELECT r.rank, r.score, r.source INTO rank, entry.score, entry.source
        FROM recommend_now(user_id, items, NULL::{{item_id}}[], k, NULL::{{item_id}}[], score_parts.version) AS r
        WHERE comparable_item(r.item_id) = wanted;
    ELSE
        request := placement_request(
            placement, user_id, given_visitor(visitor), items, among, segment,
            exclude => NULL::{{item_id}}[],
            page => NULL::page_so_far
        );
        SELECT e.ordinality, e.score, e.source INTO rank, entry.score, entry.source
        FROM unnest(placed_entries(request)) WITH ORDINALITY AS e
        WHERE comparable_item(e.item_id) = wanted;
        request := with_history(request);
    END IF;
    source := entry.source;
    entry.number := (SELECT i.number FROM offer_of(wanted) AS i);
    IF (request.rules).has_boost THEN
        factor := nullif(factor_of(request.rules, entry.number), 1);
        entry.score := as_real(entry.score / coalesce(nullif(factor, 0), 1));
    END IF;

    SELECT coalesce(jsonb_agg(to_jsonb(named)), '[]') INTO parts
    FROM (
        SELECT p.source, (SELECT i.item_id::text FROM numbered_items AS i WHERE i.number = p.origin) AS item_id, p.part
        FROM entry_parts(request, entry) AS p
    ) AS named;
    IF factor IS NOT NULL AND parts <> '[]' THEN
        parts := parts || boost_part(request.rules, factor, parts);
    END IF;
    SELECT to_timestamp(max(e.latest)) INTO taken_at
    FROM unnest(uncounted_events(request.asker, request.scoring)) AS e
    WHERE e.number = entry.number AND e.is_news AND is_of_source(e.kind);
END
$body$;

COMMENT ON FUNCTION score_parts IS 'Internal: the parts of the score that a request gives an item now.';
