CREATE OR REPLACE VIEW placement_results AS
SELECT day, placement, arm, lists_shown, users, items_taken, revenue, experiment, clicks FROM placement_days;

COMMENT ON VIEW placement_results IS 'What was shown, and what was then taken. This is credit and not lift, since people take some items anyway.';
COMMENT ON COLUMN placement_results.day IS 'The day of the showings, in schedule.timezone.';
COMMENT ON COLUMN placement_results.placement IS 'Where they were shown.';
COMMENT ON COLUMN placement_results.arm IS 'The people''s arm, while an experiment ran there.';
COMMENT ON COLUMN placement_results.lists_shown IS 'How many lists were logged, empty ones included.';
COMMENT ON COLUMN placement_results.users IS 'How many people saw one: users, and visitors who are not among those.';
COMMENT ON COLUMN placement_results.items_taken IS 'How many source rows are credited to them. It is NULL without source.time.';
COMMENT ON COLUMN placement_results.revenue IS 'What those rows earned, less their refunds. It is not lift, and is NULL without source.revenue.';
COMMENT ON COLUMN placement_results.experiment IS 'The experiment that the arm belongs to.';
COMMENT ON COLUMN placement_results.clicks IS 'How many events were logged with this placement on this day.';
