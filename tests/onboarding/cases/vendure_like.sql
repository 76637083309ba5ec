-- A TypeORM shop: carts and cancelled orders share the table of orders, products are soft-deleted, and names live in a table of translations.
-- Every tenth product (1, 11, 21...) is deleted or disabled. Of 1,600 orders, 400 are open carts and 160 are cancelled.
SELECT setseed(0.2);
CREATE TABLE customer (id int PRIMARY KEY, "createdAt" timestamp, "deletedAt" timestamp, "firstName" text, "emailAddress" text);
CREATE TABLE product (id int PRIMARY KEY, "createdAt" timestamp, "deletedAt" timestamp, enabled boolean);
CREATE TABLE product_translation (id serial PRIMARY KEY, "languageCode" text, name text, slug text, description text, "baseId" int REFERENCES product);
CREATE TABLE product_variant (id int PRIMARY KEY, "createdAt" timestamp, "deletedAt" timestamp, enabled boolean, sku text, "productId" int REFERENCES product);
CREATE TABLE "order" (id int PRIMARY KEY, "createdAt" timestamp, code text, state text, active boolean, "orderPlacedAt" timestamp, "customerId" int REFERENCES customer);
CREATE TABLE order_line (id serial PRIMARY KEY, "createdAt" timestamp, quantity int, "productVariantId" int REFERENCES product_variant, "orderId" int REFERENCES "order");
INSERT INTO customer SELECT n, date_trunc('day', now()) - interval '1 year', NULL, 'Name' || n, 'c' || n || '@example.org' FROM generate_series(1, 400) n;
INSERT INTO product SELECT n, date_trunc('day', now()) - interval '1 year', CASE WHEN n % 20 = 1 THEN date_trunc('day', now()) - interval '20 days' END, n % 20 <> 11 FROM generate_series(1, 120) n;
INSERT INTO product_translation ("languageCode", name, slug, description, "baseId") SELECT l, l || ' product ' || n, l || '-' || n, '', n FROM generate_series(1, 120) n, unnest('{en,de}'::text[]) l;
INSERT INTO product_variant SELECT 2 * id - v, "createdAt", "deletedAt", true, 'SKU' || id || '-' || v, id FROM product, generate_series(0, 1) v;
INSERT INTO "order" SELECT n, t, md5(n::text), CASE WHEN n > 1200 THEN 'AddingItems' WHEN n <= 160 THEN 'Cancelled' ELSE 'Delivered' END, n > 1200, CASE WHEN n <= 1200 THEN t END, 1 + n % 400
FROM (SELECT n, date_trunc('day', now()) - random() * interval '180 days' AS t FROM generate_series(1, 1600) n) moments;
INSERT INTO order_line ("createdAt", quantity, "productVariantId", "orderId")
SELECT t, 1, 2 * p - (random() < 0.5)::int, id
FROM (SELECT o.id, o."createdAt" AS t, 1 + "customerId" % 6 * 20 + floor(20 * random() ^ 1.5)::int AS p FROM "order" o, generate_series(1, 2)) picks
WHERE p % 10 <> 1 OR t < date_trunc('day', now()) - interval '20 days';
ANALYZE;
