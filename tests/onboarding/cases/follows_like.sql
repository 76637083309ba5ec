-- A social network: accounts follow accounts, and favourite posts. 300 accounts in ten circles.
SELECT setseed(0.4);
CREATE TABLE accounts (id bigint PRIMARY KEY, username text, display_name text, suspended_at timestamp, created_at timestamp);
CREATE TABLE statuses (id bigint PRIMARY KEY, account_id bigint REFERENCES accounts, text text, visibility int, deleted_at timestamp, created_at timestamp);
CREATE TABLE follows (id serial PRIMARY KEY, account_id bigint REFERENCES accounts, target_account_id bigint REFERENCES accounts, created_at timestamp);
CREATE TABLE favourites (id serial PRIMARY KEY, account_id bigint REFERENCES accounts, status_id bigint REFERENCES statuses, created_at timestamp);
INSERT INTO accounts SELECT n, 'user' || n, 'User ' || n, NULL, date_trunc('day', now()) - interval '1 year' FROM generate_series(1, 300) n;
INSERT INTO statuses SELECT n, 1 + (n - 1) % 300, 'Post ' || n, 0, NULL, date_trunc('day', now()) - interval '100 days' FROM generate_series(1, 600) n;
INSERT INTO follows (account_id, target_account_id, created_at) SELECT a, b, date_trunc('day', now()) - random() * interval '90 days'
FROM generate_series(1, 300) a, generate_series(1, 300) b WHERE a <> b AND random() < CASE WHEN a % 10 = b % 10 THEN 0.5 ELSE 0.005 END;
INSERT INTO favourites (account_id, status_id, created_at) SELECT f.account_id, s.id, f.created_at FROM follows f JOIN statuses s ON s.account_id = f.target_account_id WHERE random() < 0.6;
ANALYZE;
