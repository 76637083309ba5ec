-- These functions read a person's latest events. news.sql then picks those that the night has not counted.
--
-- Each reads only the newest few of a kind, so a very busy person costs no more than a busy one. Bitmap scans are off
-- for that, since they would fetch all rows and then sort them. The conditions repeat those of the partial indexes.

-- Any other kind is a sign of interest.
CREATE OR REPLACE FUNCTION is_of_source(kind text) RETURNS boolean IMMUTABLE PARALLEL SAFE
RETURN kind IN ('', '(declined)', '(seen)');

COMMENT ON FUNCTION is_of_source IS 'Internal: whether a kind says that somebody has had, declined or seen an item.';

-- This gives what a user has lately had, declined or only seen. The planner inlines it.
CREATE OR REPLACE FUNCTION source_events_of(who {{user_id}}) RETURNS SETOF own_event
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT comparable_item(e.item_id), e.kind, e.seconds, e.visitor, false
    FROM today_events AS e
    WHERE e.user_id = who AND e.item_id IS NOT NULL AND is_of_source(e.kind)
    ORDER BY e.seconds DESC
    LIMIT {{latest_events}}
$body$;

COMMENT ON FUNCTION source_events_of IS 'Internal: a user''s latest rows of the source.';

-- This gives a user's rows of the tables of signs. The planner inlines it.
CREATE OR REPLACE FUNCTION read_signs_of(who {{user_id}}) RETURNS SETOF today_events
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT * FROM today_events AS e
    WHERE e.user_id = who AND e.item_id IS NOT NULL AND NOT is_of_source(e.kind) AND NOT e.is_logged
$body$;

COMMENT ON FUNCTION read_signs_of IS 'Internal: the signs of a user that have been read from the shop''s tables.';

-- This gives what log_event wrote for a user. The planner inlines it.
--
-- With ANY, a caller can order by the user, which only the users' index serves. Where one id has most of the log, the
-- planner would otherwise walk through everybody's rows in the order of their times.
CREATE OR REPLACE FUNCTION logged_signs_of(who {{user_id}}) RETURNS SETOF event_records
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT * FROM event_records AS e WHERE comparable_user(e.user_id) = ANY (ARRAY[who]) AND e.user_id IS NOT NULL
$body$;

COMMENT ON FUNCTION logged_signs_of IS 'Internal: the signs that have been logged for a user.';

-- This has one row, which says where a user's signs are worth looking for. The planner inlines it.
CREATE OR REPLACE FUNCTION sign_tables_of(who {{user_id}}) RETURNS TABLE (has_read boolean, has_logged boolean)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT EXISTS (SELECT FROM read_signs_of(who)), EXISTS (SELECT FROM logged_signs_of(who))
$body$;

COMMENT ON FUNCTION sign_tables_of IS 'Internal: whether a user has signs that were read, and signs that were logged.';

CREATE OR REPLACE FUNCTION has_any_event(user_id {{user_id}}) RETURNS boolean
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET enable_bitmapscan = off AS $body$
DECLARE
    who {{user_id}}{{user_id_collation}} := comparable_user(user_id);
BEGIN
    RETURN EXISTS (SELECT FROM source_events_of(who)) OR (SELECT has_read OR has_logged FROM sign_tables_of(who));
END
$body$;

COMMENT ON FUNCTION has_any_event IS 'Internal: whether a user has recent events, which may be news.';

-- This gives each kind that log_event takes, with the time after which its rows may count. The planner inlines it.
--
--   since  the earliest time that is of interest, in seconds since 1970
CREATE OR REPLACE FUNCTION logged_kinds_after(since float8) RETURNS TABLE (kind text, after timestamptz)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT k.name, to_timestamp(greatest(since, (SELECT s.refused_until FROM today_state AS s)))
    FROM loggable_kinds AS k
    WHERE k.is_open
$body$;

COMMENT ON FUNCTION logged_kinds_after IS 'Internal: the logged kinds, and the time up to which no row may count.';

