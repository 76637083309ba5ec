-- After Koha: a loan names a copy, the copy names its title, and keys end in "number".
SELECT setseed(0.2);
CREATE TABLE borrowers (borrowernumber int PRIMARY KEY, cardnumber text, surname text, branchcode text);
CREATE TABLE biblio (biblionumber int PRIMARY KEY, author text, title text, datecreated date);
CREATE TABLE items (itemnumber int PRIMARY KEY, biblionumber int REFERENCES biblio, barcode text, withdrawn smallint, homebranch text);
CREATE TABLE old_issues (issue_id serial PRIMARY KEY, borrowernumber int REFERENCES borrowers, itemnumber int REFERENCES items, date_due timestamp, branchcode text, returndate timestamp, lastreneweddate timestamp, timestamp timestamp, issuedate timestamp);
INSERT INTO borrowers SELECT n, 'C' || n, 'Name' || n, 'B' || mod(n, 3) FROM generate_series(1, 400) n;
INSERT INTO biblio SELECT n, 'Author ' || mod(n, 30), 'Book ' || n, current_date - 400 FROM generate_series(1, 120) n;
INSERT INTO items SELECT 4 * n + c, n, 'I' || n || '-' || c, 0, 'B' || mod(c, 3) FROM generate_series(1, 120) n, generate_series(0, 3) c;
INSERT INTO old_issues (borrowernumber, itemnumber, date_due, branchcode, returndate, timestamp, issuedate)
SELECT u, 4 * (1 + mod(u, 6) * 20 + floor(20 * random() ^ 2)::int) + floor(4 * random())::int, t + interval '21 days', 'B' || mod(u / 7, 3), t + interval '9 days', t + interval '9 days', t
FROM (SELECT u, date_trunc('day', now()) - interval '10 days' - random() * interval '200 days' t FROM generate_series(1, 400) u, generate_series(1, 8)) loans;
ANALYZE;
