-- Ratings from 1 to 10, where -1 means "watched, not rated". Users 1-80 never rate.
SELECT setseed(0.9);
CREATE TABLE rating AS SELECT user_id, anime_id, CASE WHEN user_id <= 80 THEN -1 ELSE 6 + floor(5 * random())::int END AS rating
FROM (SELECT DISTINCT u AS user_id, 1 + u % 6 * 20 + floor(20 * random() ^ 2)::int AS anime_id FROM generate_series(1, 400) u, generate_series(1, 12)) watched;
ANALYZE;
