-- A version holds what each user has shown interest in, and what each kind of event is worth.
ALTER TABLE version_scoring
    ADD reminder_cap integer,
    ADD signs_clock float8,
    ADD kinds text[],
    ADD kind_weights float8[],
    ADD kind_scores float8[],
    ADD kind_half_lives float8[],
    ADD sign_pairs bigint;

COMMENT ON COLUMN version_scoring.reminder_cap IS 'publish.reminders, or NULL if no sign of interest counts in a score.';
COMMENT ON COLUMN version_scoring.signs_clock IS 'The ages of events count back from this time, in seconds since 1970. NULL if there are none.';
COMMENT ON COLUMN version_scoring.kinds IS 'The kinds of event that count in a score.';
COMMENT ON COLUMN version_scoring.kind_weights IS 'For each kind, the factor on the weights of an item that has one fresh event.';
COMMENT ON COLUMN version_scoring.kind_scores IS 'For each kind, what one fresh event adds to its own item, before the item''s boost and appeal.';
COMMENT ON COLUMN version_scoring.kind_half_lives IS 'For each kind, the age in seconds at which an event counts half.';
COMMENT ON COLUMN version_scoring.sign_pairs IS 'How many pairs of a person and an item its links between viewed items rest on.';

ALTER TABLE item_terms ADD appeal real;

COMMENT ON COLUMN item_terms.appeal IS 'The factor on what its own events add to its score. NULL counts as 1.';

ALTER TABLE personal_lists ADD reminders integer[];

COMMENT ON COLUMN personal_lists.reminders IS 'The numbers of the entries that the user has viewed or saved, and not had.';

CREATE TABLE interest_lists (
    version integer NOT NULL,
    user_id {{user_id}} NOT NULL,
    viewed integer[] NOT NULL,
    strongest integer[] NOT NULL,
    weights real[] NOT NULL,
    scores real[] NOT NULL,
    PRIMARY KEY (version, user_id)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

ALTER TABLE interest_lists
    ALTER viewed SET STATISTICS 0,
    ALTER viewed SET STORAGE EXTERNAL,
    ALTER strongest SET STATISTICS 0,
    ALTER weights SET STATISTICS 0,
    ALTER scores SET STATISTICS 0;

COMMENT ON TABLE interest_lists IS 'Internal: what each user has viewed or saved lately, and not had.';
COMMENT ON COLUMN interest_lists.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN interest_lists.user_id IS 'The user, as in the source.';
COMMENT ON COLUMN interest_lists.viewed IS 'The numbers of those items, newest first.';
COMMENT ON COLUMN interest_lists.strongest IS 'The numbers of those that count in a score, strongest first.';
COMMENT ON COLUMN interest_lists.weights IS 'For each of the strongest, the factor on its weights.';
COMMENT ON COLUMN interest_lists.scores IS 'For each of the strongest, what it adds to its own score, boost and appeal included.';
