-- The second step of a request gathers the candidates, best first.
--
-- A source is a function in sources/ that takes the request and a depth, and gives an array of list_entry.
--
--   - It gives its best `depth` items in order, each once, or all that it has.
--   - It gives only items that allowed_item lets through, which also finds their ids.
--   - What a version knows of an item, such as its popularity and its boost, is in the table item_terms. It can rank
--     the items whose standing is between 1 and (request.scoring).ranked.
--   - An entry's groups are with_new_item_group(groups, popularity) of that row, or else empty. The caps go by them.
--   - An entry's source is 'personal' if the user or the page's items speak for it, and else 'viewed', 'popular' or 'new'.
--     admit makes reminders of those that the asker has viewed.
--   - Its score is only shown, and may be NULL. The order of the array is what counts.

-- This gives at least `depth` candidates, or all that there are. A source adds its own once the earlier ones have run
-- out.
CREATE OR REPLACE FUNCTION candidates_of(request list_request, depth bigint) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    source text;
    added list_entry[];
    candidates list_entry[] := '{}';
BEGIN
    FOREACH source IN ARRAY (request.kind).sources LOOP
        CASE source
            WHEN 'scores' THEN
                added := scored_entries(request, depth);
            WHEN 'similar', 'together' THEN
                added := neighbor_entries(request, depth, is_together => source = 'together');
            WHEN 'cart' THEN
                added := cart_entries(request, depth);
            WHEN 'popular list' THEN
                added := popular_entries(request, depth);
            WHEN 'popular items' THEN
                added := all_popular_entries(request, depth);
            WHEN 'history' THEN
                added := again_entries(request, depth);
            WHEN 'viewed' THEN
                added := viewed_entries(request, depth);
            WHEN 'newest' THEN
                added := newest_entries(request, depth);
            ELSE
                RAISE EXCEPTION 'candidates_of has no WHEN for the source "%"', source;
        END CASE;
        IF cardinality(candidates) > 0 THEN
            added := ARRAY(
                SELECT e FROM unnest(added) AS e WHERE e.number NOT IN (SELECT c.number FROM unnest(candidates) AS c)
            );
        END IF;
        candidates := candidates || added;
        EXIT WHEN cardinality(candidates) >= depth;
    END LOOP;
    RETURN candidates;
END
$body$;

COMMENT ON FUNCTION candidates_of IS 'Internal: the best candidates of a request''s sources.';

-- This gives candidates that cost little and most often fill a personal list. It gives NULL where there is no such way.
--
--   is_alone  the list has no entries yet
CREATE OR REPLACE FUNCTION shortcut_candidates(request list_request, depth bigint, is_alone boolean)
RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    among {{item_id}}[];
    best list_entry[];
BEGIN
    IF has_nothing_to_score(request) THEN
        IF caps_groups(request.scoring) THEN
            IF is_alone AND (request.placement).explore = 0 AND NOT wants_segment(request) THEN
                -- A stored list keeps the caps by itself, so its groups need not be looked up while nothing shares the
                -- page with it. This changes only our own copy of the request.
                request.scoring := without_caps(request.scoring);
            END IF;
        END IF;
        IF ((request.asker).list).history IS NULL THEN
            RETURN popular_entries(request, depth);
        END IF;
        -- The night's list keeps the caps already, so only a placement's own rules drop many of its entries.
        RETURN night_entries(request, CASE WHEN NOT has_own_rules(request) THEN request.k::bigint END);
    END IF;

    -- Where among is much of the catalogue, the best of all items hold enough of it. That spares looking each one up.
    IF cardinality(request.among) > greatest(2000, (request.scoring).eligible / 5)
       AND (
           cardinality(request.visited) > 0
           OR cardinality(((request.asker).list).scores) > 0
           OR (request.asker).has_news
       ) THEN
        among := request.among;
        request.among := NULL;
        best := scored_entries(request, 10::bigint * request.k);
        -- IS TRUE has the planner hash the ids and keep the entries' order, where it would otherwise choose a join.
        RETURN ARRAY(
            SELECT e FROM unnest(best) AS e WHERE (comparable_item(e.item_id) IN (SELECT unnest(among))) IS TRUE
        );
    END IF;
    RETURN NULL;
END
$body$;

COMMENT ON FUNCTION shortcut_candidates IS 'Internal: the candidates of a personal list that cost least.';

-- This puts the other items of `among` after the candidates, for a list that would stay short.
CREATE OR REPLACE FUNCTION with_last_resort(request list_request, candidates list_entry[]) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    request.blocked_ids := request.blocked_ids || ARRAY(SELECT comparable_item(e.item_id) FROM unnest(candidates) AS e);
    CASE (request.kind).last_resort
        WHEN 'unscored items' THEN
            RETURN candidates || unscored_entries(request);
        WHEN 'given items' THEN
            RETURN candidates || given_entries(request);
    END CASE;
END
$body$;

COMMENT ON FUNCTION with_last_resort IS 'Internal: candidates, and then the given items for which nothing speaks.';
