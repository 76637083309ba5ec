CREATE TABLE definition_records (digest text, names text[] NOT NULL);
ALTER TABLE definition_records REPLICA IDENTITY FULL;
INSERT INTO definition_records VALUES (NULL, '{}');
COMMENT ON TABLE definition_records IS 'Internal: one row that says which views and functions the schema has.';
COMMENT ON COLUMN definition_records.digest IS 'A digest of their definitions.';
COMMENT ON COLUMN definition_records.names IS 'Their names. Any other object of such a name is somebody else''s.';

CREATE TYPE list_kind AS (
    sources text[],
    items_are text,
    last_resort text,
    fills_only_among boolean,
    keeps_seen boolean,
    has_caps boolean,
    surplus integer,
    has_shortcut boolean,
    mixes_segment boolean,
    needs_among boolean,
    runs_out boolean,
    is_from_history boolean
);
COMMENT ON TYPE list_kind IS 'Internal: a row of the table in core/list_kinds.py, which says more about each field.';
COMMENT ON COLUMN list_kind.sources IS 'Where the candidates come from, in order.';
COMMENT ON COLUMN list_kind.items_are IS 'What the request''s items mean: visit, page or excluded.';
COMMENT ON COLUMN list_kind.last_resort IS 'What fills the list up from among, or NULL.';
COMMENT ON COLUMN list_kind.fills_only_among IS 'Whether only the first source counts without among.';
COMMENT ON COLUMN list_kind.keeps_seen IS 'Whether what the user has had stays in.';
COMMENT ON COLUMN list_kind.has_caps IS 'Whether the caps hold.';
COMMENT ON COLUMN list_kind.surplus IS 'Under caps, how many candidates are fetched at first for each place.';
COMMENT ON COLUMN list_kind.has_shortcut IS 'Whether the user''s stored list is tried first.';
COMMENT ON COLUMN list_kind.mixes_segment IS 'Whether somebody who has had little gets their segment''s list.';
COMMENT ON COLUMN list_kind.needs_among IS 'Whether a request without among is an error.';
COMMENT ON COLUMN list_kind.runs_out IS 'Whether its sources end long before the catalogue does.';
COMMENT ON COLUMN list_kind.is_from_history IS 'Whether it holds only what the user has had.';

CREATE TYPE list_entry AS (
    number integer,
    item_id {{item_id}},
    score real,
    source text,
    because_item_id {{item_id}},
    groups integer[]
);
COMMENT ON TYPE list_entry IS 'Internal: a candidate, or an entry of a list.';
COMMENT ON COLUMN list_entry.number IS 'The item, as numbered_items numbers it, or NULL if it has no number.';
COMMENT ON COLUMN list_entry.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN list_entry.score IS 'Higher is better.';
COMMENT ON COLUMN list_entry.source IS 'Where the entry comes from, as the functions return it.';
COMMENT ON COLUMN list_entry.because_item_id IS 'The item that raised the score most, if it gave enough of it.';
COMMENT ON COLUMN list_entry.groups IS 'The capped groups that the item is in.';

CREATE TYPE asker_facts AS (
    user_id {{user_id}},
    segment text,
    banned integer[],
    list personal_lists,
    history shared_histories
);
COMMENT ON TYPE asker_facts IS 'Internal: what is known of who is asking.';
COMMENT ON COLUMN asker_facts.user_id IS 'The user in their comparable form, or NULL for a stranger.';
COMMENT ON COLUMN asker_facts.segment IS 'Their segment, or NULL.';
COMMENT ON COLUMN asker_facts.banned IS 'The numbers of the items that they must not get.';
COMMENT ON COLUMN asker_facts.list IS 'Their list from the night, or NULL.';
COMMENT ON COLUMN asker_facts.history IS 'What they have had, or NULL.';

CREATE TYPE exclusion_rule AS (
    rule text,
    numbers integer[],
    ids {{item_id}}[],
    is_nightly boolean
);
COMMENT ON TYPE exclusion_rule IS 'Internal: a rule that names the items which it keeps out.';
COMMENT ON COLUMN exclusion_rule.rule IS 'Its name, as why_not gives it.';
COMMENT ON COLUMN exclusion_rule.numbers IS 'The numbers of such items, or NULL.';
COMMENT ON COLUMN exclusion_rule.ids IS 'The comparable ids of such items, or NULL.';
COMMENT ON COLUMN exclusion_rule.is_nightly IS 'Whether the night''s list obeys the rule already.';

