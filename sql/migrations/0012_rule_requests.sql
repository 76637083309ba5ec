CREATE TYPE request_rules AS (
    placement text,
    has_where boolean,
    has_boost boolean,
    reads_page boolean,
    capped text[],
    caps integer[],
    passing_share float8,
    largest_factor float8,
    longest_list integer,
    statements text[],
    pages jsonb[],
    factors float8[],
    value_keys bigint[]
);
COMMENT ON TYPE request_rules IS 'Internal: a placement''s where, boost and max_per, as one request needs them.';
COMMENT ON COLUMN request_rules.placement IS 'The placement whose rules these are.';
COMMENT ON COLUMN request_rules.has_where IS 'Whether it has a condition.';
COMMENT ON COLUMN request_rules.has_boost IS 'Whether it has a boost.';
COMMENT ON COLUMN request_rules.reads_page IS 'Whether either names an attribute of the page''s items.';
COMMENT ON COLUMN request_rules.capped IS 'The attributes that max_per names, or NULL.';
COMMENT ON COLUMN request_rules.caps IS 'The cap on each of them.';
COMMENT ON COLUMN request_rules.passing_share IS 'About which share of the items the rules let through.';
COMMENT ON COLUMN request_rules.largest_factor IS 'The largest boost that a survey of the items found.';
COMMENT ON COLUMN request_rules.longest_list IS 'No longer list meets max_per. NULL if no such limit is known.';
COMMENT ON COLUMN request_rules.statements IS 'What rule_statements gives, for rules that are only tried. NULL if they are installed.';
COMMENT ON COLUMN request_rules.pages IS 'The attributes of each of the page''s items. A page without items has one NULL.';
COMMENT ON COLUMN request_rules.factors IS 'Each candidate''s factor, as verdicts_on gives it, if they are judged already.';
COMMENT ON COLUMN request_rules.value_keys IS 'A row for each of those candidates, with its keys as verdicts_on gives them.';

ALTER TYPE list_request ADD ATTRIBUTE rules request_rules;
COMMENT ON COLUMN list_request.rules IS 'The placement''s rules by attribute, or NULL.';

-- It gains a result. Only the commands and the console call it, and they wait for a migration.
DROP FUNCTION IF EXISTS why_not(text, {{user_id}}, {{item_id}}, {{item_id}}[], {{item_id}}[], text, integer, text);
