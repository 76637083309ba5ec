-- A cap limits how many entries of one group a list may hold. admit applies the caps.
--
-- A category's number is above 0, and a family's is below 0. All items that nobody has had form the group 0.

-- No category's number is as large as this.
CREATE OR REPLACE FUNCTION reminder_group() RETURNS integer IMMUTABLE PARALLEL SAFE
RETURN 2147483647;

COMMENT ON FUNCTION reminder_group IS 'Internal: the number of the group that a list''s reminders form.';

CREATE OR REPLACE FUNCTION cap_of(scoring version_scoring, number integer) RETURNS integer IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN number < 0 THEN scoring.family_cap
    WHEN number = reminder_group() THEN scoring.reminder_cap
    WHEN number > 0 THEN scoring.category_cap
    ELSE scoring.new_item_cap
END;

COMMENT ON FUNCTION cap_of IS 'Internal: how many items of one group a list may hold.';

CREATE OR REPLACE FUNCTION cap_name(number integer) RETURNS text IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN number < 0 THEN 'family_cap'
    WHEN number = reminder_group() THEN 'reminder_cap'
    WHEN number > 0 THEN 'category_cap'
    ELSE 'new_item_cap'
END;

COMMENT ON FUNCTION cap_name IS 'Internal: the name of a group''s cap.';

CREATE OR REPLACE FUNCTION caps_groups(scoring version_scoring) RETURNS boolean IMMUTABLE PARALLEL SAFE
RETURN coalesce(scoring.category_cap, scoring.family_cap) IS NOT NULL;

COMMENT ON FUNCTION caps_groups IS 'Internal: whether categories or families have a cap.';

CREATE OR REPLACE FUNCTION has_any_cap(scoring version_scoring) RETURNS boolean IMMUTABLE PARALLEL SAFE
RETURN coalesce(scoring.category_cap, scoring.family_cap, scoring.new_item_cap, scoring.reminder_cap) IS NOT NULL;

COMMENT ON FUNCTION has_any_cap IS 'Internal: whether categories, families, new items or reminders have a cap.';

-- The cap on reminders stays, since a list that is stored for everybody cannot keep it by itself.
CREATE OR REPLACE FUNCTION without_caps(scoring version_scoring) RETURNS version_scoring
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $body$
BEGIN
    scoring.category_cap := NULL;
    scoring.family_cap := NULL;
    scoring.new_item_cap := NULL;
    scoring.longest_list := NULL;
    RETURN scoring;
END
$body$;

COMMENT ON FUNCTION without_caps IS 'Internal: a version''s row, without its caps on items'' own groups.';

CREATE OR REPLACE FUNCTION with_new_item_group(groups integer[], popularity real)
RETURNS integer[] IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN popularity = 0 THEN groups || 0 ELSE groups END;

COMMENT ON FUNCTION with_new_item_group IS 'Internal: an item''s groups, and that of the new items if nobody has had it.';

-- This gives the categories and families of some items, each as often as it occurs.
CREATE OR REPLACE FUNCTION groups_of_all(version integer, numbers integer[]) RETURNS integer[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(
        SELECT unnest(t.groups)
        FROM item_terms AS t
        WHERE t.version = groups_of_all.version AND t.number = ANY (numbers)
    );
END
$body$;

COMMENT ON FUNCTION groups_of_all IS 'Internal: the groups of some items.';

-- This gives each group that is `held` or that one of the entries is in. The planner inlines it.
--
--   holding  how often it is held
--   wanting  how many of the entries are in it
CREATE OR REPLACE FUNCTION group_counts(held integer[], entries list_entry[])
RETURNS TABLE (number integer, holding integer, wanting integer)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT number,
           (count(*) FILTER (WHERE is_held))::integer,
           (count(*) FILTER (WHERE NOT is_held))::integer
    FROM (
        SELECT unnest(e.groups), false FROM unnest(entries) AS e
        UNION ALL
        SELECT unnest(held), true
    ) AS members (number, is_held)
    GROUP BY number
$body$;

COMMENT ON FUNCTION group_counts IS 'Internal: how full each group is, and how many entries want a place in it.';

CREATE OR REPLACE FUNCTION breaks_a_cap(request list_request, entries list_entry[]) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN EXISTS (
        SELECT FROM group_counts(request.held, entries) AS g
        WHERE g.wanting > 0 AND g.holding + g.wanting > cap_of(request.scoring, g.number)
    );
END
$body$;

COMMENT ON FUNCTION breaks_a_cap IS 'Internal: whether some entries do not all fit into one list.';

-- This gives how many entries of a list are in a group. It counts them in `held`, unless `groups` has the groups in
-- order and `counts` has the answer for each. width_bucket is a binary search.
CREATE OR REPLACE FUNCTION count_in(number integer, held integer[], groups integer[], counts integer[]) RETURNS integer
IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN groups IS NULL THEN coalesce(cardinality(array_positions(held, number)), 0)
    ELSE counts[width_bucket(number, groups)]
END;

COMMENT ON FUNCTION count_in IS 'Internal: how many entries of a list are in a group.';
