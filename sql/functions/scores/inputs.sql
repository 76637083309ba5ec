-- This works out what scoring starts from. The type score_inputs describes each field.
--
--   depth                     how many items are wanted
--   most_items, most_weights  as score_origins takes them; with 0, there are no origins
CREATE OR REPLACE FUNCTION score_inputs_of(
    request list_request,
    list personal_lists,
    history shared_histories,
    depth bigint,
    most_items integer,
    most_weights integer
) RETURNS score_inputs
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    scoring version_scoring := request.scoring;
    inputs score_inputs;
    visit_weight real;
    visit_scale float8;
    least_weight real;
    visited integer[] := request.visited;
    taken integer;
    -- This is the asker's best score from the night.
    unit float8 := CASE WHEN list.scores[1] > 0 THEN list.scores[1] ELSE scoring.usual_unit END;
BEGIN
    inputs.version := scoring.version;
    inputs.eligible := scoring.eligible;
    inputs.ranked := scoring.ranked;
    inputs.depth := depth;
    inputs.blocked_numbers := request.blocked_numbers;
    inputs.blocked_ids := request.blocked_ids;
    inputs.never_named := coalesce((request.asker).banned || history.declined, '{}');
    inputs.last_score := list.scores[cardinality(list.scores)];
    inputs.fade := 1;
    IF scoring.excludes_seen AND (request.kind).keeps_seen THEN
        inputs.unbounded := history.items;
    END IF;
    IF cardinality(scoring.kinds) > 0 OR ((request.asker).interests).strongest IS NOT NULL THEN
        inputs.interests := (request.asker).interests;
        inputs.interest_gain := 1;
        inputs.unbounded := inputs.unbounded || (inputs.interests).viewed;
    END IF;

    -- What the asker has had since the night counts as the earlier part of their visit.
    FOREACH taken IN ARRAY coalesce((request.asker).known_taken[:50], '{}') LOOP
        CONTINUE WHEN taken = ANY (visited);
        visited := visited || taken;
    END LOOP;
    IF cardinality(visited) > 0 THEN
        inputs.latest := visited[:50];
        IF (inputs.interests).strongest IS NOT NULL THEN
            -- Beside interests, what was just done counts at least as much as a fresh event of any kind.
            least_weight := coalesce(
                (SELECT max(weight) FROM unnest(scoring.kind_weights) AS weight), scoring.untuned_weight
            );
        END IF;
        IF length(list.chances) > 0 THEN
            inputs.fade := list.fade;
            visit_weight := greatest(list.visit_weight, least_weight);
            -- The gains were learned for strangers. For a known user they are scaled by their own best score.
            visit_scale := {{known_share}} * greatest(list.scores[1], 0);
        ELSE
            visit_weight := coalesce(scoring.weights_gain, scoring.first_visit_weight);
            visit_scale := 1;
            unit := scoring.visit_unit;
            inputs.popular_gain := scoring.popular_gain;
            IF least_weight > 0 AND visit_weight > 0 THEN
                -- A stranger's visit has a scale of its own. The interests are brought to it, and so is a night's list,
                -- which here rests on them alone.
                inputs.interest_gain := visit_weight::float8 / greatest(scoring.first_visit_weight, least_weight);
                inputs.fade := inputs.interest_gain;
            END IF;
        END IF;
        inputs.similar_gain := visit_scale * scoring.similar_gain;
        inputs.together_gain := visit_scale * scoring.together_gain;
    END IF;

    IF request.among IS NOT NULL THEN
        SELECT coalesce(array_agg(a.number), '{}'), array_agg(a.item_id)
        INTO inputs.among, inputs.among_ids
        FROM allowed_among(request.blocked_numbers, request.blocked_ids, request.among) AS a;
    END IF;

    IF most_weights > 0 THEN
        SELECT o.numbers, o.strengths, o.gains, o.depths, o.reasons
        INTO inputs.origins, inputs.strengths, inputs.gains, inputs.depths, inputs.reasons
        FROM score_origins(
            history, list,
            visited => inputs.latest,
            fade => inputs.fade,
            visit_weight => visit_weight,
            interests => inputs.interests,
            interest_gain => inputs.interest_gain,
            never_named => inputs.never_named,
            most_items => most_items,
            most_weights => most_weights
        ) AS o;
    END IF;

    IF (request.trend).clock IS NOT NULL THEN
        IF inputs.origins IS NULL AND inputs.last_score IS NULL AND (inputs.interests).strongest IS NULL THEN
            unit := scoring.popular_unit;
        END IF;
        inputs := with_today(inputs, request, unit);
    END IF;
    RETURN inputs;
END
$body$;

COMMENT ON FUNCTION score_inputs_of IS 'Internal: what the scores of a request start from.';

-- This gives the origins of the scores, as arrays in one order.
-- They are the user's heaviest items, the strongest interests, and the items of this visit.
--
-- An origin's strength is its weight in the history, faded because the user has come back, or else the weight of a
-- visit's item if that is more. Its gain is what the visit added. An interest fades by its own age, so a
-- visit gives back what it takes from the night's share of one. The planner inlines this function.
--
--   most_items    how many items of the history count
--   most_weights  how many weights are read in all; the origins share them by their strengths
CREATE OR REPLACE FUNCTION score_origins(
    history shared_histories,
    list personal_lists,
    visited integer[],
    fade float8,
    visit_weight real,
    interests asker_interests,
    interest_gain float8,
    never_named integer[],
    most_items integer,
    most_weights integer
) RETURNS TABLE (numbers integer[], strengths real[], gains real[], depths integer[], reasons {{item_id}}[])
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    WITH own AS MATERIALIZED (
        SELECT place, number, weight FROM history_entries(history, list)
    ),
    history_and_visit (place, number, past, now) AS (
        (SELECT place, number, fade * weight, 0 FROM own ORDER BY weight DESC, place LIMIT most_items)
        UNION ALL
        SELECT place, number, fade * weight, 0 FROM own WHERE number = ANY (visited)
        UNION ALL
        SELECT -array_position(visited, number), number, 0, visit_weight FROM unnest(visited) AS number
        UNION ALL
        SELECT coalesce(cardinality(history.items), 0) + generate_series(1, cardinality(interests.strongest)),
               unnest(interests.strongest),
               fade * unnest(interests.night_weights),
               interest_gain * unnest(interests.weights)
        WHERE interests.strongest IS NOT NULL
    ),
    origins AS (
        SELECT number,
               max(past) AS past,
               max(greatest(past, now)) AS strength,
               sum(max(greatest(past, now))) OVER () AS total
        FROM history_and_visit
        GROUP BY number
        HAVING max(greatest(past, now)) > 1e-15
        -- Numbers depend on earlier nights, so they must not decide the order of a sum, or a tie.
        ORDER BY min(place)
    )
    SELECT array_agg(number),
           array_agg(strength::real),
           array_agg((strength - past)::real),
           array_agg(ceil(most_weights * strength / total)::integer),
           array_agg((SELECT r.item_id FROM shown_item(origins.number, never_named) AS r))
    FROM origins
$body$;

COMMENT ON FUNCTION score_origins IS 'Internal: the items that a request''s scores start from.';
