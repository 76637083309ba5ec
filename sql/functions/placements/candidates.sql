-- Step 3 of recommend_at: the entries that the placement's list offers, best first.

-- This weighs the candidates' order against that of `among`, by reciprocal rank fusion (Cormack and others, 2009).
CREATE OR REPLACE FUNCTION in_given_order(candidates candidate_item[], among {{item_id}}[], weight float8) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_nestloop = off AS $body$
BEGIN
    RETURN ARRAY(
        SELECT ROW(c.item_id, c.score, c.source, c.because_item_id, c.groups)::candidate_item
        FROM unnest(candidates) WITH ORDINALITY AS c
        JOIN (SELECT id, min(place) AS place FROM unnest(among) WITH ORDINALITY AS given (id, place) GROUP BY id) AS g
          ON g.id = comparable_item(c.item_id)
        ORDER BY weight / (10 + g.place) + (1 - weight) / (10 + c.ordinality) DESC, g.place
    );
END
$body$;

-- At least `depth` of them, unless there are no more.
CREATE OR REPLACE FUNCTION list_candidates(
    request page_view, among {{item_id}}[], history shared_histories, list personal_lists, blocked integer[], depth bigint
) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    scoring version_scoring := request.scoring;
    kind text := (request.spot).list;
    candidates candidate_item[] := '{}';
BEGIN
    IF kind IN ('personal', 'search') THEN
        RETURN request_scores(scoring, request.user_id, request.visited, among, blocked, kind = 'search', depth);
    END IF;
    blocked := blocked || history.declined;
    IF kind = 'again' THEN
        RETURN again_candidates(scoring, history, list, among, request.banned, blocked, depth);
    END IF;
    blocked := blocked || request.banned || CASE WHEN scoring.excludes_seen THEN history.items END;
    IF kind <> 'popular' THEN
        candidates := item_list_scores(scoring, kind = 'together', request.visited, among, request.banned, blocked, depth);
    END IF;
    IF cardinality(candidates) < depth AND (kind IN ('popular', 'basket') OR request.among IS NOT NULL) THEN
        candidates := candidates || popular_candidates(scoring, request.segment, among, blocked, depth);
    END IF;
    RETURN candidates;
END
$body$;

-- Somebody who has had little keeps those of their first entries that have a reason. Their segment's list comes next.
CREATE OR REPLACE FUNCTION segment_candidates(request page_view, history shared_histories, own candidate_item[])
RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    IF request.segment IS NULL OR (request.spot).list <> 'personal' OR cardinality(history.items) > 3 THEN
        RETURN own;
    END IF;
    RETURN (
        SELECT ARRAY(SELECT c FROM unnest(own[:(request.spot).k]) AS c WHERE c.because_item_id IS NOT NULL) || stored_candidates(
            request.scoring, l.items, l.width, l.scores, NULL::varbit, 'popular'::text, request.banned,
            history.declined || CASE WHEN (request.scoring).excludes_seen THEN history.items END,
            request.among, request.left_out || request.resting, NULL::bigint
        )
        FROM segment_lists AS l WHERE l.version = (request.scoring).version AND l.segment = request.segment
    ) || own;
END
$body$;

-- The given items for which nothing speaks. Among search results, even one that we have never heard of stays.
CREATE OR REPLACE FUNCTION filling_candidates(request page_view, among {{item_id}}[], scored candidate_item[]) RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    left_out {{item_id}}[] := request.left_out || request.resting || ARRAY(SELECT comparable_item(item_id) FROM unnest(scored));
BEGIN
    IF (request.spot).list <> 'search' THEN
        RETURN unscored_items(request.scoring, request.user_id, among, left_out);
    END IF;
    RETURN ARRAY(
        SELECT ROW(coalesce(i.item_id, g.id), NULL, 'popular', NULL, '{}')::candidate_item
        FROM unnest(among) WITH ORDINALITY AS g (id, place)
        LEFT JOIN LATERAL (SELECT * FROM numbered_items WHERE comparable_item(item_id) = g.id LIMIT 1) AS i ON true
        WHERE g.id NOT IN (SELECT unnest(left_out))
          AND coalesce(i.is_offered AND i.number <> ALL (request.banned), (SELECT NOT is_set FROM rule_records WHERE name = 'stock'))
        ORDER BY g.place
    );
END
$body$;

COMMENT ON FUNCTION in_given_order IS 'Internal: candidates, in a blend of their own order and the given one.';
COMMENT ON FUNCTION list_candidates IS 'Internal: the best candidates of a placement''s list.';
COMMENT ON FUNCTION segment_candidates IS 'Internal: puts the segment''s list before what is merely popular.';
COMMENT ON FUNCTION filling_candidates IS 'Internal: the given items that have no score.';
