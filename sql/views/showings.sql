CREATE OR REPLACE VIEW showings AS SELECT placement, user_id, item_ids, shown_at, visitor FROM showing_records;

-- A row that is inserted here goes through log_shown, so it is checked like any other. Nothing else may be done to
-- the log, since figures have been worked out from it.
CREATE OR REPLACE FUNCTION log_loaded_row() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $body$
BEGIN
    IF TG_OP <> 'INSERT' THEN
        RAISE EXCEPTION 'showings can only be added, since results rest on them'
            USING ERRCODE = 'feature_not_supported',
                  HINT = '`ease forget` erases a user''s showings, and impact.keep says when old ones are dropped.';
    END IF;
    PERFORM log_shown(NEW.placement, NEW.user_id, NEW.item_ids, NEW.shown_at, NEW.visitor);
    RETURN NEW;
END
$body$;

CREATE OR REPLACE TRIGGER log_loaded_row INSTEAD OF INSERT OR UPDATE OR DELETE ON showings
FOR EACH ROW EXECUTE FUNCTION log_loaded_row();

COMMENT ON FUNCTION log_loaded_row IS 'Internal: passes a new row of showings to log_shown, and refuses any other change.';
COMMENT ON VIEW showings IS 'The lists that were really shown. Old ones can be inserted here.';
COMMENT ON COLUMN showings.placement IS 'Where the list was shown.';
COMMENT ON COLUMN showings.user_id IS 'Who saw it, or NULL for somebody who had not logged in.';
COMMENT ON COLUMN showings.item_ids IS 'The items, in their order.';
COMMENT ON COLUMN showings.shown_at IS 'When it was shown.';
COMMENT ON COLUMN showings.visitor IS 'Their browser or device, as the application names it.';