CREATE TYPE list_request AS (
    kind list_kind,
    scoring version_scoring,
    k integer,
    items {{item_id}}[],
    visited integer[],
    among {{item_id}}[],
    excluded_ids {{item_id}}[],
    held integer[],
    asker asker_facts,
    placement placement_records,
    arm text,
    apart integer[],
    resting {{item_id}}[],
    blocked_numbers integer[],
    numbers_blocked_today integer[],
    blocked_ids {{item_id}}[]
);
COMMENT ON TYPE list_request IS 'Internal: one request for a list. An array that is NULL holds nothing, except among.';
COMMENT ON COLUMN list_request.kind IS 'How the list is made.';
COMMENT ON COLUMN list_request.scoring IS 'The version that answers, with the caps that hold for this list.';
COMMENT ON COLUMN list_request.k IS 'The length of the list.';
COMMENT ON COLUMN list_request.items IS 'The comparable ids of what the user just did, or of what the page is about.';
COMMENT ON COLUMN list_request.visited IS 'The numbers of those of them that the version knows.';
COMMENT ON COLUMN list_request.among IS 'The comparable ids of the only items that may be listed, or NULL for any.';
COMMENT ON COLUMN list_request.excluded_ids IS 'The comparable ids of the items that the caller excludes, and of the page''s own.';
COMMENT ON COLUMN list_request.held IS 'The groups in which room is used up before the list begins.';
COMMENT ON COLUMN list_request.asker IS 'Who is asking.';
COMMENT ON COLUMN list_request.placement IS 'The placement, or NULL.';
COMMENT ON COLUMN list_request.arm IS 'The user''s arm, while an experiment runs on the placement.';
COMMENT ON COLUMN list_request.apart IS 'The numbers of the items that never_together keeps from the page''s own.';
COMMENT ON COLUMN list_request.resting IS 'The comparable ids of the items that the user has been shown often enough for now.';
COMMENT ON COLUMN list_request.blocked_numbers IS 'The numbers that any exclusion names.';
COMMENT ON COLUMN list_request.numbers_blocked_today IS 'Those of them that the night''s list may hold.';
COMMENT ON COLUMN list_request.blocked_ids IS 'The comparable ids that any exclusion names.';

CREATE TYPE score_inputs AS (
    version integer,
    eligible integer,
    ranked integer,
    depth bigint,
    blocked_numbers integer[],
    blocked_ids {{item_id}}[],
    among integer[],
    among_ids {{item_id}}[],
    kept_seen integer[],
    never_named integer[],
    last_score float8,
    fade float8,
    latest integer[],
    similar_gain float8,
    together_gain float8,
    popular_gain float8,
    origins integer[],
    strengths real[],
    gains real[],
    depths integer[],
    reasons {{item_id}}[]
);
COMMENT ON TYPE score_inputs IS 'Internal: what the scores of a request start from.';
COMMENT ON COLUMN score_inputs.version IS 'The version that answers.';
COMMENT ON COLUMN score_inputs.eligible IS 'As in version_scoring.';
COMMENT ON COLUMN score_inputs.ranked IS 'As in version_scoring.';
COMMENT ON COLUMN score_inputs.depth IS 'How many items are wanted.';
COMMENT ON COLUMN score_inputs.blocked_numbers IS 'As in list_request.';
COMMENT ON COLUMN score_inputs.blocked_ids IS 'As in list_request.';
COMMENT ON COLUMN score_inputs.among IS 'The numbers of the only items to score, or NULL for any.';
COMMENT ON COLUMN score_inputs.among_ids IS 'Their ids.';
COMMENT ON COLUMN score_inputs.kept_seen IS 'The items that may be listed, though the night''s list left them out as seen.';
COMMENT ON COLUMN score_inputs.never_named IS 'The items that must not be named as a reason.';
COMMENT ON COLUMN score_inputs.last_score IS 'The score of the last entry of the night''s list.';
COMMENT ON COLUMN score_inputs.fade IS 'The factor on the history. It is below 1 once the user has been back.';
COMMENT ON COLUMN score_inputs.latest IS 'The visit''s items that add to the scores.';
COMMENT ON COLUMN score_inputs.similar_gain IS 'The factor on their similar items.';
COMMENT ON COLUMN score_inputs.together_gain IS 'The factor on what is bought with them.';
COMMENT ON COLUMN score_inputs.popular_gain IS 'Where it is set, popularity times this takes the place of each item''s bias.';
COMMENT ON COLUMN score_inputs.origins IS 'The items of the history and the visit whose weights are read.';
COMMENT ON COLUMN score_inputs.strengths IS 'The factor on each origin''s weights.';
COMMENT ON COLUMN score_inputs.gains IS 'The visit''s share of each strength.';
COMMENT ON COLUMN score_inputs.depths IS 'How many of each origin''s weights are read.';
COMMENT ON COLUMN score_inputs.reasons IS 'Each origin''s id, or NULL if it must not be named as a reason.';

-- Readers wait for these two tables, so they come last.
ALTER TABLE placement_records ADD further_keys jsonb NOT NULL DEFAULT '{}';
COMMENT ON COLUMN placement_records.further_keys IS 'Those of its keys that are set, are no query, and have no column of their own.';

ALTER TABLE version_scoring
    ADD weights_gain float8,
    ADD similar_gain float8,
    ADD together_gain float8,
    ADD popular_gain float8,
    ADD has_histories boolean NOT NULL DEFAULT true;
UPDATE version_scoring
SET weights_gain = visit_gains[1],
    similar_gain = visit_gains[2],
    together_gain = visit_gains[3],
    popular_gain = visit_gains[4],
    -- A version of release 0.1.0 has only its lists, until the upgrade has read its artifact.
    has_histories = first_visit_weight > 0;
COMMENT ON COLUMN version_scoring.weights_gain IS 'The factor on the weights of a visit''s items. The four gains are NULL for plain scores.';
COMMENT ON COLUMN version_scoring.similar_gain IS 'The factor on their similar items.';
COMMENT ON COLUMN version_scoring.together_gain IS 'The factor on what is bought with them.';
COMMENT ON COLUMN version_scoring.popular_gain IS 'The factor on popularity, in a stranger''s visit.';
COMMENT ON COLUMN version_scoring.has_histories IS 'Whether it knows all that each user has had.';
