-- The night makes no list for a visitor, so a request reads their events.

-- This sums up a visitor's latest events, and gives the newest first.
--
--   wanted  the visitor, as visitor_key gives it
--   after   only later events count, unless it is NULL
CREATE OR REPLACE FUNCTION events_of_visitor(wanted bigint, after timestamptz) RETURNS item_events[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    -- Half a microsecond keeps rounding from letting in an event of that very moment.
    since float8 := extract(epoch FROM after) + 5e-7;
BEGIN
    RETURN ARRAY(
        WITH days AS (
            SELECT e.kind, e.item_ids, e.seconds,
                   sum(cardinality(e.seconds)) OVER (
                       PARTITION BY e.kind ORDER BY e.day DESC RANGE UNBOUNDED PRECEDING EXCLUDE GROUP
                   ) AS on_later_days
            FROM visitor_events AS e
            WHERE e.visitor = wanted
        ),
        in_order AS (
            SELECT d.kind, e.id, e.at, row_number() OVER (PARTITION BY d.kind ORDER BY e.at DESC, e.id) AS place
            FROM days AS d, unnest(comparable_items(d.item_ids), d.seconds) AS e (id, at)
            WHERE coalesce(d.on_later_days, 0) < {{latest_events}} AND (since IS NULL OR e.at > since)
        ),
        sums AS (
            SELECT kind, id, count(*) AS times, max(at) AS latest
            FROM in_order
            WHERE place <= {{latest_events}}
            GROUP BY kind, id
        )
        SELECT ROW(i.number, s.kind, s.times, s.latest)::item_events
        FROM sums AS s, LATERAL (SELECT number FROM numbered_items WHERE comparable_item(item_id) = s.id LIMIT 1) AS i
        ORDER BY s.latest DESC, s.id, s.kind
    );
END
$body$;

COMMENT ON FUNCTION events_of_visitor IS 'Internal: what a visitor has done lately, by item and kind.';

-- This adds a visitor to who is asking. Nothing of an account may show to somebody else at the same browser.
CREATE OR REPLACE FUNCTION with_visitor(asker asker_facts, scoring version_scoring, visitor text) RETURNS asker_facts
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    wanted bigint := visitor_key(visitor);
    last_login timestamptz;
BEGIN
    SELECT greatest(
               (SELECT max(l.last_at) FROM visitor_links AS l WHERE l.visitor = wanted),
               (SELECT max(l.last_at) FROM version_links AS l WHERE l.visitor = wanted)
           )
    INTO last_login
    WHERE NOT EXISTS (SELECT FROM erased_visitors AS e WHERE e.visitor = wanted);
    IF NOT FOUND THEN
        RETURN asker;
    END IF;
    asker.visitor := wanted;
    -- The night has given a linked visitor's events to their only user, or else to nobody.
    IF asker.user_id IS NOT NULL AND last_login IS NOT NULL THEN
        RETURN asker;
    END IF;
    RETURN with_events(asker, scoring, events_of_visitor(wanted, after => last_login));
END
$body$;

COMMENT ON FUNCTION with_visitor IS 'Internal: who is asking, with what their browser may add.';
