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

-- This gives the interests that some events show. The planner inlines it.
--
--   had            the items that are no interest, since the asker has had or returned them
--   place          where the item first stands among the events
--   weight, score  as in asker_interests; they are 0 unless the item is one of the strongest
CREATE OR REPLACE FUNCTION interests_in(events item_events[], scoring version_scoring, had integer[])
RETURNS TABLE (number integer, place bigint, weight real, score real)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    WITH sums AS (
        SELECT e.number,
               min(e.ordinality) AS place,
               coalesce(sum(strength * scoring.kind_weights[own_kind]), 0) AS weight,
               coalesce(sum(strength * scoring.kind_scores[own_kind]), 0) AS score
        FROM unnest(events) WITH ORDINALITY AS e,
             array_position(scoring.kinds, e.kind) AS own_kind,
             interest_strength(e.times, scoring.signs_clock - e.latest, scoring.kind_half_lives[own_kind]) AS strength
        WHERE e.number NOT IN (SELECT unnest(had))
        GROUP BY e.number
    ),
    -- As in the night, the strongest are chosen before an item's own factors count.
    known AS (
        SELECT s.*,
               t.boost * coalesce(t.appeal, 1)::float8 AS factor,
               row_number() OVER (ORDER BY s.score DESC, s.place) <= {{strongest_interests}} AS is_strong
        FROM sums AS s,
             LATERAL (SELECT * FROM item_terms WHERE version = scoring.version AND number = s.number OFFSET 0) AS t
        WHERE t.standing BETWEEN 1 AND scoring.ranked
    )
    SELECT number, place,
           as_real(CASE WHEN is_strong THEN weight ELSE 0 END),
           as_real(CASE WHEN is_strong THEN score * factor ELSE 0 END)
    FROM known
$body$;

COMMENT ON FUNCTION interests_in IS 'Internal: the items that some events show interest in, and how much.';

-- This adds events that the night has not counted for the asker. They must be given newest first.
--
-- The night's interests have no counts or times to add to, so an item that both have keeps the larger values.
CREATE OR REPLACE FUNCTION with_events(asker asker_facts, scoring version_scoring, events item_events[])
RETURNS asker_facts
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    nightly asker_interests := asker.interests;
    merged asker_interests;
    past shared_histories;
    unwanted integer[] := ARRAY(SELECT e.number FROM unnest(events) AS e WHERE e.kind = '(declined)');
BEGIN
    IF cardinality(events) = 0 THEN
        RETURN asker;
    END IF;
    IF lacks_history(asker) THEN
        asker.history := history_of(asker.list);
    END IF;
    IF cardinality(unwanted) > 0 THEN
        past := asker.history;
        past.declined := past.declined || unwanted;
        asker.history := past;
    END IF;
    asker.taken := nullif(ARRAY(SELECT e.number FROM unnest(events) AS e WHERE e.kind = ''), '{}');

    WITH added AS MATERIALIZED (
        SELECT * FROM interests_in(events, scoring, had => had_by(asker) || (asker.history).declined)
    ),
    viewed AS (
        SELECT number, min(place) AS place
        FROM (
            SELECT number, place FROM added
            UNION ALL
            SELECT number, cardinality(events) + place FROM unnest(nightly.viewed) WITH ORDINALITY AS v (number, place)
        ) AS every
        WHERE number NOT IN (SELECT unnest(asker.taken || unwanted))
        GROUP BY number
    ),
    strongest AS (
        SELECT number,
               max(weight) AS weight,
               max(score) AS score,
               max(night_weight) AS night_weight,
               max(night_score) AS night_score
        FROM (
            SELECT number, place, weight, score, 0::real AS night_weight, 0::real AS night_score FROM added
            UNION ALL
            SELECT number, cardinality(events) + place, weight, score, weight, score
            FROM unnest(nightly.strongest, nightly.weights, nightly.scores)
                WITH ORDINALITY AS s (number, weight, score, place)
        ) AS every
        WHERE weight > 0 OR score > 0
        GROUP BY number
        ORDER BY max(score) DESC, max(weight) DESC, min(place)
        LIMIT {{strongest_interests}}
    )
    SELECT (SELECT array_agg(v.number ORDER BY v.place) FROM viewed AS v),
           array_agg(number), array_agg(weight), array_agg(score), array_agg(night_weight), array_agg(night_score)
    INTO merged.viewed, merged.strongest, merged.weights, merged.scores, merged.night_weights, merged.night_scores
    FROM strongest;

    asker.interests := merged;
    asker.has_news := asker.taken IS NOT NULL
        OR cardinality(unwanted) > 0
        OR merged.weights IS DISTINCT FROM merged.night_weights
        OR merged.scores IS DISTINCT FROM merged.night_scores;
    RETURN asker;
END
$body$;

COMMENT ON FUNCTION with_events IS 'Internal: who is asking, with what some further events say of them.';
