-- Forty series of four parts, always watched in order. Item 123 is part 3 of series 12.
SELECT setseed(0.12);
CREATE TABLE movies AS SELECT 10 * s + part AS id, 'Saga' || s || ' part ' || part AS title, s AS collection_id FROM generate_series(1, 40) s, generate_series(1, 4) part;
ALTER TABLE movies ADD PRIMARY KEY (id);
CREATE TABLE views (user_id int, movie_id int REFERENCES movies, viewed_at timestamptz);
INSERT INTO views SELECT u, 10 * s + part, t + part * interval '3 days'
FROM (SELECT u, s, date_trunc('day', now()) - interval '13 days' - random() * interval '300 days' AS t, least(4, 1 + floor(6 * random()))::int AS parts
      FROM (SELECT DISTINCT u, 1 + u % 4 * 10 + floor(10 * random())::int AS s FROM generate_series(1, 600) u, generate_series(1, 5)) started) plans, generate_series(1, parts) part;
ANALYZE;
