-- After Medusa: ids are text, a line belongs to a cart or to an order, and a product may be a draft.
SELECT setseed(0.5);
CREATE TABLE customer (id text PRIMARY KEY, email text, has_account boolean, deleted_at timestamptz);
CREATE TABLE product (id text PRIMARY KEY, title text, handle text, status text, collection_id text, deleted_at timestamptz);
CREATE TABLE product_variant (id text PRIMARY KEY, title text, product_id text REFERENCES product, sku text, deleted_at timestamptz);
CREATE TABLE cart (id text PRIMARY KEY, customer_id text REFERENCES customer, completed_at timestamptz, created_at timestamptz);
CREATE TABLE "order" (id text PRIMARY KEY, status text, cart_id text REFERENCES cart, customer_id text REFERENCES customer, canceled_at timestamptz, created_at timestamptz);
CREATE TABLE line_item (id text PRIMARY KEY, cart_id text REFERENCES cart, order_id text REFERENCES "order", title text, unit_price int, variant_id text REFERENCES product_variant, quantity int, created_at timestamptz);
INSERT INTO customer SELECT 'cus_' || n, 'c' || n || '@example.org', true, NULL FROM generate_series(1, 400) n;
INSERT INTO product SELECT 'prod_' || n, 'Product ' || n, 'p-' || n, CASE mod(n, 20) WHEN 1 THEN 'draft' ELSE 'published' END, 'pcol_' || n / 20, CASE mod(n, 20) WHEN 2 THEN date_trunc('day', now()) END FROM generate_series(1, 120) n;
INSERT INTO product_variant SELECT 'variant_' || n || '_' || v, 'Size ' || v, 'prod_' || n, 'S' || n || '-' || v, NULL FROM generate_series(1, 120) n, generate_series(0, 1) v;
INSERT INTO cart SELECT 'cart_' || n, 'cus_' || 1 + mod(n, 400), CASE WHEN n <= 1000 THEN t END, t FROM (SELECT n, date_trunc('day', now()) - random() * interval '120 days' t FROM generate_series(1, 1400) n) carts;
INSERT INTO "order" SELECT 'order_' || id, CASE WHEN id ~ '7$' THEN 'canceled' ELSE 'completed' END, id, customer_id, CASE WHEN id ~ '7$' THEN created_at END, created_at FROM cart WHERE completed_at IS NOT NULL;
INSERT INTO line_item SELECT 'item_' || id || '_' || line, id, CASE WHEN completed_at IS NOT NULL THEN 'order_' || id END, 'Product', 900,
  'variant_' || 1 + mod(substr(customer_id, 5)::int, 6) * 20 + floor(20 * random() ^ 2)::int || '_' || mod(line, 2), 1, created_at FROM cart, generate_series(1, 3) line;
ANALYZE;
