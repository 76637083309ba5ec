-- This says whether everybody's latest events can bring an item into a list, even if the version does not know it.
CREATE OR REPLACE FUNCTION is_active_today(request list_request, wanted integer) RETURNS boolean
LANGUAGE plpgsql STABLE AS $body$
BEGIN
    IF (request.trend).clock IS NULL THEN
        RETURN false;
    END IF;
    RETURN (wanted = ANY ((request.trend).numbers)) IS TRUE OR EXISTS (
        SELECT FROM today_pairs AS p
        WHERE p.number = ANY (request.visited || (request.asker).latest) AND wanted = ANY (p.numbers)
    );
END
$body$;

COMMENT ON FUNCTION is_active_today IS 'Internal: whether an item is trending, or follows one of the asker''s latest.';

-- This names the rule that keeps an item from joining a list, or gives NULL.
-- It goes through the rules of obstacles.sql.
--
--   wanted   the item's comparable id
--   entries  the list as it stands
CREATE OR REPLACE FUNCTION obstacle_of(request list_request, wanted {{item_id}}, entries list_entry[]) RETURNS text
LANGUAGE plpgsql STABLE AS $body$
DECLARE
    item record;
    terms item_terms;
    exclusion exclusion_rule;
    entry list_entry;
    rule text;
    without_reminders list_request := request;
    -- Among given or qualifying items, a list is filled up with those for which nothing speaks.
    is_narrowed boolean :=
        request.among IS NOT NULL OR (request.placement).eligible IS NOT NULL OR narrows(request.rules);
    fills_up boolean := is_narrowed AND (request.scoring).has_histories AND (
        (request.kind).last_resort IS NOT NULL OR (narrows(request.rules) AND (request.kind).fills_only_among)
    );
BEGIN
    SELECT * INTO item FROM offer_of(wanted);
    IF NOT item.is_offered THEN
        RETURN 'stock';
    END IF;
    FOREACH exclusion IN ARRAY exclusions_of(request) LOOP
        IF item.number = ANY (exclusion.numbers) OR wanted = ANY (exclusion.ids) THEN
            RETURN exclusion.rule;
        END IF;
    END LOOP;
    IF wanted <> ALL (request.among) THEN
        RETURN 'among';
    END IF;
    IF (request.kind).sources = '{history}' AND (item.number = ANY (had_by(request.asker))) IS NOT TRUE THEN
        RETURN 'not_had';
    END IF;
    IF (request.kind).sources = '{viewed}' AND (item.number = ANY (((request.asker).interests).viewed)) IS NOT TRUE THEN
        RETURN 'not_viewed';
    END IF;

    -- A source looks up only the groups that it needs, so those of the list are read here. A campaign, a pick, an
    -- item that is being tried out, and one that people meet today take no place of the new items.
    entries := ARRAY(
        SELECT ROW(i.number, e.item_id, e.score, e.source, e.because_item_id, coalesce((
            SELECT CASE
                WHEN e.source IN ('campaign', 'pick', 'explore') OR is_active_today(request, i.number) THEN t.groups
                ELSE with_new_item_group(t.groups, t.popularity)
            END
            FROM item_terms AS t
            WHERE t.version = (request.scoring).version AND t.number = i.number
        ), '{}'))::list_entry
        FROM unnest(entries) AS e, offer_of(comparable_item(e.item_id)) AS i
    );
    IF can_remind(request) THEN
        entries := with_reminders(entries, ((request.asker).interests).viewed);
    END IF;

    -- The item is first tried without its groups. A cap is no cause if the version could not list it anyway.
    entry.number := item.number;
    entry.item_id := item.item_id;
    without_reminders.scoring.reminder_cap := NULL;
    rule := (admit(without_reminders, entries, ARRAY[entry], cardinality(entries) + 1)).obstacle;
    IF rule IS NOT NULL THEN
        RETURN rule;
    END IF;
    SELECT * INTO terms FROM item_terms AS t WHERE t.version = (request.scoring).version AND t.number = item.number;
    IF 'newest' = ANY ((request.kind).sources) THEN
        -- This source needs nothing of the version, and its items are under no cap on new ones.
        IF terms.standing > (request.scoring).ranked THEN
            RETURN 'left_out';
        ELSIF NOT EXISTS (SELECT FROM arrival_dates AS a WHERE a.number = item.number) THEN
            RETURN 'unknown';
        END IF;
        entry.groups := terms.groups;
        RETURN (admit(request, entries, ARRAY[entry], cardinality(entries) + 1)).obstacle;
    ELSIF terms.number IS NULL OR terms.standing < 0 THEN
        IF (fills_up AND item.number IS NOT NULL) IS NOT TRUE AND NOT is_active_today(request, item.number) THEN
            RETURN 'unknown';
        END IF;
        entry.groups := terms.groups;
        RETURN (admit(request, entries, ARRAY[entry], cardinality(entries) + 1)).obstacle;
    ELSIF terms.standing > (request.scoring).eligible THEN
        RETURN 'left_out';
    END IF;

    -- New items fill such a list up beyond their cap. It only moves them down the line.
    IF is_narrowed THEN
        request.scoring.new_item_cap := NULL;
    END IF;
    entry.groups := CASE
        WHEN is_active_today(request, item.number) THEN terms.groups
        ELSE with_new_item_group(terms.groups, terms.popularity)
    END;
    RETURN (admit(request, entries, ARRAY[entry], cardinality(entries) + 1)).obstacle;
