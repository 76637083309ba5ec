-- This gives the night's list for one user, under today's rules, less what they have just had or declined.
--
--   user_id  the user, or NULL for a stranger
--   k        the most entries to give
--   exclude  the items that must not be listed
--   version  a kept version, or NULL for the live one
--
-- It is called most, so it reads the user's own list by itself, in one statement. Only a short list takes the steps
-- that the other functions share.
CREATE OR REPLACE FUNCTION recommend(
    user_id {{user_id}},
    k integer DEFAULT 10,
    exclude {{item_id}}[] DEFAULT '{}',
    version integer DEFAULT NULL
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 10
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET jit = off
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $body$
DECLARE
    -- An argument brings its column's collation with it, under which our indexes would not apply.
    who {{user_id}}{{user_id_collation}} := comparable_user(user_id);
    left_out {{item_id}}[]{{item_id_collation}} := comparable_items(exclude);
    list record;
    filled integer := 0;
    number integer;
    item {{item_id}};
    because integer;
    reason {{item_id}};
BEGIN
    k := greatest(coalesce(k, 10), 0);
    IF version IS NOT NULL THEN
        version := readable_version(version);
    END IF;
    SELECT l.version, l.width, l.scores,
           read_whole(l.items) AS items,
           l.reasons, l.reminders, f.needs_lookup, f.exact_below,
           b.numbers AS banned,
           ARRAY(SELECT e.item_id FROM source_events_of(who) AS e) AS touched
    INTO list
    FROM personal_lists AS l, item_filter AS f, banned_for(who, may_be_erased => false) AS b
    WHERE l.version = coalesce(recommend.version, (SELECT v.version FROM live_version AS v))
      AND comparable_user(l.user_id) = who;

    IF 2 * bit_count(list.needs_lookup) > length(list.needs_lookup) THEN
        -- Most entries must be looked up, which one statement does quickest.
        RETURN QUERY
            SELECT (row_number() OVER (ROWS UNBOUNDED PRECEDING))::integer,
                   e.item_id,
                   e.score,
                   night_source(e.number, list.reminders),
                   (SELECT r.item_id FROM shown_item(packed_at(list.reasons, list.width, e.place), list.banned) AS r),
                   list.version
            FROM shown_entries(list.items, list.width, list.scores, list.banned) AS e
            WHERE (comparable_item(e.item_id) = ANY (left_out)) IS NOT TRUE
              AND CASE
                  WHEN comparable_item(e.item_id) = ANY (list.touched)
                  THEN NOT has_left_list(list.version, who, comparable_item(e.item_id))
                  ELSE true
              END
            LIMIT k;
        GET DIAGNOSTICS filled = ROW_COUNT;
    ELSE
        -- Most numbers are the ids of items on offer, so a loop needs no statement for them.
        -- The table item_filter says which.
        FOR place IN 1 .. coalesce(cardinality(list.scores), 0) LOOP
            EXIT WHEN filled >= k;
            number := packed_at(list.items, list.width, place);
            IF get_bit(list.needs_lookup, number % length(list.needs_lookup)) = 0 THEN
                item := number;
            ELSE
                CONTINUE WHEN number < list.exact_below;
                SELECT s.item_id INTO item FROM shown_item(number, '{}'::integer[]) AS s;
            END IF;
            CONTINUE WHEN item IS NULL
                OR number = ANY (list.banned)
                OR comparable_item(item) = ANY (left_out)
                OR (
                    comparable_item(item) = ANY (list.touched)
                    AND has_left_list(list.version, who, comparable_item(item))
                );

            because := packed_at(list.reasons, list.width, place);
            IF because = 0 OR because = ANY (list.banned) THEN
                reason := NULL;
            ELSIF get_bit(list.needs_lookup, because % length(list.needs_lookup)) = 0 THEN
                reason := because;
            ELSIF because < list.exact_below THEN
                reason := NULL;
            ELSE
                SELECT s.item_id INTO reason FROM shown_item(because, '{}'::integer[]) AS s;
            END IF;
            filled := filled + 1;
            RETURN NEXT ROW(
                filled, item, list.scores[place], night_source(number, list.reminders), reason, list.version
            )::recommended_item;
        END LOOP;
    END IF;

    -- A user who is unknown, or whose list is short, gets popular items.
    IF filled < k THEN
        RETURN QUERY SELECT * FROM popular_after(recommend.version, who, left_out, filled => filled, k => k);
    END IF;
END
$body$;

COMMENT ON FUNCTION recommend IS 'A user''s top k, filled up from popular items. Works for unknown users.';

-- This gives the popular items that complete a user's own list. Its other arguments are those of recommend.
--
--   filled  how many entries their own list gave
CREATE OR REPLACE FUNCTION popular_after(
    version integer,
    user_id {{user_id}},
    exclude {{item_id}}[],
    filled integer,
    k integer
) RETURNS SETOF recommended_item
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    request list_request := request_of(
        kind => list_kind_of('recommend'::text),
        scoring => scoring_of(version),
        k => k - filled,
        items => NULL::{{item_id}}[],
        among => NULL::{{item_id}}[],
        excluded => without_nulls(exclude)
    );
    list personal_lists;
    listed integer[];
    entries list_entry[];
    entry list_entry;
BEGIN
    request := for_user(request, user_id);
    IF filled > 0 THEN
        list := (request.asker).list;
        listed := ARRAY(
            SELECT e.number
            FROM unpacked(list.items, list.width, list.scores) AS e,
                 allowed_item(e.number, request.numbers_blocked_today, request.blocked_ids, NULL::{{item_id}}[])
        );
        request.blocked_numbers := request.blocked_numbers || listed;
        IF caps_groups(request.scoring) THEN
            request.held := groups_of_all((request.scoring).version, listed);
        END IF;
        IF can_remind(request) THEN
            request.held := request.held || ARRAY(
                SELECT reminder_group() FROM unnest(list.reminders) AS reminder WHERE reminder = ANY (listed)
            );
        END IF;
    ELSIF (request.asker).newly_had IS NULL THEN
        -- The popular list keeps the caps by itself, so its groups need not be looked up.
        request.scoring := without_caps(request.scoring);
    END IF;

    entries := fill_list(request, leading_entries => '{}'::list_entry[]);
    IF cardinality(entries) < request.k AND (request.asker).newly_had > 0 THEN
        -- The stored lists have run out. Each item that the user has just had may have left a place for a further one.
        request.k := least(request.k, cardinality(entries) + (request.asker).newly_had);
        request.kind.sources := '{popular items}';
        request.kind.runs_out := false;
        entries := fill_list(request, leading_entries => entries);
    END IF;

    FOREACH entry IN ARRAY entries LOOP
        filled := filled + 1;
        RETURN NEXT ROW(
            filled, entry.item_id, entry.score, entry.source, NULL, (request.scoring).version
        )::recommended_item;
    END LOOP;
END
$body$;

COMMENT ON FUNCTION popular_after IS 'Internal: completes a short list.';
