-- These functions say who the people of the log are. The planner inlines them.

-- This has a row only if a visitor has logged in as exactly one user, by the links up to the number `last_link`.
-- NULL stands for all links.
CREATE OR REPLACE FUNCTION only_user_in_log(wanted bigint, last_link bigint) RETURNS TABLE (user_id {{user_id}})
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT l.user_id
    FROM log_links AS l
    WHERE l.visitor = wanted
      AND (l.link <= last_link) IS NOT FALSE
      AND NOT EXISTS (
          SELECT FROM log_links AS other
          WHERE other.visitor = wanted AND other.link <> l.link AND (other.link <= last_link) IS NOT FALSE
          OFFSET 0
      )
$body$;

COMMENT ON FUNCTION only_user_in_log IS 'Internal: the user whom a visitor has logged in as, if there is just one.';

-- This gives a visitor's showings. The planner has no statistics of their index, so the order makes it use that, and
-- OFFSET 0 keeps it from walking through everybody's showings in the order of their times.
CREATE OR REPLACE FUNCTION showings_to_visitor(wanted bigint) RETURNS SETOF showing_records
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT s.* FROM showing_records AS s WHERE visitor_key(s.visitor) = wanted ORDER BY s.placement, s.shown_at OFFSET 0
$body$;

COMMENT ON FUNCTION showings_to_visitor IS 'Internal: the showings that have the visitor with some key.';

-- This gives the showings to the person who made a purchase. The arguments are from its entry in the ledger.
--
--   buyer        its user, or NULL for a guest
--   merged_into  the user whom the source names now
--   browser      its visitor's key
CREATE OR REPLACE FUNCTION showings_to_buyer(buyer {{user_id}}, merged_into {{user_id}}, browser bigint)
RETURNS SETOF showing_records
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT s.* FROM showing_records AS s WHERE comparable_user(s.user_id) = buyer
    UNION ALL
    -- A showing without a user is theirs if nobody else has logged in there. A merged account is nobody else.
    SELECT s.*
    FROM (
        SELECT used.visitor
        FROM (
            SELECT l.visitor FROM log_links AS l WHERE l.user_id = buyer AND l.visitor IS DISTINCT FROM browser
            UNION ALL
            SELECT browser WHERE buyer IS NOT NULL AND browser IS NOT NULL
        ) AS used
        WHERE NOT EXISTS (
            SELECT FROM log_links AS other
            WHERE other.visitor = used.visitor AND (other.user_id IN (buyer, merged_into)) IS NOT TRUE
            OFFSET 0
        )
        OFFSET 0
    ) AS theirs, showings_to_visitor(theirs.visitor) AS s
    WHERE s.user_id IS NULL
    UNION ALL
    -- A guest has the showings of their browser. On a shared one, nobody knows which account is the guest's. One with
    -- over ten accounts is a till, or a tracker's default.
    SELECT s.*
    FROM showings_to_visitor(browser) AS s
    WHERE buyer IS NULL
      AND NOT EXISTS (SELECT FROM log_links AS l WHERE l.visitor = browser OFFSET 10)
      AND (s.user_id IS NULL OR EXISTS (SELECT FROM only_user_in_log(browser, NULL::bigint)))
$body$;

COMMENT ON FUNCTION showings_to_buyer IS 'Internal: the showings to which an entry of the ledger may be credited.';

CREATE OR REPLACE FUNCTION experiment_members() RETURNS TABLE (
    user_id {{user_id}},
    visitor bigint,
    experiment text,
    arm text,
    shown_at timestamptz,
    counted_from timestamptz,
    earlier float8[],
    revenue float8,
    taken integer
)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT u.user_id, NULL::bigint, u.experiment, u.arm, u.shown_at, u.counted_from, u.earlier, u.revenue, u.taken
    FROM experiment_users AS u
    UNION ALL
    SELECT NULL, v.visitor, v.experiment, v.arm, v.shown_at, v.counted_from, v.earlier, v.revenue, v.taken
    FROM experiment_visitors AS v
$body$;

COMMENT ON FUNCTION experiment_members IS 'Internal: the users or the visitors of every experiment.';