END
$body$;

COMMENT ON FUNCTION obstacle_of IS 'Internal: the rule that keeps an item out of a list.';

-- This names what kept an item that could join a placement's list from being a candidate at all, or gives NULL. Its
-- arguments are those of obstacle_of.
CREATE OR REPLACE FUNCTION earlier_obstacle_of(request list_request, wanted {{item_id}}, entries list_entry[])
RETURNS text
LANGUAGE plpgsql STABLE AS $body$
DECLARE
    item integer := (SELECT i.number FROM offer_of(wanted) AS i);
    list personal_lists := (request.asker).list;
    stored integer[] := ARRAY(SELECT e.number FROM unpacked(list.items, list.width, list.scores) AS e);
    own integer[] := ARRAY(SELECT e.number FROM unnest(entries) AS e WHERE e.source IN ('personal', 'reminder'));
    candidate list_entry;
BEGIN
    IF EXISTS (SELECT FROM campaigns_now((request.placement).name, request.k) AS c WHERE c.number = item) THEN
        RETURN 'slot_taken';
    END IF;

    -- The page may have come from the night's list alone. That kept the caps, also with entries that the page lacks.
    IF (request.kind).has_shortcut AND has_nothing_to_score(request) AND own <@ stored AND item <> ALL (stored) THEN
        request.held := groups_of_all((request.scoring).version, stored);
        candidate.groups := groups_of_all((request.scoring).version, ARRAY[item]);
        IF can_remind(request) AND item = ANY (((request.asker).interests).viewed) THEN
            request.held := request.held || ARRAY(SELECT reminder_group() FROM unnest(list.reminders));
            candidate.groups := candidate.groups || reminder_group();
        END IF;
        IF breaks_a_cap(request, ARRAY[candidate]) THEN
            RETURN 'night_cap';
        END IF;
    END IF;
    RETURN NULL;
END
$body$;

COMMENT ON FUNCTION earlier_obstacle_of IS 'Internal: what kept an item from a placement''s candidates.';

-- This gives an item's rank in a list, or the rule that keeps it out. `ease explain` puts that into words.
--
--   placement              the list is that of recommend_page; if it is NULL, the list is that of recommend_now
--   item                   the item that is asked about
--   items, among, segment  as recommend_at takes them
--   version                without a placement, the version that is asked; it returns as the one that answered
--   visitor                with a placement, as recommend_page takes it
--   rank                   beyond k, it is where the item stands in line
--   k                      the length of the placement's list
--   until                  the end of the item's rest
--   other                  the item that never_together keeps it from, or the page's item for which `where` fails
--   rule_text              the placement's where or boost, or its part of max_per, as the settings have it
CREATE OR REPLACE FUNCTION why_not(
    placement text,
    user_id {{user_id}},
    item {{item_id}},
    items {{item_id}}[],
    among {{item_id}}[],
    segment text,
    INOUT version integer,
    visitor text DEFAULT NULL,
    OUT arm text,
    OUT rank integer,
    OUT k integer,
    OUT source text,
    OUT rule text,
    OUT until timestamptz,
    OUT other {{item_id}},
    OUT rule_text text
) LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET jit = off
SET enable_seqscan = off
AS $body$
#variable_conflict use_column
DECLARE
    wanted {{item_id}}{{item_id_collation}} := comparable_item(item);
    request list_request;
    entries list_entry[];
    in_line list_entry[];
