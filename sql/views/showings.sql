CREATE OR REPLACE VIEW showings AS SELECT placement, user_id, item_ids, shown_at FROM showing_records;

-- A row that is inserted here goes through log_shown, so it is checked like any other.
CREATE OR REPLACE FUNCTION log_loaded_row() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $body$
BEGIN
    PERFORM log_shown(NEW.placement, NEW.user_id, NEW.item_ids, NEW.shown_at);
    RETURN NEW;
END
$body$;

CREATE OR REPLACE TRIGGER log_loaded_row INSTEAD OF INSERT ON showings FOR EACH ROW EXECUTE FUNCTION log_loaded_row();

COMMENT ON FUNCTION log_loaded_row IS 'Internal: passes a row of showings to log_shown.';
COMMENT ON VIEW showings IS 'The lists that were really shown. Old ones can be inserted here.';
COMMENT ON COLUMN showings.placement IS 'Where the list was shown.';
COMMENT ON COLUMN showings.user_id IS 'Who saw it, or NULL for a visitor who is not known.';
COMMENT ON COLUMN showings.item_ids IS 'The items, in their order.';
COMMENT ON COLUMN showings.shown_at IS 'When it was shown.';
