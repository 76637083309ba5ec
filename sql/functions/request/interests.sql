-- An asker's interests have one form, whether the night has worked them out or a request does.

-- This says how much some events of one kind say of an item. It is `strength` of data/interests.py.
--
--   times           the number of events
--   age, half_life  the seconds since the latest of them, and those after which they count half
CREATE OR REPLACE FUNCTION interest_strength(times integer, age float8, half_life float8)
RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN sqrt(times::float8) / (1 + greatest(age, 0) / half_life);

COMMENT ON FUNCTION interest_strength IS 'Internal: how much some events count, where one fresh event counts 1.';

CREATE OR REPLACE FUNCTION night_interests(wanted integer, who {{user_id}}) RETURNS asker_interests
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    interests asker_interests;
BEGIN
    SELECT nullif(i.viewed, '{}'), nullif(i.strongest, '{}'), nullif(i.weights, '{}'), nullif(i.scores, '{}')
    INTO interests.viewed, interests.strongest, interests.weights, interests.scores
    FROM interest_lists AS i
    WHERE i.version = wanted AND comparable_user(i.user_id) = who;
    interests.night_weights := interests.weights;
    interests.night_scores := interests.scores;
    RETURN interests;
END
$body$;

COMMENT ON FUNCTION night_interests IS 'Internal: a user''s interests, as the night has stored them.';

-- These give what one fresh event of a kind is worth. A kind whose first events came after the night has mild values.
-- The weight is 0 or NULL for a kind that must change no score.
CREATE OR REPLACE FUNCTION kind_weight(scoring version_scoring, kind text) RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN coalesce(
    scoring.kind_weights[array_position(scoring.kinds, kind)],
    scoring.untuned_weight * coalesce((scoring.kind_factors -> kind)::float8, 1)
);

COMMENT ON FUNCTION kind_weight IS 'Internal: the factor on the weights of an item that has one fresh event of a kind.';

CREATE OR REPLACE FUNCTION kind_score(scoring version_scoring, kind text) RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN coalesce(
    scoring.kind_scores[array_position(scoring.kinds, kind)],
    scoring.untuned_score * coalesce((scoring.kind_factors -> kind)::float8, 1)
);

COMMENT ON FUNCTION kind_score IS 'Internal: what one fresh event of a kind adds to its own item.';

CREATE OR REPLACE FUNCTION kind_half_life(scoring version_scoring, kind text) RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN coalesce(scoring.kind_half_lives[array_position(scoring.kinds, kind)], scoring.untuned_half_life);

COMMENT ON FUNCTION kind_half_life IS 'Internal: the age in seconds at which an event of a kind counts half.';

-- This gives the strongest interests that some signs show. The planner inlines it.
--
--   clock          the time from which ages count
--   place          where the item first stands among the signs
--   weight, score  as in asker_interests
CREATE OR REPLACE FUNCTION strongest_in(signs item_events[], scoring version_scoring, clock float8)
RETURNS TABLE (number integer, place bigint, weight real, score real)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT number, min(place), as_real(sum(strength * weight)), as_real(sum(strength * score) * factor)
    FROM (
        SELECT e.number, e.factor, e.ordinality AS place,
               interest_strength(e.times, clock - e.latest, kind_half_life(scoring, e.kind)) AS strength,
               kind_weight(scoring, e.kind) AS weight,
               kind_score(scoring, e.kind) AS score
        FROM unnest(signs) WITH ORDINALITY AS e
        OFFSET 0
    ) AS valued
    GROUP BY number, factor
    -- As in the night, the strongest are chosen before an item's own factors count.
    ORDER BY sum(strength * score) DESC, min(place)
    LIMIT {{strongest_interests}}
$body$;

COMMENT ON FUNCTION strongest_in IS 'Internal: the items that some signs show most interest in, and how much.';

-- This adds signs that the night has not counted for the asker. They must be given newest first, and none may be of an
-- item that the asker has had.
--
-- The night's interests have no counts or times to add to, so an item that both have keeps the larger values.
CREATE OR REPLACE FUNCTION with_signs(asker asker_facts, scoring version_scoring, signs item_events[])
RETURNS asker_facts
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    nightly asker_interests := asker.interests;
    merged asker_interests := nightly;
    clock float8 := scoring.signs_clock;
    viewed integer[] := '{}';
    counting item_events[];
    event item_events;
BEGIN
    FOREACH event IN ARRAY signs LOOP
        IF event.number <> ALL (viewed) THEN
            viewed := viewed || event.number;
        END IF;
        IF event.factor IS NOT NULL AND kind_weight(scoring, event.kind) > 0 THEN
            counting := counting || event;
            clock := greatest(clock, event.latest);
        END IF;
    END LOOP;
    IF nightly.viewed IS NOT NULL THEN
        viewed := viewed || ARRAY(SELECT n FROM unnest(nightly.viewed) AS n WHERE n NOT IN (SELECT unnest(viewed)));
    END IF;
    merged.viewed := viewed;

    IF counting IS NOT NULL THEN
        SELECT array_agg(number), array_agg(weight), array_agg(score), array_agg(night_weight), array_agg(night_score)
        INTO merged.strongest, merged.weights, merged.scores, merged.night_weights, merged.night_scores
        FROM (
            SELECT number,
                   max(weight) AS weight,
                   max(score) AS score,
                   max(night_weight) AS night_weight,
                   max(night_score) AS night_score
            FROM (
                SELECT number, place, weight, score, 0::real AS night_weight, 0::real AS night_score
                FROM strongest_in(counting, scoring, clock)
                UNION ALL
                SELECT number, cardinality(counting) + place, weight, score, weight, score
                FROM (
                    SELECT generate_series(1, cardinality(nightly.strongest)) AS place,
                           unnest(nightly.strongest) AS number,
                           unnest(nightly.weights) AS weight,
                           unnest(nightly.scores) AS score
                ) AS s
            ) AS every
            GROUP BY number
            ORDER BY max(score) DESC, max(weight) DESC, min(place)
            LIMIT {{strongest_interests}}
        ) AS best;
    END IF;

    asker.interests := merged;
    asker.has_news := asker.has_news
        OR merged.weights IS DISTINCT FROM merged.night_weights
        OR merged.scores IS DISTINCT FROM merged.night_scores;
    RETURN asker;
END
$body$;

COMMENT ON FUNCTION with_signs IS 'Internal: who is asking, with what some further signs of interest say of them.';
