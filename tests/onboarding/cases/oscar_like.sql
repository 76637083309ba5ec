-- A Django shop: an order line names the supplier who ships it (partner_id); the buyer is on the order.
-- 400 buyers with one of six tastes, 120 products, 12 suppliers.
SELECT setseed(0.1);
CREATE TABLE auth_user (id int PRIMARY KEY, username text, email text, password text);
CREATE TABLE partner_partner (id int PRIMARY KEY, code text, name text);
CREATE TABLE catalogue_product (id int PRIMARY KEY, structure text, is_public boolean, upc text, title text, parent_id int REFERENCES catalogue_product, date_created timestamptz);
CREATE TABLE partner_stockrecord (id int PRIMARY KEY, product_id int REFERENCES catalogue_product, partner_id int REFERENCES partner_partner, partner_sku text, price numeric, num_in_stock int, date_created timestamptz);
CREATE TABLE order_order (id int PRIMARY KEY, number text, user_id int REFERENCES auth_user, guest_email text, status text, date_placed timestamptz);
CREATE TABLE order_line (id serial PRIMARY KEY, order_id int REFERENCES order_order, partner_id int REFERENCES partner_partner, partner_name text, partner_sku text,
  stockrecord_id int REFERENCES partner_stockrecord, product_id int REFERENCES catalogue_product, title text, quantity int, status text);
INSERT INTO auth_user SELECT n, 'user' || n, 'user' || n || '@example.org', '!' FROM generate_series(1, 400) n;
INSERT INTO partner_partner SELECT n, 'supplier-' || n, 'Supplier ' || n FROM generate_series(1, 12) n;
INSERT INTO catalogue_product SELECT n, 'standalone', true, 'U' || n, 'Product ' || n, NULL, date_trunc('day', now()) - interval '1 year' FROM generate_series(1, 120) n;
INSERT INTO partner_stockrecord SELECT n, n, 1 + n % 12, 'S' || n, 10, 5, date_trunc('day', now()) - interval '1 year' FROM generate_series(1, 120) n;
INSERT INTO order_order SELECT n, (100000 + n)::text, 1 + n % 400, '', 'Complete', date_trunc('day', now()) - random() * interval '180 days' FROM generate_series(1, 1200) n;
INSERT INTO order_line (order_id, partner_id, partner_name, partner_sku, stockrecord_id, product_id, title, quantity, status)
SELECT id, 1 + p % 12, 'Supplier ' || 1 + p % 12, 'S' || p, p, p, 'Product ' || p, 1, 'Shipped'
FROM (SELECT o.id, 1 + user_id % 6 * 20 + floor(20 * random() ^ 2)::int AS p FROM order_order o, generate_series(1, 3)) picks;
-- Suppliers withdrew every tenth product. Its stock record is gone, and its lines keep their product_id.
UPDATE order_line SET stockrecord_id = NULL WHERE product_id % 10 = 1;
DELETE FROM partner_stockrecord WHERE product_id % 10 = 1;
ANALYZE;
