-- Feedback with a kind. Items 1-5 are pushed at everybody, and only ever disliked.
SELECT setseed(0.8);
CREATE TABLE feedback (feedback_type text, user_id text, item_id text, time_stamp timestamptz);
INSERT INTO feedback SELECT 'like', u, 6 + u % 6 * 20 + floor(20 * random() ^ 2), date_trunc('day', now()) - random() * interval '90 days' FROM generate_series(1, 400) u, generate_series(1, 8);
INSERT INTO feedback SELECT 'dislike', u, i, date_trunc('day', now()) - random() * interval '90 days' FROM generate_series(1, 400) u, generate_series(1, 5) i WHERE random() < 0.45;
ANALYZE;
