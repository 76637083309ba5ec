-- Step 4 of recommend_at: the campaigns, and after them as many of the list's candidates as fill the placement.
CREATE OR REPLACE FUNCTION listed_items(request page_view, campaigns candidate_item[], history shared_histories, list personal_lists)
RETURNS candidate_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    spot placement_records := request.spot;
    scoring version_scoring := request.scoring;
    among {{item_id}}[] := request.among;
    is_ordered boolean := among IS NOT NULL AND spot.given_order > 0;
    -- Rules and caps drop some candidates, so more are fetched than are needed.
    depth bigint := CASE WHEN is_ordered THEN cardinality(among) + 1
        WHEN coalesce(scoring.category_cap, scoring.family_cap, spot.eligible) IS NOT NULL OR spot.has_pairs THEN 3 * spot.k ELSE spot.k END;
    blocked integer[];
    candidates candidate_item[];
    chosen candidate_item[];
BEGIN
    -- Most often the night's list is enough, and nothing is scored. It keeps the caps already, so few of it are dropped.
    IF spot.list = 'personal' AND among IS NULL AND cardinality(request.visited) = 0 THEN
        candidates := stored_candidates(
            scoring, list.items, list.width, list.scores, list.reasons, 'personal'::text, request.banned, request.apart, NULL::{{item_id}}[],
            request.left_out || request.resting, CASE WHEN spot.eligible IS NULL AND NOT spot.has_pairs THEN spot.k::bigint END
        );
        IF list.history IS NULL THEN
            SELECT stored_candidates(
                scoring, l.items, l.width, l.scores, NULL::varbit, 'popular'::text, request.banned, request.apart, NULL::{{item_id}}[],
                request.left_out, depth
            ) INTO candidates FROM popular_list(scoring.version, request.segment) AS l WHERE cardinality(request.resting) = 0;
        END IF;
        chosen := admitted_items(request, campaigns, segment_candidates(request, history, candidates), spot.k);
        IF cardinality(chosen) = spot.k THEN
            RETURN chosen;
        END IF;
    END IF;

    blocked := item_numbers_of(scoring.version, request.left_out || request.resting) || request.apart;
    LOOP
        -- A few eligible items are scored directly. Many are found among the best of all, or else scored after all.
        IF among IS NULL AND spot.eligible IS NOT NULL AND (spot.eligible <= 2000 OR depth >= 1000) THEN
            among := ARRAY(
                SELECT (SELECT comparable_item(i.item_id) FROM numbered_items AS i WHERE i.number = e.number) FROM placement_items AS e
                WHERE e.placement = spot.name AND e.segment IN ('', request.segment) ORDER BY 1
            );
        END IF;
        candidates := list_candidates(request, among, history, list, blocked, depth);
        EXIT WHEN is_ordered;
        chosen := admitted_items(request, campaigns, segment_candidates(request, history, candidates), spot.k);
        IF cardinality(chosen) = spot.k THEN
            RETURN chosen;
        END IF;
        -- Caps that no list can fill must not cost a pass over a large catalogue.
        EXIT WHEN (cardinality(candidates) < depth AND (among IS NOT NULL OR spot.eligible IS NULL))
            OR (among IS NULL AND (depth >= 5000 OR cardinality(chosen) - cardinality(campaigns) >= scoring.longest_list));
        depth := depth * 10;
    END LOOP;

    -- A page that would stay short takes more new items, and then those for which nothing speaks.
    IF among IS NOT NULL AND (request.among IS NOT NULL OR spot.list IN ('personal', 'popular', 'basket')) AND spot.list <> 'again' THEN
        request.scoring.new_item_cap := NULL;
        candidates := segment_candidates(request, history, candidates) || filling_candidates(request, among, candidates);
    END IF;
    IF is_ordered THEN
        candidates := in_given_order(candidates, among, spot.given_order);
    END IF;
    RETURN admitted_items(request, coalesce(CASE WHEN NOT is_ordered THEN chosen END, campaigns), candidates, spot.k);
END
$body$;

COMMENT ON FUNCTION listed_items IS 'Internal: fills a placement from its list.';
