-- These functions take the place of fill_list where a placement has rules by attribute.
--
-- A boost can lift a late candidate over an early one. So a list is settled only once it is full, and the last
-- candidate could not pass its last entry even with the largest boost. Where few items meet the rules, going deeper
-- would cost too much, so the catalogue is searched for them, and they become `among`.

-- This gives merit_at for one of some candidates.
CREATE OR REPLACE FUNCTION merit_of(rules request_rules, candidates list_entry[], wanted list_entry) RETURNS float8
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN (
        SELECT merit
        FROM (
            SELECT e.number, merit_at(row_number() OVER (), e.factor) AS merit
            FROM verdicts_on(rules, candidates, sifts => false) AS v,
                 unnest(v.entries, v.factors) AS e (number, item_id, score, source, because_item_id, groups, factor)
            WHERE e.factor > 0
        ) AS passing
        WHERE number = wanted.number
    );
END
$body$;

COMMENT ON FUNCTION merit_of IS 'Internal: where a candidate without a score stands under a boost.';

-- This lengthens a list by one source's candidates.
--
--   chosen        the entries that the list has already
--   passed        the candidates that meet the condition, under the boost
--   least_factor  a later candidate needs a larger boost than this to push an entry out; NULL means that none can
CREATE OR REPLACE FUNCTION admit_under_rules(
    request list_request,
    INOUT chosen list_entry[],
    candidates list_entry[],
    OUT passed list_entry[],
    OUT least_factor float8,
    OUT is_settled boolean
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    judged record := verdicts_on(request.rules, candidates, sifts => true);
    earlier integer := cardinality(chosen);
    last_score float8 := (candidates[cardinality(candidates)]).score;
    least_score float8;
BEGIN
    IF wants_segment(request) THEN
        -- The segment's list goes before the later candidates, whatever they score.
        passed := segment_first(request, judged.entries);
        chosen := (admit(request, chosen, passed, request.k)).chosen;
        is_settled := cardinality(chosen) >= request.k;
        RETURN;
    END IF;

    passed := judged.entries;
    request.rules.factors := judged.factors;
    request.rules.value_keys := judged.value_keys;
    chosen := (admit(request, chosen, passed, request.k)).chosen;

    IF (request.rules).has_boost AND cardinality(chosen) > earlier THEN
        least_score := (chosen[cardinality(chosen)]).score;
        IF last_score IS NULL THEN
            last_score := merit_at(cardinality(passed)::bigint, 1::float8);
            least_score := coalesce(least_score, merit_of(request.rules, candidates, chosen[cardinality(chosen)]));
        END IF;
        least_factor := CASE
            WHEN least_score <= 0 THEN 0
            -- Scores are rounded, and a tie must count as settled.
            WHEN last_score > 0 THEN 1.000001 * least_score / last_score
        END;
        -- The survey may have missed a boost that these candidates have.
        IF least_factor >= ALL (judged.factors || (request.rules).largest_factor) THEN
            least_factor := NULL;
        END IF;
    END IF;
    is_settled := cardinality(chosen) >= request.k AND least_factor IS NULL;
END
$body$;

COMMENT ON FUNCTION admit_under_rules IS 'Internal: lengthens a list under rules by attribute, and says whether it is final.';

-- This gives the only items that a source still needs to score.
--
--   chosen, passed, least_factor  as admit_under_rules has given them for the source's best candidates
--   numbers, ids                  the items' numbers and their comparable ids, in the order of the ids
--   are_all                       it is false if there are too many, so that some are missing
CREATE OR REPLACE FUNCTION worth_scoring(
    request list_request,
    chosen list_entry[],
    passed list_entry[],
    least_factor float8,
    OUT numbers integer[],
    OUT ids {{item_id}}[],
    OUT are_all boolean
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    full_keys bigint[] := CASE WHEN cardinality(chosen) < request.k THEN full_keys_of(request.rules, chosen) END;
BEGIN
    IF least_factor IS NOT NULL AND (passed[1]).score IS NULL THEN
        -- Without scores the places count, so no item that passes may be left out.
        least_factor := 0;
    END IF;
    SELECT coalesce(array_agg(number), '{}'),
           coalesce(array_agg(id), '{}'),
           count(*) FILTER (WHERE is_found) <= {{most_contenders}}
    INTO numbers, ids, are_all
    FROM (
        SELECT c.contender AS number, c.id, true AS is_found
        FROM contenders_of(request.rules, least_factor, full_keys) AS c
        UNION ALL
        SELECT e.number, comparable_item(e.item_id), false FROM unnest(passed) AS e
        ORDER BY 2
    ) AS wanted;
END
$body$;

COMMENT ON FUNCTION worth_scoring IS 'Internal: the items that can stand in a list under rules by attribute.';

-- This is the source 'popular items' for some items that a search has found, and for somebody who is in no segment.
-- It looks each item up only once, where scoring them as `among` would take three lookups.
CREATE OR REPLACE FUNCTION most_popular_of(request list_request, numbers integer[], depth bigint) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    scoring version_scoring := request.scoring;
BEGIN
    RETURN ARRAY(
        SELECT ROW(t.number, allowed.item_id, t.popularity, 'popular', NULL, t.groups)::list_entry
        FROM (
            SELECT number, popularity, groups
            FROM item_terms
            WHERE version = scoring.version AND number = ANY (numbers)
              AND (standing BETWEEN 1 AND scoring.ranked AND popularity > 0) IS TRUE
            ORDER BY popularity DESC, standing
            OFFSET 0
        ) AS t, allowed_item(t.number, request.blocked_numbers, request.blocked_ids, NULL::{{item_id}}[]) AS allowed
        LIMIT depth
    );
END
$body$;

COMMENT ON FUNCTION most_popular_of IS 'Internal: the most popular of some items that a request may list.';

-- This gives the first entries of the stored list that answers a request.
CREATE OR REPLACE FUNCTION first_stored_entries(request list_request, depth bigint, is_alone boolean) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    -- Under rules, shortcut_candidates would look up the whole list.
    request := without_rules(request);
    request.k := depth;
    RETURN shortcut_candidates(request, depth, is_alone);
END
$body$;

COMMENT ON FUNCTION first_stored_entries IS 'Internal: the first candidates of a list that needs no scoring.';

-- Its arguments are those of fill_list.
CREATE OR REPLACE FUNCTION fill_under_rules(request list_request, leading_entries list_entry[]) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    kind list_kind := request.kind;
    -- This many candidates that meet the condition most often settle the list.
    needed bigint := likely_reminders(request)
        + ceil((1.5 * request.k + 3) * least(greatest((request.rules).largest_factor, 1) ^ 2, 2.5));
    first_depth bigint := ceil(needed / greatest((request.rules).passing_share, 0.3));
    is_rare boolean := (request.rules).passing_share < 0.05;
    eligible_count integer := (request.placement).eligible;
    chosen list_entry[] := leading_entries;
    depth bigint := first_depth;
    source text;
    candidates list_entry[];
    all_passed list_entry[] := '{}';
    has_all_candidates boolean;
    attempt record;
    wanted record;
    found_numbers integer[];
BEGIN
    -- Caps that no full list can meet must not cost a search in every request.
    request.k := least(request.k, cardinality(chosen) + (request.rules).longest_list);
    IF kind.has_shortcut AND has_nothing_to_score(request) AND NOT is_rare THEN
        LOOP
            candidates := first_stored_entries(request, depth, is_alone => cardinality(chosen) = 0);
            attempt := admit_under_rules(request, chosen, candidates);
            IF attempt.is_settled THEN
                RETURN attempt.chosen;
            END IF;
            EXIT WHEN cardinality(candidates) <> depth;
            depth := depth * 5;
        END LOOP;
        first_depth := greatest(first_depth, 2 * cardinality(candidates));
    END IF;

    request := with_history(request);
    IF request.among IS NULL AND eligible_count <= {{most_contenders}} THEN
        request.among := eligible_at((request.placement).name, (request.asker).segment);
    END IF;
    IF kind.fills_only_among AND narrows(request.rules) THEN
        -- The rules say what suits the page, as `among` does, so the list may be filled up.
        kind := list_kind_of((request.placement).list);
        request.kind := kind;
    END IF;

    IF is_rare AND request.among IS NULL AND spans_catalog(kind.sources[cardinality(kind.sources)]) THEN
        wanted := worth_scoring(request, chosen, '{}'::list_entry[], NULL::float8);
        IF wanted.are_all THEN
            request.among := wanted.ids;
            found_numbers := wanted.numbers;
            first_depth := needed;
        END IF;
    END IF;

    FOREACH source IN ARRAY kind.sources LOOP
        request.kind.sources := ARRAY[source];
        depth := first_depth;
        LOOP
            IF source = 'popular items' AND found_numbers IS NOT NULL AND (request.asker).segment IS NULL THEN
                candidates := most_popular_of(request, found_numbers, depth);
            ELSE
                candidates := candidates_of(request, depth);
            END IF;
            attempt := admit_under_rules(request, chosen, candidates);
            IF attempt.is_settled THEN
                RETURN attempt.chosen;
            END IF;

            has_all_candidates := cardinality(candidates) < depth;
            IF request.among IS NOT NULL OR NOT spans_catalog(source) THEN
                -- Such a source is read to its end.
                EXIT WHEN has_all_candidates;
            ELSIF has_all_candidates AND (cardinality(attempt.chosen) >= request.k OR NOT narrows(request.rules)) THEN
                -- No search can add anything, but the last resort may still have some eligible items.
                EXIT WHEN cardinality(attempt.chosen) >= request.k OR eligible_count IS NULL;
                request.among := eligible_at((request.placement).name, (request.asker).segment);
            ELSIF has_all_candidates OR depth >= 150 OR 10 * cardinality(attempt.passed) < depth THEN
                -- Even after the last candidate the search is of use, since the last resort needs `among`.
                wanted := worth_scoring(request, attempt.chosen, attempt.passed, attempt.least_factor);
                IF wanted.are_all THEN
                    request.among := wanted.ids;
                ELSIF has_all_candidates OR depth >= {{most_contenders}} THEN
                    -- Too many items are left to score them all, so some of them fill the free places.
                    EXIT WHEN cardinality(attempt.chosen) >= request.k;
                    request.among := CASE
                        WHEN eligible_count IS NULL THEN wanted.ids
                        ELSE eligible_at((request.placement).name, (request.asker).segment)
                    END;
                END IF;
            END IF;
            -- A list that is full only needs to be sure of its order.
            depth := depth * CASE WHEN cardinality(attempt.chosen) >= request.k THEN 2.5 ELSE 5 END;
        END LOOP;

        chosen := attempt.chosen;
        IF cardinality(chosen) >= request.k THEN
            RETURN chosen;
        END IF;
        all_passed := all_passed || attempt.passed;
        request.blocked_numbers := request.blocked_numbers || ARRAY(SELECT e.number FROM unnest(candidates) AS e);
    END LOOP;

    IF request.among IS NULL OR kind.last_resort IS NULL THEN
        RETURN chosen;
    END IF;
    RETURN fill_up(request, leading_entries, all_passed, request.k - cardinality(chosen));
END
$body$;

COMMENT ON FUNCTION fill_under_rules IS 'Internal: the best k entries under a placement''s where, boost and max_per.';

CREATE OR REPLACE FUNCTION spans_catalog(source text) RETURNS boolean IMMUTABLE PARALLEL SAFE
RETURN source IN ('scores', 'popular items', 'newest');

COMMENT ON FUNCTION spans_catalog IS 'Internal: whether a source of candidates can give nearly any item.';