BEGIN
    IF placement IS NULL THEN
        request := request_of(
            kind => list_kind_of('recommend_now'::text),
            scoring => scoring_of(version),
            k => 100000,
            items => given_items('items'::text, items),
            among => NULL::{{item_id}}[],
            excluded => NULL::{{item_id}}[]
        );
        request := for_user(request, user_id);
        -- The night's list is read whole. One that is scored is cut short.
        IF NOT has_nothing_to_score(request) THEN
            request.k := 1000;
        END IF;
        entries := ARRAY(
            SELECT ROW(NULL, r.item_id, r.score, r.source, r.because_item_id, '{}')::list_entry
            FROM recommend_now(
                user_id, items, NULL::{{item_id}}[], request.k, NULL::{{item_id}}[], why_not.version
            ) AS r
        );
    ELSE
        request := with_history(placement_request(
            placement, user_id, given_visitor(visitor), items, among, segment,
            exclude => NULL::{{item_id}}[],
            page => NULL::page_so_far
        ));
        entries := placed_entries(request);
        k := request.k;
    END IF;
    version := (request.scoring).version;
    arm := request.arm;

    SELECT e.ordinality, e.source INTO rank, source
    FROM unnest(entries) WITH ORDINALITY AS e
    WHERE comparable_item(e.item_id) = wanted;
    IF FOUND THEN
        RETURN;
    END IF;

    rule := CASE
        WHEN request.arm = 'external' THEN 'external'
        WHEN is_picked(request, wanted) THEN pick_obstacle_of(request, wanted, entries)
        ELSE obstacle_of(request, wanted, entries)
    END;
    IF rule IS NULL AND placement IS NOT NULL THEN
        rule := earlier_obstacle_of(request, wanted, entries);
    END IF;

    IF rule = 'rest' THEN
        SELECT r.until INTO until FROM resting_at(request) AS r WHERE r.item_id = wanted;
    ELSIF rule = 'never_together' THEN
        SELECT min(o.item_id::text) INTO other
        FROM offer_of(wanted) AS own
        JOIN apart_pairs AS a ON a.placement = (request.placement).name AND a.number = own.number
        JOIN numbered_items AS o ON o.number = a.other
        WHERE comparable_item(o.item_id) = ANY (
            request.items || ARRAY(SELECT comparable_item(e.item_id) FROM unnest(entries) AS e)
        );
    ELSIF rule IN ('where', 'boost') OR starts_with(rule, 'max_per.') THEN
        rule_text := rule_as_written(request.rules, rule);
        rule := split_part(rule, '.', 1);
        IF rule = 'where' THEN
            other := unsuited_page_item(request, wanted);
        END IF;
    ELSIF rule IS NULL AND placement IS NOT NULL THEN
        -- No rule keeps it out, so it is looked for in a longer list, without the campaigns and what is tried out.
        request.k := k + 1000;
        request.placement.explore := 0;
        request.placement.has_campaigns := false;
        in_line := ARRAY(
            SELECT e FROM unnest(placed_entries(request)) AS e
            WHERE e.item_id NOT IN (SELECT shown.item_id FROM unnest(entries) AS shown)
        );
        SELECT cardinality(entries) + e.ordinality INTO rank
        FROM unnest(in_line) WITH ORDINALITY AS e
        WHERE comparable_item(e.item_id) = wanted;
    END IF;
END
$body$;

COMMENT ON FUNCTION why_not IS 'Internal: an item''s rank in a list, or the rule that keeps it out.';
