-- This gives the number by which our files and most of our tables know a visitor. A blank is no visitor.
CREATE OR REPLACE FUNCTION visitor_key(visitor text) RETURNS bigint IMMUTABLE PARALLEL SAFE
RETURN hashtextextended(nullif(visitor COLLATE "C", ''), 0);

COMMENT ON FUNCTION visitor_key IS 'Internal: a hash of a visitor''s id.';
