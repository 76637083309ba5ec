-- One table for three shops. Customers and products are numbered within each shop, so the keys are composite.
-- Shop 1 has products 1-40, shop 2 has 1-80, shop 3 has 1-120. Each has customers 1-150.
SELECT setseed(0.5);
CREATE TABLE tenants (id int PRIMARY KEY, name text);
CREATE TABLE customers (tenant_id int REFERENCES tenants, id int, email text, PRIMARY KEY (tenant_id, id));
CREATE TABLE products (tenant_id int REFERENCES tenants, id int, name text, PRIMARY KEY (tenant_id, id));
CREATE TABLE orders (tenant_id int REFERENCES tenants, id int, customer_id int, created_at timestamptz, PRIMARY KEY (tenant_id, id), FOREIGN KEY (tenant_id, customer_id) REFERENCES customers);
CREATE TABLE order_items (tenant_id int REFERENCES tenants, order_id int, product_id int, quantity int, FOREIGN KEY (tenant_id, order_id) REFERENCES orders, FOREIGN KEY (tenant_id, product_id) REFERENCES products);
INSERT INTO tenants VALUES (1, 'Tea'), (2, 'Tools'), (3, 'Toys');
INSERT INTO customers SELECT t, n, 't' || t || 'c' || n || '@example.org' FROM generate_series(1, 3) t, generate_series(1, 150) n;
INSERT INTO products SELECT t.id, n, t.name || ' ' || n FROM tenants t, generate_series(1, 40 * t.id) n;
INSERT INTO orders SELECT t, n, 1 + floor(150 * random()), date_trunc('day', now()) - random() * interval '180 days' FROM generate_series(1, 3) t, generate_series(1, 450) n;
INSERT INTO order_items SELECT tenant_id, id, 1 + customer_id % 4 * 10 * tenant_id + floor(10 * tenant_id * random() ^ 2), 1 FROM orders, generate_series(1, 2);
ANALYZE;
