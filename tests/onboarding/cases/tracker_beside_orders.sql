-- One large table has every kind of event, and text for ids. The orders' reference looks like a browser's id, and is none.
SELECT setseed(0.4);
CREATE TABLE purchases (user_id bigint, item_id bigint, guest_token text, created_at timestamptz);
CREATE TABLE user_events (visitor_id text, user_id text, action text, item_id text, ts timestamptz);
CREATE TABLE favourites (user_id bigint, item_id bigint);
INSERT INTO purchases
SELECT u, 1 + u % 6 * 20 + floor(20 * random() ^ 2), md5(u || '/' || k), date_trunc('day', now()) - random() * interval '60 days'
FROM generate_series(1, 300) u, generate_series(1, 4) k;
INSERT INTO user_events
SELECT md5('b' || u), CASE WHEN u <= 300 THEN u END,
  (ARRAY['view_item', 'view_item', 'Product Viewed', 'view_item_list', 'add_to_cart', 'remove_from_cart', 'purchase'])[k],
  1 + u % 6 * 20 + floor(20 * random() ^ 2), date_trunc('day', now()) - random() * interval '60 days'
FROM generate_series(1, 4000) u, generate_series(1, 7) k;
INSERT INTO favourites SELECT user_id, item_id FROM purchases LIMIT 100;
ANALYZE;
