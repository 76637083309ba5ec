-- The first step of a request finds out who is asking.
-- It reads what is known of a user, so that no later step needs to. with_visitor then adds their browser's events, and
-- with_news counts all events in.
--
--   scoring        the version whose list, history and interests are read
--   user_id        the user in any spelling, or NULL for a stranger
--   segment        the segment that the caller names, or NULL for the user's own
--   needs_history  it is false where the night's list most often gives all that is needed; see with_history
CREATE OR REPLACE FUNCTION asker_of(scoring version_scoring, user_id {{user_id}}, segment text, needs_history boolean)
RETURNS asker_facts
LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_bitmapscan = off AS $body$
DECLARE
    asker asker_facts;
    events own_event[];
    has_read boolean;
    has_logged boolean;
    has_crowds boolean;
BEGIN
    asker.version := scoring.version;
    IF user_id IS NULL THEN
        asker.segment := segment;
        asker.banned := '{}';
        RETURN asker;
    END IF;

    asker.user_id := comparable_user(user_id);
    SELECT own.list,
           own.segment,
           bans.numbers,
           CASE
               -- Somebody who has had little gets their segment's list, which must leave out what they have had.
               WHEN needs_history OR (own.segment IS NOT NULL AND NOT has_had_much(own.list, NULL::shared_histories))
               THEN (SELECT h FROM shared_histories AS h WHERE h.history = (own.list).history)
           END,
           ARRAY(SELECT e FROM source_events_of(asker.user_id) AS e),
           signs.has_read,
           signs.has_logged,
           EXISTS (SELECT FROM shared_users)
    INTO asker.list, asker.segment, asker.banned, asker.history, events, has_read, has_logged, has_crowds
    FROM (
        -- This has one row, also for a user who is not known. OFFSET 0 has each column looked up once.
        SELECT (
                   SELECT l
                   FROM personal_lists AS l
                   WHERE l.version = scoring.version AND comparable_user(l.user_id) = asker.user_id
                   LIMIT 1
               ) AS list,
               coalesce(asker_of.segment, (
                   SELECT s.segment FROM user_segments AS s WHERE comparable_user(s.user_id) = asker.user_id LIMIT 1
               )) AS segment
        OFFSET 0
    ) AS own,
    banned_for(asker.user_id, may_be_erased => (own.list).history IS NULL) AS bans,
    sign_tables_of(asker.user_id) AS signs;
    IF scoring.signs_clock IS NOT NULL THEN
        asker.interests := night_interests(scoring.version, asker.user_id);
    END IF;

    IF has_read THEN
        events := events || latest_read_signs(asker.user_id, coalesce(scoring.late_since, '-infinity'));
    END IF;
    IF has_logged THEN
        events := events || latest_logged_signs(asker.user_id, coalesce(scoring.late_since, '-infinity'));
    END IF;
    IF cardinality(events) = 0 THEN
        RETURN asker;
    END IF;
    -- Most users need no check. An erasure deletes the list, and most shops have no id that stands for many people.
    IF (asker.list).history IS NULL OR has_crowds THEN
        asker.is_crowd := is_no_person(asker.user_id);
        -- All guests share such an id, and their purchases would take the best sellers from each other.
        IF asker.is_crowd AND (asker.list).history IS NULL THEN
            RETURN asker;
        END IF;
    END IF;
    IF asker.is_crowd OR (
        cardinality(events) > {{most_new_browsers}} AND has_many_browsers(events, scoring.night_clock)
    ) THEN
        -- It may be one person after all, so what the id has just had still leaves its lists.
        asker.is_crowd := true;
        events := excluding_events_of(scoring.version, asker.user_id);
    END IF;
    asker.events := events;
    RETURN asker;
END
$body$;

COMMENT ON FUNCTION asker_of IS 'Internal: a user''s list, history, interests, latest events, bans and segment.';

-- This adds a user to a request, with their history, their news and their exclusions.
CREATE OR REPLACE FUNCTION for_user(request list_request, user_id {{user_id}}) RETURNS list_request
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    request.asker := asker_of(request.scoring, user_id, segment => NULL::text, needs_history => true);
    IF cardinality((request.asker).events) > 0 THEN
        request.asker := with_news(request.asker, request.scoring, request.visited);
        request.scoring.reminder_cap := reminder_cap_for(request);
    END IF;
    RETURN with_exclusions(request);
END
$body$;

COMMENT ON FUNCTION for_user IS 'Internal: a request without a placement, with all that is known of its user.';

-- The planner inlines this.
CREATE OR REPLACE FUNCTION had_by(asker asker_facts) RETURNS integer[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $body$
    SELECT (asker.history).items || asker.taken
$body$;

COMMENT ON FUNCTION had_by IS 'Internal: the numbers of all items that the asker has had, or NULL.';

-- This says whether a user has had more than three items. Most often their list shows that without the history, since
-- it has a chance of 24 bits for each item that has a weight.
CREATE OR REPLACE FUNCTION has_had_much(list personal_lists, history shared_histories)
RETURNS boolean IMMUTABLE PARALLEL SAFE
RETURN (greatest(length(list.chances) / 24, cardinality(history.items)) > 3) IS TRUE;

COMMENT ON FUNCTION has_had_much IS 'Internal: whether a user has had too much to get their segment''s list.';

-- The planner inlines this.
CREATE OR REPLACE FUNCTION lacks_history(asker asker_facts) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $body$
    SELECT (asker.list).history IS NOT NULL AND (asker.history).history IS NULL
$body$;

COMMENT ON FUNCTION lacks_history IS 'Internal: whether the reading of the asker''s history was put off.';

CREATE OR REPLACE FUNCTION history_of(list personal_lists) RETURNS shared_histories
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN (SELECT h FROM shared_histories AS h WHERE h.history = list.history);
END
$body$;

COMMENT ON FUNCTION history_of IS 'Internal: the history that belongs to a user''s list.';

-- This reads the asker's history if that was put off, and adds what it excludes.
CREATE OR REPLACE FUNCTION with_history(request list_request) RETURNS list_request
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    IF NOT lacks_history(request.asker) THEN
        RETURN request;
    END IF;
    request.asker.history := history_of((request.asker).list);
    RETURN with_exclusions(request);
END
$body$;

COMMENT ON FUNCTION with_history IS 'Internal: a request whose asker has their history.';
