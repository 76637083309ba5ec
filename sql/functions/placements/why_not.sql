-- An item's rank in a list, or the rule that keeps it out. `ease explain` puts that into words.
--
-- Without a placement, the list is that of `recommend_now`. A rank beyond the list's length is where the item stands in line.
CREATE OR REPLACE FUNCTION why_not(
    placement text, user_id {{user_id}}, item {{item_id}}, items {{item_id}}[], among {{item_id}}[], segment text,
    INOUT version integer, OUT arm text, OUT rank integer, OUT k integer, OUT source text, OUT rule text, OUT until timestamptz, OUT other {{item_id}}
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off AS $body$
#variable_conflict use_column
DECLARE
    request page_view;
    wanted {{item_id}} := comparable_item(item);
    numbered numbered_items;
    terms item_terms;
    history shared_histories;
    entries candidate_item[];
    ids {{item_id}}[];
BEGIN
    IF placement IS NULL THEN
        request.scoring := scoring_of(version);
        request.user_id := comparable_user(user_id);
        request.banned := ARRAY(SELECT b.number FROM bans_of(request.user_id) AS b);
        request.left_out := CASE WHEN (request.scoring).excludes_seen THEN comparable_items(items) END;
        entries := ARRAY(
            SELECT ROW(r.item_id, r.score, r.source, NULL, NULL)::candidate_item
            FROM recommend_now(user_id, items, NULL::{{item_id}}[], CASE WHEN cardinality(items) > 0 THEN 1000 ELSE 100000 END, '{}'::{{item_id}}[], why_not.version) AS r
        );
    ELSE
        request := page_view_of(placement, user_id, items, among, segment, '{}'::{{item_id}}[]);
        entries := placed_items(request);
        k := (request.spot).k;
    END IF;
    version := (request.scoring).version;
    arm := request.arm;
    SELECT e.ordinality, e.source INTO rank, source FROM unnest(entries) WITH ORDINALITY AS e WHERE comparable_item(e.item_id) = wanted;
    IF FOUND THEN
        RETURN;
    END IF;

    ids := ARRAY(SELECT e.item_id FROM unnest(entries) AS e);
    SELECT * INTO numbered FROM numbered_items AS i WHERE comparable_item(i.item_id) = wanted;
    SELECT * INTO terms FROM item_terms AS t WHERE t.version = (request.scoring).version AND t.number = numbered.number;
    SELECT h.* INTO history FROM personal_lists AS l JOIN shared_histories AS h USING (history)
    WHERE l.version = (request.scoring).version AND comparable_user(l.user_id) = request.user_id;
    rule := CASE
        WHEN request.arm = 'external' THEN 'external'
        WHEN NOT coalesce(numbered.is_offered, (SELECT NOT r.is_set FROM rule_records AS r WHERE r.name = 'stock')) THEN 'stock'
        WHEN numbered.number = ANY (request.banned) THEN 'ban'
        WHEN wanted = ANY (request.left_out) THEN 'page'
        WHEN wanted <> ALL (request.among) THEN 'among'
        WHEN numbered.number = ANY (history.declined) THEN 'declined'
        WHEN (request.spot).list = 'again' AND (numbered.number = ANY (history.items)) IS NOT TRUE THEN 'not_had'
        WHEN ((request.spot).list IN ('again', 'search')) IS NOT TRUE AND (request.scoring).excludes_seen
         AND numbered.number = ANY (history.items) THEN 'seen'
        ELSE coalesce(placement_obstacle(request, numbered.item_id, ids), CASE
            WHEN wanted = ANY (request.resting) THEN 'rest'
            WHEN terms.number IS NULL OR terms.standing < 0 THEN 'unknown'
            WHEN terms.standing > (request.scoring).eligible THEN 'left_out'
        END)
    END;

    IF rule = 'rest' THEN
        SELECT r.until INTO until FROM resting_items(request) AS r WHERE r.item_id = wanted;
    ELSIF rule = 'never_together' THEN
        SELECT min(o.item_id::text) INTO other FROM apart_pairs AS a JOIN numbered_items AS o ON o.number = a.other
        WHERE a.placement = why_not.placement AND a.number = numbered.number
          AND comparable_item(o.item_id) = ANY (comparable_items(ids || items));
    ELSIF rule IS NULL THEN
        -- A cap is the cause only if the item's group is full in the list as it stands.
        SELECT CASE WHEN name < 0 THEN 'family_cap' ELSE 'category_cap' END INTO rule
        FROM unnest(request.held || ARRAY(
            SELECT unnest(t.groups) FROM item_terms AS t JOIN numbered_items AS i USING (number)
            WHERE t.version = (request.scoring).version AND i.item_id = ANY (ids)
        )) AS name
        WHERE name = ANY (terms.groups)
        GROUP BY name HAVING count(*) >= CASE WHEN name < 0 THEN (request.scoring).family_cap ELSE (request.scoring).category_cap END;
    END IF;
    IF rule IS NULL AND placement IS NOT NULL THEN
        request.spot.k := k + 1000;
        request.spot.explore := 0;
        request.spot.has_campaigns := false;
        entries := ARRAY(SELECT e FROM unnest(placed_items(request)) AS e WHERE e.item_id <> ALL (ids));
        SELECT cardinality(ids) + e.ordinality INTO rank FROM unnest(entries) WITH ORDINALITY AS e WHERE comparable_item(e.item_id) = wanted;
    END IF;
END
$body$;

COMMENT ON FUNCTION why_not IS 'Internal: an item''s rank in a list, or the rule that keeps it out.';
