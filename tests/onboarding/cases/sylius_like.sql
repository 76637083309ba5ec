-- After Sylius: a cart is an order, a line names a variant, and each unit of a line has a row.
SELECT setseed(0.1);
CREATE TABLE sylius_customer (id int PRIMARY KEY, email text, created_at timestamp);
CREATE TABLE sylius_product (id int PRIMARY KEY, code text, enabled boolean, created_at timestamp);
CREATE TABLE sylius_product_translation (id serial PRIMARY KEY, translatable_id int REFERENCES sylius_product, name text, slug text, locale text);
CREATE TABLE sylius_product_variant (id int PRIMARY KEY, product_id int REFERENCES sylius_product, code text, on_hand int, enabled boolean);
CREATE TABLE sylius_order (id int PRIMARY KEY, customer_id int REFERENCES sylius_customer, state text, checkout_state text, payment_state text, checkout_completed_at timestamp, total int, created_at timestamp);
CREATE TABLE sylius_order_item (id serial PRIMARY KEY, order_id int REFERENCES sylius_order, variant_id int REFERENCES sylius_product_variant, quantity int, unit_price int, units_total int, total int, product_name text);
CREATE TABLE sylius_order_item_unit (id serial PRIMARY KEY, order_item_id int REFERENCES sylius_order_item, created_at timestamp);
INSERT INTO sylius_customer SELECT n, 'c' || n || '@example.org', date_trunc('day', now()) - interval '1 year' FROM generate_series(1, 400) n;
INSERT INTO sylius_product SELECT n, 'P' || n, mod(n, 20) <> 1, date_trunc('day', now()) - interval '1 year' FROM generate_series(1, 120) n;
INSERT INTO sylius_product_translation (translatable_id, name, slug, locale) SELECT n, l || ' product ' || n, l || n, l FROM generate_series(1, 120) n, unnest('{en_US,fr_FR}'::text[]) l;
INSERT INTO sylius_product_variant SELECT 2 * n + v, n, 'V' || n || '-' || v, 5, true FROM generate_series(1, 120) n, generate_series(0, 1) v;
INSERT INTO sylius_order SELECT n, 1 + mod(n, 400), s, CASE s WHEN 'cart' THEN 'cart' ELSE 'completed' END,
  CASE s WHEN 'fulfilled' THEN 'paid' WHEN 'new' THEN 'awaiting_payment' ELSE s END, CASE WHEN s <> 'cart' THEN t END, 3000, t
FROM (SELECT n, (ARRAY['cart','cart','cancelled','new','fulfilled','fulfilled','fulfilled'])[1 + mod(n, 7)] s, date_trunc('day', now()) - random() * interval '120 days' t FROM generate_series(1, 1400) n) orders;
INSERT INTO sylius_order_item (order_id, variant_id, quantity, unit_price, units_total, total, product_name)
SELECT id, 2 * p + mod(id, 2), 1, 900 + p, 900 + p, 900 + p, 'Product ' || p FROM (SELECT id, 1 + mod(customer_id, 6) * 20 + floor(20 * random() ^ 2)::int p FROM sylius_order, generate_series(1, 3)) lines;
INSERT INTO sylius_order_item_unit (order_item_id, created_at) SELECT id, date_trunc('day', now()) FROM sylius_order_item;
ANALYZE;
