-- A first-party tracker: the product is inside a JSONB column, and half of the visits have no user.
SELECT setseed(0.6);
CREATE TABLE users (id bigint PRIMARY KEY, email text);
CREATE TABLE products (id bigint PRIMARY KEY, name text, price numeric);
CREATE TABLE ahoy_visits (id bigint PRIMARY KEY, visit_token text, visitor_token text, user_id bigint, browser text, utm_content text, started_at timestamp);
CREATE TABLE ahoy_events (id bigserial PRIMARY KEY, visit_id bigint, user_id bigint, name text, properties jsonb, time timestamp);
INSERT INTO users SELECT n, 'u' || n || '@example.org' FROM generate_series(1, 300) n;
INSERT INTO products SELECT n, 'Product ' || n, 9 FROM generate_series(1, 120) n;
INSERT INTO ahoy_visits SELECT n, md5('v' || n), md5('d' || n % 600), CASE WHEN n % 600 < 300 THEN 1 + n % 600 END, 'Firefox', CASE WHEN n % 7 = 0 THEN 'banner_' || n % 4 END, date_trunc('day', now()) - random() * interval '90 days' FROM generate_series(1, 1800) n;
INSERT INTO ahoy_events (visit_id, user_id, name, properties, time)
SELECT id, user_id, CASE WHEN step = 1 THEN 'Opened home' ELSE 'Viewed product' END,
  CASE WHEN step = 1 THEN '{}' ELSE jsonb_build_object('product_id', 1 + id % 6 * 20 + floor(20 * random() ^ 2)::int) END, started_at + step * interval '20 seconds'
FROM ahoy_visits, generate_series(1, 4) step;
ANALYZE;
