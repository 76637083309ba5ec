-- A login is a row that has both a visitor and a user. It counts at once, wherever it was written, and even if a night
-- has refused it, since it keeps an account's things from the next person at that browser.

-- These give the rows that have a visitor and any user. The planner inlines them.
CREATE OR REPLACE FUNCTION read_logins(browser bigint) RETURNS SETOF today_events
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT * FROM today_events AS e WHERE e.visitor = browser AND e.user_id IS NOT NULL AND NOT e.is_logged
$body$;

COMMENT ON FUNCTION read_logins IS 'Internal: the latest rows of the shop''s tables that have a visitor and a user.';

CREATE OR REPLACE FUNCTION logged_logins(browser bigint) RETURNS SETOF event_records
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT * FROM event_records AS e
    WHERE visitor_key(e.visitor) = browser AND e.visitor IS NOT NULL AND e.user_id IS NOT NULL
$body$;

COMMENT ON FUNCTION logged_logins IS 'Internal: the logged events that have a visitor and a user.';

-- This gives a browser's latest login of one account. So each account takes one step through the indexes, however many
-- rows it has. The planner inlines it.
--
--   is_first  the account with the largest id is wanted; it must be a constant, or no index would serve
--   below     otherwise, the one with the largest id below this is wanted
CREATE OR REPLACE FUNCTION next_login(browser bigint, is_first boolean, below {{user_id}})
RETURNS TABLE (user_id {{user_id}}, seconds float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    (
        SELECT e.user_id, e.seconds + e.vagueness
        FROM read_logins(browser) AS e
        WHERE is_first OR e.user_id < below
        ORDER BY 1 DESC, 2 DESC
        LIMIT 1
    )
    UNION ALL
    (
        SELECT e.user_id, date_part('epoch', e.happened_at)
        FROM logged_logins(browser) AS e
        WHERE is_first OR e.user_id < below
        ORDER BY 1 DESC, e.happened_at DESC
        LIMIT 1
    )
    UNION ALL
    (
        SELECT s.user_id, date_part('epoch', s.shown_at)
        FROM showing_records AS s
        WHERE visitor_key(s.visitor) = browser AND s.visitor IS NOT NULL AND s.user_id IS NOT NULL
          AND (is_first OR s.user_id < below)
        ORDER BY 1 DESC, s.shown_at DESC
        LIMIT 1
    )
    ORDER BY 1 DESC, 2 DESC
    LIMIT 1
$body$;

COMMENT ON FUNCTION next_login IS 'Internal: the latest login of the next account at a browser.';

-- This gives the logins at a browser, with each account at least once, and each with its latest time. A caller may stop
-- reading at any point. The planner inlines it.
--
--   user_id     the user, in the spelling that the rows have
--   is_nightly  whether a night has seen the login
CREATE OR REPLACE FUNCTION logins_at(browser bigint)
RETURNS TABLE (user_id {{user_id}}, seconds float8, is_nightly boolean)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    WITH RECURSIVE steps AS (
        SELECT * FROM next_login(browser, is_first => true, below => NULL::{{user_id}})
        UNION ALL
        SELECT login.* FROM steps, next_login(browser, is_first => false, below => steps.user_id) AS login
    )
    SELECT l.user_id, date_part('epoch', l.last_at), true FROM visitor_links AS l WHERE l.visitor = browser
    UNION ALL
    SELECT l.user_id, date_part('epoch', l.last_at), true FROM version_links AS l WHERE l.visitor = browser
    UNION ALL
    SELECT s.user_id, s.seconds, false FROM steps AS s
$body$;

COMMENT ON FUNCTION logins_at IS 'Internal: the accounts that have been seen at a browser, and when.';
