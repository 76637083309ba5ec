-- The night makes no list for a visitor, so a request reads their events.
--
--   browser  the visitor, as visitor_key gives it
--   since    only later events count; it is in seconds since 1970

-- This gives the latest events of each kind that the nights have stored. They outlast a rollback, so those that
-- came after the version's `night_clock` may have been refused since. A refused row of the source only keeps its item
-- out.
CREATE OR REPLACE FUNCTION stored_events_at(browser bigint, since float8, night_clock float8) RETURNS own_event[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(
        WITH days AS (
            -- A day that may have refused events must not crowd the earlier days out.
            SELECT e.kind, e.item_ids, e.seconds,
                   sum(cardinality(e.seconds)) FILTER (WHERE (night_clock < ANY (e.seconds)) IS NOT TRUE) OVER (
                       PARTITION BY e.kind ORDER BY e.day DESC RANGE UNBOUNDED PRECEDING EXCLUDE GROUP
                   ) AS on_later_days
            FROM visitor_events AS e
            WHERE e.visitor = browser
        ),
        accepted AS (
            SELECT e.id, e.at, CASE
                WHEN (e.at > night_clock AND e.at <= (SELECT s.refused_until FROM today_state AS s)) IS NOT TRUE
                THEN d.kind
                WHEN is_of_source(d.kind) THEN '(seen)'
            END AS kind
            FROM days AS d, unnest(comparable_items(d.item_ids), d.seconds) AS e (id, at)
            WHERE coalesce(d.on_later_days, 0) < {{latest_events}} AND e.at > since
        ),
        in_order AS (
            SELECT *, row_number() OVER (PARTITION BY kind ORDER BY at DESC, id) AS place FROM accepted
        )
        SELECT ROW(id, kind, at, browser, true)::own_event
        FROM in_order
        WHERE place <= {{latest_events}} AND kind IS NOT NULL
    );
END
$body$;

COMMENT ON FUNCTION stored_events_at IS 'Internal: what a visitor had done by the last night.';

-- These give the rows that have a visitor and no user. The planner inlines them.
CREATE OR REPLACE FUNCTION read_events_at(browser bigint) RETURNS SETOF today_events
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT * FROM today_events AS e WHERE e.visitor = browser AND e.user_id IS NULL AND NOT e.is_logged
$body$;

COMMENT ON FUNCTION read_events_at IS 'Internal: a visitor''s own events that have been read from the shop''s tables.';

CREATE OR REPLACE FUNCTION logged_events_at(browser bigint) RETURNS SETOF event_records
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT * FROM event_records AS e
    WHERE visitor_key(e.visitor) = browser AND e.visitor IS NOT NULL AND e.user_id IS NULL
$body$;

COMMENT ON FUNCTION logged_events_at IS 'Internal: a visitor''s own events that have been logged.';

-- This gives the latest events of each kind that have no user, as own_events.sql does for a user.
CREATE OR REPLACE FUNCTION latest_events_at(browser bigint, since float8) RETURNS own_event[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_bitmapscan = off AS $body$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE own (kind) AS (
            SELECT ''::text
            UNION ALL
            SELECT (SELECT e.kind FROM read_events_at(browser) AS e WHERE e.kind > own.kind ORDER BY e.kind LIMIT 1)
            FROM own
            WHERE own.kind IS NOT NULL
        )
        SELECT ROW(comparable_item(e.item_id), e.kind, e.seconds, browser, false)::own_event
        FROM own, LATERAL (
            SELECT * FROM read_events_at(browser) AS e
            WHERE e.kind = own.kind AND e.seconds > since
            ORDER BY e.seconds DESC
            LIMIT {{latest_events}}
        ) AS e
        UNION ALL
        SELECT ROW(comparable_item(e.item_id), e.kind, date_part('epoch', e.happened_at), browser, false)::own_event
        FROM logged_kinds_after(since) AS k, LATERAL (
            SELECT * FROM logged_events_at(browser) AS e
            WHERE e.kind = k.kind AND e.happened_at > k.after
            ORDER BY e.happened_at DESC
            LIMIT {{latest_events}}
        ) AS e
    );
END
$body$;

COMMENT ON FUNCTION latest_events_at IS 'Internal: what a visitor has just done while nobody was logged in.';

-- This gives a visitor's latest events under a user id that stands for many people.
CREATE OR REPLACE FUNCTION crowd_events_at(browser bigint, crowd {{user_id}}, since float8) RETURNS own_event[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_bitmapscan = off AS $body$
BEGIN
    RETURN ARRAY(
        SELECT ROW(comparable_item(e.item_id), e.kind, e.seconds, browser, false)::own_event
        FROM (
            SELECT * FROM read_logins(browser) AS e
            WHERE e.user_id = crowd
            ORDER BY e.seconds + e.vagueness DESC
            LIMIT {{latest_events}}
        ) AS e
        WHERE e.item_id IS NOT NULL AND e.seconds > since
        UNION ALL
        SELECT ROW(comparable_item(e.item_id), e.kind, date_part('epoch', e.happened_at), browser, false)::own_event
        FROM (
            SELECT * FROM logged_logins(browser) AS e
            WHERE e.user_id = crowd
            ORDER BY e.happened_at DESC
            LIMIT {{latest_events}}
        ) AS e
        JOIN logged_kinds_after(since) AS k ON k.kind = e.kind AND e.happened_at > k.after
    );
END
$body$;

COMMENT ON FUNCTION crowd_events_at IS 'Internal: what a visitor has just done under a user id such as 0.';

-- This adds a visitor's events to the asker's. Nothing of an account may show to somebody else at the same browser.
CREATE OR REPLACE FUNCTION with_visitor(asker asker_facts, scoring version_scoring, visitor text) RETURNS asker_facts
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    browser bigint := visitor_key(visitor);
    who {{user_id}} := CASE WHEN asker.is_crowd IS NOT TRUE THEN asker.user_id END;
    found_now record;
    login record;
    account {{user_id}};
    accounts {{user_id}}[] := '{}';
    crowds {{user_id}}[] := '{}';
    is_joined boolean := false;
    since float8 := '-infinity';
BEGIN
    SELECT EXISTS (SELECT FROM visitor_events AS e WHERE e.visitor = browser) AS has_stored,
           EXISTS (SELECT FROM read_events_at(browser)) OR EXISTS (SELECT FROM logged_events_at(browser)) AS has_latest,
           EXISTS (SELECT FROM shared_users) AS has_crowds
    INTO found_now
    WHERE with_visitor.visitor COLLATE "C" <> ALL (ARRAY{{names_of_nobody}})
      AND NOT EXISTS (SELECT FROM erased_visitors AS e WHERE e.visitor = browser)
      AND NOT EXISTS (SELECT FROM shared_visitors AS s WHERE s.visitor = browser);
    IF NOT FOUND THEN
        RETURN asker;
    END IF;
    asker.visitor := browser;
    IF (found_now.has_stored OR found_now.has_latest OR found_now.has_crowds OR asker.is_crowd) IS NOT TRUE THEN
        RETURN asker;
    END IF;

    FOR login IN SELECT * FROM logins_at(browser) LOOP
        account := comparable_user(login.user_id);
        IF asker.is_crowd AND account = asker.user_id THEN
            crowds := array_remove(crowds, login.user_id) || login.user_id;
            CONTINUE;
        ELSIF found_now.has_crowds THEN
            IF EXISTS (SELECT FROM shared_users AS s WHERE s.id_digest = user_digest(account)) THEN
                crowds := array_remove(crowds, login.user_id) || login.user_id;
                CONTINUE;
            END IF;
        END IF;
        accounts := array_remove(accounts, account) || account;
        -- A shared browser adds nothing to any user, and a till has no events of its own.
        IF account <> who OR cardinality(accounts) > {{most_accounts}} THEN
            RETURN asker;
        END IF;
        is_joined := is_joined OR (who IS NOT NULL AND login.is_nightly);
        IF who IS NULL THEN
            -- Half a microsecond keeps rounding from letting in an event of that very moment.
            since := greatest(since, login.seconds + 5e-7);
        END IF;
    END LOOP;

    -- The night has given a linked visitor's stored events to their user.
    IF found_now.has_stored AND NOT is_joined THEN
        asker.events := asker.events || stored_events_at(browser, since, scoring.night_clock);
    END IF;
    since := greatest(since, scoring.late_since);
    IF found_now.has_latest THEN
        asker.events := asker.events || latest_events_at(browser, since);
    END IF;
    FOREACH account IN ARRAY crowds LOOP
        asker.events := asker.events || crowd_events_at(browser, account, since);
    END LOOP;
    RETURN asker;
END
$body$;

COMMENT ON FUNCTION with_visitor IS 'Internal: who is asking, with the events that their browser may add.';
