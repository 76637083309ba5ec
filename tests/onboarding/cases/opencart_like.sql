-- After OpenCart: no foreign keys, customer 0 for guests, and status 0 for a checkout that was never finished.
SELECT setseed(0.3);
CREATE TABLE oc_customer (customer_id int PRIMARY KEY, email text, status smallint, date_added timestamp);
CREATE TABLE oc_product (product_id int PRIMARY KEY, model text, quantity int, price numeric, status smallint, date_added timestamp);
CREATE TABLE oc_product_description (product_id int, language_id int, name text, description text, PRIMARY KEY (product_id, language_id));
CREATE TABLE oc_order_status (order_status_id int, language_id int, name text, PRIMARY KEY (order_status_id, language_id));
CREATE TABLE oc_order (order_id int PRIMARY KEY, store_id int, customer_id int, email text, total numeric, order_status_id int, date_added timestamp);
CREATE TABLE oc_order_product (order_product_id serial PRIMARY KEY, order_id int, product_id int, name text, model text, quantity int, price numeric, total numeric);
INSERT INTO oc_customer SELECT n, 'c' || n || '@example.org', 1, date_trunc('day', now()) - interval '1 year' FROM generate_series(1, 400) n;
INSERT INTO oc_product SELECT n, 'M' || n, 50, 9, (mod(n, 20) <> 1)::int, date_trunc('day', now()) - interval '1 year' FROM generate_series(1, 120) n;
INSERT INTO oc_product_description SELECT n, l, 'Product ' || n || ' in ' || l, '' FROM generate_series(1, 120) n, generate_series(1, 2) l;
INSERT INTO oc_order_status VALUES (1, 1, 'Pending'), (5, 1, 'Complete'), (7, 1, 'Canceled');
INSERT INTO oc_order SELECT n, 0, CASE WHEN n > 1100 THEN 0 ELSE 1 + mod(n, 400) END, 'c' || n || '@example.org', 30, (ARRAY[0,7,1,5,5,5,5])[1 + mod(n, 7)], date_trunc('day', now()) - random() * interval '120 days' FROM generate_series(1, 1400) n;
INSERT INTO oc_order_product (order_id, product_id, name, model, quantity, price, total)
SELECT order_id, p, 'Product ' || p, 'M' || p, 1, p, p FROM (SELECT order_id, 1 + mod(1 + mod(order_id, 400), 6) * 20 + floor(20 * random() ^ 2)::int p FROM oc_order, generate_series(1, 3)) lines;
ANALYZE;
