-- The log knows visitors, and takes events.
ALTER TABLE showing_records ADD visitor text;

-- The expression is the body of visitor_key, since the ledger and an erasure know a visitor only by that.
CREATE INDEX showing_records_visitor
ON showing_records (hashtextextended(nullif(visitor COLLATE "C", ''), 0), placement, shown_at)
WHERE hashtextextended(nullif(visitor COLLATE "C", ''), 0) IS NOT NULL;

COMMENT ON COLUMN showing_records.visitor IS 'The browser or the device, as the application names it.';

ALTER TABLE experiment_records ADD unit text NOT NULL DEFAULT 'user';

COMMENT ON COLUMN experiment_records.unit IS 'Whether users or visitors are split into arms.';

CREATE TABLE event_records (
    event_number bigint GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME event_records_event_number_seq) PRIMARY KEY,
    happened_at timestamptz NOT NULL,
    kind text NOT NULL,
    user_id {{user_id}},
    visitor text,
    item_id {{item_id}} NOT NULL,
    placement text
) WITH (vacuum_truncate = false);

CREATE INDEX event_records_time ON event_records (happened_at);

COMMENT ON TABLE event_records IS 'Internal: what log_event wrote.';
COMMENT ON COLUMN event_records.event_number IS 'It counts up as rows are written.';
COMMENT ON COLUMN event_records.happened_at IS 'When it happened.';
COMMENT ON COLUMN event_records.kind IS 'The NAME of [events.NAME].';
COMMENT ON COLUMN event_records.user_id IS 'The user, as in the source.';
COMMENT ON COLUMN event_records.visitor IS 'The browser or the device, as the application names it.';
COMMENT ON COLUMN event_records.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN event_records.placement IS 'The placement on whose list it was a click.';

CREATE TABLE loggable_kinds (
    name text PRIMARY KEY,
    has_table boolean NOT NULL,
    keep_seconds float8 NOT NULL,
    is_open boolean NOT NULL,
    closed_at timestamptz
);

COMMENT ON TABLE loggable_kinds IS 'Internal: each kind of event as it was last applied, and each that has left rows.';
COMMENT ON COLUMN loggable_kinds.name IS 'The NAME of [events.NAME].';
COMMENT ON COLUMN loggable_kinds.has_table IS 'Whether it is read from a table or a query.';
COMMENT ON COLUMN loggable_kinds.keep_seconds IS 'How far back its events count.';
COMMENT ON COLUMN loggable_kinds.is_open IS 'Whether log_event takes it.';
COMMENT ON COLUMN loggable_kinds.closed_at IS 'When log_event ceased to take it. It is NULL once its rows are gone.';

ALTER TABLE credit_records
    ALTER user_id DROP NOT NULL,
    ADD visitor text,
    ADD was_logged_out boolean NOT NULL DEFAULT false,
    ADD is_guests boolean NOT NULL DEFAULT false;

CREATE INDEX credit_records_visitor ON credit_records (hashtextextended(nullif(visitor COLLATE "C", ''), 0))
WHERE hashtextextended(nullif(visitor COLLATE "C", ''), 0) IS NOT NULL;

COMMENT ON COLUMN credit_records.user_id IS 'The row''s user, or else the showing''s, in their comparable form.';
COMMENT ON COLUMN credit_records.visitor IS 'The showing''s visitor.';
COMMENT ON COLUMN credit_records.was_logged_out IS 'Whether the showing had no user.';
COMMENT ON COLUMN credit_records.is_guests IS 'Whether the source row had no user.';

CREATE TABLE click_records (
    clicked_at timestamptz NOT NULL,
    user_id {{user_id}},
    visitor text,
    placement text NOT NULL
) WITH (vacuum_truncate = false);

ALTER TABLE click_records REPLICA IDENTITY FULL;

CREATE INDEX click_records_time ON click_records (clicked_at);

COMMENT ON TABLE click_records IS 'Internal: the clicks that count. They stay as long as the showings do.';
COMMENT ON COLUMN click_records.clicked_at IS 'When it happened.';
COMMENT ON COLUMN click_records.user_id IS 'The user, as in the source.';
COMMENT ON COLUMN click_records.visitor IS 'The browser or the device, as the application names it.';
COMMENT ON COLUMN click_records.placement IS 'The placement''s name.';

ALTER TABLE placement_days ADD clicks bigint NOT NULL DEFAULT 0;

COMMENT ON COLUMN placement_days.clicks IS 'As in the view of this table.';

ALTER TABLE log_progress ADD counted_event bigint NOT NULL DEFAULT 0;

COMMENT ON COLUMN log_progress.counted_event IS 'The last event that has been worked through.';

ALTER TABLE ledger_entries ADD visitor bigint;

COMMENT ON COLUMN ledger_entries.visitor IS 'The row''s visitor, as visitor_key gives it.';

CREATE TABLE log_links (
    link bigint GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME log_links_link_seq) PRIMARY KEY,
    visitor bigint NOT NULL,
    known_at timestamptz NOT NULL,
    user_id {{user_id}},
    UNIQUE (visitor, user_id)
) WITH (vacuum_truncate = false);

CREATE INDEX log_links_user ON log_links (user_id);

COMMENT ON TABLE log_links IS 'Internal: the users whom each visitor has logged in as, for credit and experiments.';
COMMENT ON COLUMN log_links.link IS 'It counts up as links are learned.';
COMMENT ON COLUMN log_links.visitor IS 'The visitor, as visitor_key gives it.';
COMMENT ON COLUMN log_links.known_at IS 'A time by which they had certainly logged in.';
COMMENT ON COLUMN log_links.user_id IS 'The user, in their comparable form, or NULL once they have been erased.';

ALTER TABLE counted_days ADD last_link bigint;

COMMENT ON COLUMN counted_days.last_link IS 'The last link that counts, once its figures are final.';

CREATE TABLE experiment_visitors (
    visitor bigint NOT NULL,
    experiment text NOT NULL,
    arm text NOT NULL,
    shown_at timestamptz NOT NULL,
    counted_from timestamptz,
    earlier float8[],
    revenue float8,
    taken integer,
    has_logged_in boolean NOT NULL DEFAULT false,
    taken_by_login integer NOT NULL DEFAULT 0,
    PRIMARY KEY (visitor, experiment)
);

COMMENT ON TABLE experiment_visitors IS 'Internal: the visitors of each experiment that splits visitors.';
COMMENT ON COLUMN experiment_visitors.visitor IS 'The visitor, as visitor_key gives it.';
COMMENT ON COLUMN experiment_visitors.experiment IS 'The experiment''s name.';
COMMENT ON COLUMN experiment_visitors.arm IS 'The arm''s name.';
COMMENT ON COLUMN experiment_visitors.shown_at IS 'The time of their first showing.';
COMMENT ON COLUMN experiment_visitors.counted_from IS 'As in experiment_users.';
COMMENT ON COLUMN experiment_visitors.earlier IS 'As in experiment_users.';
COMMENT ON COLUMN experiment_visitors.revenue IS 'As in experiment_users.';
COMMENT ON COLUMN experiment_visitors.taken IS 'As in experiment_users.';
COMMENT ON COLUMN experiment_visitors.has_logged_in IS 'Whether they have gained a user since their first showing.';
COMMENT ON COLUMN experiment_visitors.taken_by_login IS 'How many of their rows are known as theirs only by that.';
