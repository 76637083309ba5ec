-- The last step of a request fills the list. This is the only loop that asks for more candidates.
--
--   request          it must have passed with_exclusions
--   leading_entries  those that stand in the list whatever the candidates are, such as campaigns
CREATE OR REPLACE FUNCTION fill_list(request list_request, leading_entries list_entry[]) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    kind list_kind := request.kind;
    -- Caps and rules drop some candidates, so more are fetched than the list has places.
    depth bigint := request.k::bigint * CASE
        WHEN has_own_rules(request.placement) OR caps_groups(request.scoring) THEN kind.surplus
        ELSE 1
    END;
    candidates list_entry[];
    is_endless boolean;
    chosen list_entry[];
BEGIN
    IF kind.has_shortcut THEN
        candidates := shortcut_candidates(request, depth, is_alone => cardinality(leading_entries) = 0);
    END IF;
    IF candidates IS NOT NULL THEN
        chosen := (admit(request, leading_entries, with_segment(request, candidates), request.k)).chosen;
        IF cardinality(chosen) = request.k THEN
            RETURN chosen;
        END IF;
        request := with_history(request);
    END IF;

    -- These sources can go through the whole catalogue. Any other runs out soon.
    is_endless := kind.sources && '{scores, popular items}'::text[];
    LOOP
        -- A placement's few eligible items are scored directly. Many are first looked for among the best of all items.
        IF request.among IS NULL AND (request.placement).eligible IS NOT NULL THEN
            IF (request.placement).eligible <= 2000 OR (is_endless AND depth >= 1000) THEN
                request.among := eligible_at((request.placement).name, (request.asker).segment);
            END IF;
        END IF;

        candidates := candidates_of(request, depth);
        chosen := (admit(request, leading_entries, with_segment(request, candidates), request.k)).chosen;
        IF cardinality(chosen) = request.k THEN
            RETURN chosen;
        END IF;

        IF request.among IS NOT NULL OR NOT is_endless THEN
            EXIT WHEN cardinality(candidates) < depth;
        ELSE
            -- Eligible items that have no score are still to come, once they have become `among`.
            EXIT WHEN cardinality(candidates) < depth AND (request.placement).eligible IS NULL;
            -- Caps that no list can fill must not cost a pass over a large catalogue.
            EXIT WHEN depth >= 5000
                OR cardinality(chosen) - cardinality(leading_entries) >= (request.scoring).longest_list;
        END IF;
        depth := depth * 10;
    END LOOP;

    IF request.among IS NULL OR kind.last_resort IS NULL THEN
        RETURN chosen;
    END IF;
    -- A page that would stay short takes more new items, and then those for which nothing speaks.
    request.scoring.new_item_cap := least(
        (request.scoring).new_item_cap::bigint + request.k - cardinality(chosen),
        request.k
    );
    candidates := with_last_resort(request, with_segment(request, candidates));
    RETURN (admit(request, leading_entries, candidates, request.k)).chosen;
END
$body$;

COMMENT ON FUNCTION fill_list IS 'Internal: the best k entries that no rule keeps out.';
