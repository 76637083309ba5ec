-- The last step of a request fills the list. It asks for more candidates until the list is full.
-- Rules by attribute also change the candidates' order, and rules/filling.sql does that work for them.
--
--   request          it must have passed with_exclusions
--   leading_entries  those that stand in the list whatever the candidates are, such as campaigns
CREATE OR REPLACE FUNCTION fill_list(request list_request, leading_entries list_entry[]) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    kind list_kind := request.kind;
    -- Caps and rules drop some candidates, so more are fetched than the list has places.
    depth bigint := likely_reminders(request) + request.k::bigint * CASE
        WHEN has_own_rules(request) OR caps_groups(request.scoring) THEN kind.surplus
        ELSE 1
    END;
    eligible_count integer;
    candidates list_entry[];
    has_all_candidates boolean;
    chosen list_entry[];
BEGIN
    IF is_ruled(request) THEN
        RETURN fill_under_rules(request, leading_entries);
    END IF;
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

    eligible_count := (request.placement).eligible;
    LOOP
        -- A placement's eligible items become `among`, and so are all candidates. That happens at once if they are few.
        -- If they are many, they are first looked for among the best of all items.
        IF request.among IS NULL AND eligible_count IS NOT NULL THEN
            IF eligible_count <= 2000 OR (depth >= 1000 AND NOT kind.runs_out) THEN
                request.among := eligible_at((request.placement).name, (request.asker).segment);
            END IF;
        END IF;

        candidates := candidates_of(request, depth);
        chosen := (admit(request, leading_entries, with_segment(request, candidates), request.k)).chosen;
        IF cardinality(chosen) = request.k THEN
            RETURN chosen;
        END IF;

        has_all_candidates := cardinality(candidates) < depth;
        IF request.among IS NOT NULL OR kind.runs_out THEN
            EXIT WHEN has_all_candidates;
        ELSE
            -- With eligible items the loop goes on until they are `among`, since the last resort may still add some.
            EXIT WHEN has_all_candidates AND eligible_count IS NULL;
            -- The caps allow no longer list.
            EXIT WHEN cardinality(chosen) - cardinality(leading_entries) >= (request.scoring).longest_list;
            -- Rules that no list can meet must not cost a pass over a large catalogue.
            EXIT WHEN depth >= 5000;
        END IF;
        depth := depth * 10;
    END LOOP;

    IF request.among IS NULL OR kind.last_resort IS NULL THEN
        RETURN chosen;
    END IF;
    RETURN fill_up(request, leading_entries, with_segment(request, candidates), request.k - cardinality(chosen));
END
$body$;

COMMENT ON FUNCTION fill_list IS 'Internal: the best k entries that no rule keeps out.';

-- A list that would stay short takes more new items, and then those of `among` for which nothing speaks.
--
--   candidates  all that the sources have
--   lacking     how many places those leave free
CREATE OR REPLACE FUNCTION fill_up(
    request list_request,
    leading_entries list_entry[],
    candidates list_entry[],
    lacking integer
) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    request.scoring.new_item_cap := least((request.scoring).new_item_cap::bigint + lacking, request.k);
    candidates := candidates || boosted(request, (with_last_resort(request, candidates))[cardinality(candidates) + 1:]);
    RETURN (admit(request, leading_entries, candidates, request.k)).chosen;
END
$body$;

COMMENT ON FUNCTION fill_up IS 'Internal: a list that its sources leave short, with its last resort.';