-- This gives a user's latest signs of each kind from the shop's tables, back to a time in seconds since 1970.
CREATE OR REPLACE FUNCTION latest_read_signs(who {{user_id}}, since float8) RETURNS own_event[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_bitmapscan = off AS $body$
BEGIN
    RETURN ARRAY(
        -- Each step finds the next kind in the index.
        WITH RECURSIVE own (kind) AS (
            SELECT ''::text
            UNION ALL
            SELECT (SELECT e.kind FROM read_signs_of(who) AS e WHERE e.kind > own.kind ORDER BY e.kind LIMIT 1)
            FROM own
            WHERE own.kind IS NOT NULL
        )
        SELECT ROW(comparable_item(e.item_id), e.kind, e.seconds, e.visitor, false)::own_event
        FROM own, LATERAL (
            SELECT * FROM read_signs_of(who) AS e
            WHERE e.kind = own.kind AND e.seconds > since
            ORDER BY e.seconds DESC
            LIMIT {{latest_events}}
        ) AS e
        WHERE own.kind <> ''
    );
END
$body$;

COMMENT ON FUNCTION latest_read_signs IS 'Internal: a user''s latest signs from the shop''s tables.';

CREATE OR REPLACE FUNCTION latest_logged_signs(who {{user_id}}, since float8) RETURNS own_event[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_bitmapscan = off AS $body$
BEGIN
    RETURN ARRAY(
        SELECT ROW(
            comparable_item(e.item_id), e.kind, date_part('epoch', e.happened_at), visitor_key(e.visitor), false
        )::own_event
        FROM logged_kinds_after(since) AS k, LATERAL (
            SELECT * FROM logged_signs_of(who) AS e
            WHERE e.kind = k.kind AND e.happened_at > k.after
            ORDER BY comparable_user(e.user_id) DESC, e.happened_at DESC
            LIMIT {{latest_events}}
        ) AS e
    );
END
$body$;

COMMENT ON FUNCTION latest_logged_signs IS 'Internal: a user''s latest signs that log_event wrote.';

-- This says whether a user's events are nobody's own. That holds for an erased user, and for an id that the night took
-- for many people.
CREATE OR REPLACE FUNCTION is_no_person(who {{user_id}}) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    digest text := user_digest(who);
BEGIN
    RETURN EXISTS (SELECT FROM shared_users AS s WHERE s.id_digest = digest)
        OR EXISTS (SELECT FROM erased_users AS e WHERE e.id_digest = digest);
END
$body$;

COMMENT ON FUNCTION is_no_person IS 'Internal: whether a user has been erased, or stands for many people.';

CREATE OR REPLACE FUNCTION has_many_browsers(events own_event[], night_clock float8) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN (
        SELECT count(DISTINCT e.visitor) FROM unnest(events) AS e WHERE (e.seconds < night_clock) IS NOT TRUE
    ) > {{most_new_browsers}};
END
$body$;

COMMENT ON FUNCTION has_many_browsers IS 'Internal: whether a user has had more browsers since the night than a person.';

-- This says whether the latest rows keep one item from a user's stored list. It spells out what with_news and
-- exclusions_of make of them, for recommend. The view recommendations does so too.
--
--   wanted  the version whose list it is
--   id      the item's comparable id
CREATE OR REPLACE FUNCTION has_left_list(wanted integer, who {{user_id}}, id {{item_id}}) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    IF (SELECT s.excludes_seen FROM version_scoring AS s WHERE s.version = wanted) THEN
        RETURN true;
    END IF;
    RETURN (
        SELECT e.kind = '(declined)'
        FROM source_events_of(who) AS e
        WHERE e.item_id = id AND e.kind <> '(seen)'
        ORDER BY e.seconds DESC, e.kind = ''
        LIMIT 1
    ) IS TRUE;
END
$body$;

COMMENT ON FUNCTION has_left_list IS 'Internal: whether an item of which a user has a recent row must not be listed.';

-- This gives a user's latest rows of the source as events that only keep their items out, and lead nowhere.
--
--   wanted  the version that answers
CREATE OR REPLACE FUNCTION excluding_events_of(wanted integer, who {{user_id}}) RETURNS own_event[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(
        SELECT ROW(e.item_id, coalesce(nullif(e.kind, ''), '(seen)'), e.seconds, e.visitor, false)::own_event
        FROM source_events_of(who) AS e
        WHERE e.kind <> '(declined)' OR has_left_list(wanted, who, e.item_id)
    );
END
$body$;

COMMENT ON FUNCTION excluding_events_of IS 'Internal: what a user has just had or declined, only to keep it out.';
