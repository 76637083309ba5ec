-- After Lemmy: a vote has a sign, and a post may be deleted or removed.
SELECT setseed(0.4);
CREATE TABLE person (id int PRIMARY KEY, name text, banned boolean, published timestamptz);
CREATE TABLE community (id int PRIMARY KEY, name text, title text);
CREATE TABLE post (id int PRIMARY KEY, name text, body text, creator_id int REFERENCES person, community_id int REFERENCES community, removed boolean, deleted boolean, published timestamptz);
CREATE TABLE post_like (post_id int REFERENCES post, person_id int REFERENCES person, score smallint, published timestamptz, PRIMARY KEY (person_id, post_id));
INSERT INTO person SELECT n, 'user' || n, false, date_trunc('day', now()) - interval '1 year' FROM generate_series(1, 400) n;
INSERT INTO community SELECT n, 'c' || n, 'Community ' || n FROM generate_series(0, 6) n;
INSERT INTO post SELECT n, 'Post ' || n, '', n, n / 20, mod(n, 20) = 1, mod(n, 20) = 2, date_trunc('day', now()) - interval '100 days' FROM generate_series(1, 125) n;
INSERT INTO post_like SELECT 1 + mod(u, 6) * 20 + floor(20 * random() ^ 2), u, 1, date_trunc('day', now()) - random() * interval '90 days' FROM generate_series(1, 400) u, generate_series(1, 9) ON CONFLICT DO NOTHING;
INSERT INTO post_like SELECT p, u, -1, date_trunc('day', now()) - random() * interval '90 days' FROM generate_series(1, 400) u, generate_series(121, 125) p WHERE random() < 0.4;
ANALYZE;
