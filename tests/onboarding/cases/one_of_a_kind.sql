-- Second-hand goods: each listing is sold once. Listings 1-900 are sold, and 901-1200 are on offer.
SELECT setseed(0.13);
CREATE TABLE listings (id int PRIMARY KEY, title text, category text, price numeric, sold_at timestamptz);
CREATE TABLE purchases (id int PRIMARY KEY, buyer_id int, listing_id int UNIQUE REFERENCES listings, created_at timestamptz);
INSERT INTO listings SELECT n, (ARRAY['worn','mint','vintage','rare','small'])[1 + n % 5] || ' ' || kind, kind, 20, CASE WHEN n <= 900 THEN date_trunc('day', now()) - random() * interval '120 days' END
FROM (SELECT n, (ARRAY['guitar','bicycle','camera','sofa','jacket','watch'])[1 + n % 6] AS kind FROM generate_series(1, 1200) n) kinds;
INSERT INTO purchases SELECT id, 1 + id % 300, id, sold_at FROM listings WHERE id <= 900;
ANALYZE;
