-- Three shops in one table, with ids that are unique across shops. A product's or customer's shop is id / 1000.
-- Shop 3 is small: 12 products and 30 customers.
SELECT setseed(0.17);
CREATE TABLE products AS SELECT 1000 * t + n AS id, t AS tenant_id, (ARRAY['Tea','Tools','Toys'])[t] || ' ' || n AS name FROM generate_series(1, 3) t, generate_series(1, CASE t WHEN 3 THEN 12 ELSE 120 END) n;
ALTER TABLE products ADD PRIMARY KEY (id);
CREATE TABLE purchases (tenant_id int, customer_id int, product_id int REFERENCES products, created_at timestamptz);
INSERT INTO purchases SELECT t, 1000 * t + u, 1000 * t + 1 + CASE t WHEN 3 THEN floor(12 * random()) ELSE u % 6 * 20 + floor(20 * random() ^ 2) END, date_trunc('day', now()) - random() * interval '120 days'
FROM generate_series(1, 3) t, generate_series(1, CASE t WHEN 3 THEN 30 ELSE 300 END) u, generate_series(1, 6);
ANALYZE;
