-- Everybody's latest events add three terms to a score. These functions work out what those start from, and
-- scores/today_terms.sql adds them up. docs/method.md gives the method.

-- This gives what is trending, or NULL if nothing is, or if no event has come for too long.
CREATE OR REPLACE FUNCTION trend_now() RETURNS today_trend
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    trend today_trend;
BEGIN
    SELECT * INTO trend FROM today_trend AS t
    WHERE t.read_at > statement_timestamp() - interval '{{longest_silence}} seconds';
    RETURN CASE WHEN FOUND THEN trend END;
END
$body$;

COMMENT ON FUNCTION trend_now IS 'Internal: what is trending, while everybody''s latest events count.';

-- The data's clock stands still between events, so the wall clock adds the silence since the newest.
CREATE OR REPLACE FUNCTION clock_now(trend today_trend) RETURNS float8 STABLE PARALLEL SAFE
RETURN trend.clock + greatest(date_part('epoch', statement_timestamp() - trend.read_at), 0);

COMMENT ON FUNCTION clock_now IS 'Internal: the present by the data''s clock, in seconds since 1970.';

-- Postgres refuses a number that is too small, so nothing fades beyond 60 half-lives.
CREATE OR REPLACE FUNCTION fading(age float8, half_life float8) RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN 2::float8 ^ -least(greatest(age, 0) / half_life, 60);

COMMENT ON FUNCTION fading IS 'Internal: what something of that age counts, where a fresh one counts 1.';

-- This gives the factor that turns a weight into its share of the `total`, once both have faded by their `age`.
--
--   doubt  it is added to the total, so that a few people count little
CREATE OR REPLACE FUNCTION share_factor(total float8, age float8, half_life float8, doubt integer)
RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN 1 / (total + doubt / fading(age, half_life));

COMMENT ON FUNCTION share_factor IS 'Internal: the factor on the weights of the trend, or of an item''s pairs.';

-- This gives the factor on the trend's people, in units of the asker's best score.
CREATE OR REPLACE FUNCTION trend_factor(request list_request, trend today_trend) RETURNS float8
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT CASE
               WHEN length(((request.asker).list).chances) > 0 THEN (request.scoring).known_trend_gain
               ELSE (request.scoring).trend_gain
           END
           * share_factor(trend.total, clock_now(trend) - trend.clock, trend.fast_half_life, {{trend_doubt}})
$body$;

COMMENT ON FUNCTION trend_factor IS 'Internal: what one person behind a trending item adds, before the asker''s unit.';

-- This gives the numbers of the first few items that the caller has passed, also of those that are new today.
-- An item that the night has left out, such as postage, leads nowhere and takes no place among them.
CREATE OR REPLACE FUNCTION passed_numbers(request list_request) RETURNS integer[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    ids {{item_id}}[] := request.items[:{{visit_depth}}];
    wanted integer := (request.scoring).version;
    ranked integer := (request.scoring).ranked;
BEGIN
    RETURN ARRAY(
        SELECT passed.number
        FROM (
            SELECT (SELECT i.number FROM numbered_items AS i WHERE comparable_item(i.item_id) = given.id LIMIT 1)
            FROM unnest(ids) WITH ORDINALITY AS given (id, place)
            WHERE array_position(ids, given.id) = given.place
            OFFSET 0
        ) AS passed
        WHERE (
            SELECT t.standing > ranked FROM item_terms AS t WHERE t.version = wanted AND t.number = passed.number
        ) IS NOT TRUE
        LIMIT {{latest_origins}}
    );
END
$body$;

COMMENT ON FUNCTION passed_numbers IS 'Internal: the numbers of the first passed items, with NULL for one that has none.';

-- This adds today's terms to what the scores start from. Each origin that may be named joins the reasons.
--
--   unit  the asker's best score from the night, of which the gains are multiples
CREATE OR REPLACE FUNCTION with_today(inputs score_inputs, request list_request, unit float8) RETURNS score_inputs
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    today today_inputs;
    latest integer[] := (request.asker).latest;
    latest_times float8[] := (request.asker).latest_times;
    passed integer[];
    weight float8 := unit;
    trend today_trend := request.trend;
    is_arriving boolean := true;
    origin integer;
    age float8;
    place integer;
    reason {{item_id}};
BEGIN
    today.now := clock_now(request.trend);
    IF request.items IS NOT NULL THEN
        passed := passed_numbers(request);
    END IF;

    FOREACH origin IN ARRAY coalesce(passed || latest, '{}') LOOP
        CONTINUE WHEN origin IS NULL OR origin = ANY (today.origins);
        -- A passed item is fresh, unless an event says how old it is.
        age := greatest(today.now - latest_times[array_position(latest, origin)], 0);
        is_arriving := is_arriving AND age >= {{visit_pause}};
        today.origins := today.origins || origin;
        today.slow_gains := today.slow_gains || weight * (request.scoring).slow_pair_gain;
        today.fast_gains := today.fast_gains
            || weight * (request.scoring).fast_pair_gain / (1 + age / (request.trend).fast_half_life);

        place := array_position(inputs.origins, origin);
        IF place IS NULL THEN
            SELECT r.item_id INTO reason FROM shown_item(origin, inputs.never_named) AS r;
            inputs.reasons := inputs.reasons || reason;
            place := cardinality(inputs.reasons);
        END IF;
        today.places := today.places || CASE WHEN inputs.reasons[place] IS NOT NULL THEN place END;
        EXIT WHEN cardinality(today.origins) = {{latest_origins}};
        weight := weight * {{step_back}};
    END LOOP;

    IF is_arriving THEN
        trend.total := trend.arriving_total;
        trend.people := trend.arriving;
    END IF;
    today.trend := trend;
    today.trend_factor := unit * trend_factor(request, trend);
    inputs.today := today;
    RETURN inputs;
END
$body$;

COMMENT ON FUNCTION with_today IS 'Internal: what the scores of a request start from, with today''s terms.';

-- This gives the items whose trend alone is worth half of an asker's best score.
CREATE OR REPLACE FUNCTION hot_items(request list_request) RETURNS integer[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(
        SELECT t.number FROM unnest((request.trend).numbers, (request.trend).people) AS t (number, people)
        WHERE t.people * trend_factor(request, request.trend) >= 0.5
    );
END
$body$;

COMMENT ON FUNCTION hot_items IS 'Internal: the items that trend so much that they go before a segment''s list.';
