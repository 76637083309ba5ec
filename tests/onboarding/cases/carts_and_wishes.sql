-- A shop with a table for each thing. Its views have only a cookie and a SKU, its carts and wish lists have a header,
-- and a cart without a login has customer 0. The blog's views and the reviews are no signs of interest in a product.
SELECT setseed(0.3);
CREATE TABLE customers (id int PRIMARY KEY, email text);
CREATE TABLE products (id uuid PRIMARY KEY, sku text UNIQUE, name text, price numeric);
CREATE TABLE posts (id int PRIMARY KEY, title text);
CREATE TABLE orders (id int PRIMARY KEY, customer_id int REFERENCES customers, cookie_id text, created_at timestamptz);
CREATE TABLE order_items (order_id int REFERENCES orders, product_id uuid REFERENCES products, quantity int);
CREATE TABLE "ProductViews" (id bigserial PRIMARY KEY, browser text, cookie text, sku text, viewed_at timestamptz);
CREATE TABLE carts (id int PRIMARY KEY, customer_id int, session_token text, updated_at timestamptz);
CREATE TABLE cart_items (cart_id int REFERENCES carts, product_id uuid REFERENCES products, quantity int);
CREATE TABLE wishlists (id int PRIMARY KEY, customer_id int REFERENCES customers);
CREATE TABLE wishlist_items (wishlist_id int REFERENCES wishlists, product_id uuid, added_at timestamptz);
CREATE TABLE post_views (customer_id int, post_id int REFERENCES posts, viewed_at timestamptz);
CREATE TABLE product_reviews (customer_id int, product_id uuid, stars int, created_at timestamptz);
CREATE FUNCTION pg_temp.liked(person int) RETURNS int RETURN 1 + person % 6 * 20 + floor(20 * random() ^ 2)::int;
CREATE FUNCTION pg_temp.lately() RETURNS timestamptz RETURN date_trunc('day', now()) - random() * interval '60 days';
INSERT INTO customers SELECT n, n || '@example.org' FROM generate_series(1, 300) n;
INSERT INTO products SELECT md5(n::text)::uuid, 'SKU-' || n, 'Product ' || n, 9 FROM generate_series(1, 120) n;
INSERT INTO posts SELECT n, 'Post ' || n FROM generate_series(1, 50) n;
INSERT INTO orders SELECT n, 1 + n % 300, md5('b' || 1 + n % 300), pg_temp.lately() FROM generate_series(1, 600) n;
INSERT INTO order_items SELECT id, md5(pg_temp.liked(customer_id)::text)::uuid, 1 FROM orders, generate_series(1, 2);
INSERT INTO "ProductViews" (browser, cookie, sku, viewed_at)
SELECT 'Firefox', md5('b' || n), 'SKU-' || pg_temp.liked(n), pg_temp.lately() FROM generate_series(1, 4000) n, generate_series(1, 10);
INSERT INTO carts SELECT n, CASE WHEN n <= 200 THEN n ELSE 0 END, md5('b' || n), pg_temp.lately() FROM generate_series(1, 800) n;
INSERT INTO cart_items SELECT id, md5(pg_temp.liked(id)::text)::uuid, 1 FROM carts, generate_series(1, 2);
INSERT INTO wishlists SELECT n, n FROM generate_series(1, 100) n;
INSERT INTO wishlist_items SELECT id, md5(pg_temp.liked(id)::text)::uuid, pg_temp.lately() FROM wishlists, generate_series(1, 3);
INSERT INTO post_views SELECT n, 1 + floor(50 * random()), pg_temp.lately() FROM generate_series(1, 300) n, generate_series(1, 20);
INSERT INTO product_reviews SELECT n, md5(pg_temp.liked(n)::text)::uuid, 5, pg_temp.lately() FROM generate_series(1, 90) n;
ANALYZE;
