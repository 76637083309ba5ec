-- These functions find, in one aggregate, which item gave the largest part of a score.
--
-- A real leaves the last 29 bits of a double unused. marked() puts the item's place there, max() picks the largest
-- part, and place_of() reads the place back. Of equal parts, the earlier place wins.
CREATE OR REPLACE FUNCTION marked(part real, place bigint) RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN part * (1 - place * 2::float8 ^ -48);

COMMENT ON FUNCTION marked IS 'Internal: a part of a score, with a place in its last bits.';

-- The two bounds keep the part within the range of a real.
CREATE OR REPLACE FUNCTION marked_safely(part float8, place bigint) RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN marked(least(part + 1e-30, 1e30)::real, place);

COMMENT ON FUNCTION marked_safely IS 'Internal: marked, for a positive part of any size.';

CREATE OR REPLACE FUNCTION place_of(mark float8) RETURNS integer IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN mark > 0 THEN ((1 - mark / mark::real) * 2::float8 ^ 48)::integer END;

COMMENT ON FUNCTION place_of IS 'Internal: the place of a marked part, if the part is above 0.';

CREATE OR REPLACE FUNCTION is_material(part float8, score float8) RETURNS boolean IMMUTABLE PARALLEL SAFE
RETURN part >= {{material}} * score;

COMMENT ON FUNCTION is_material IS 'Internal: whether a part of a score is large enough to be named as its reason.';

CREATE OR REPLACE FUNCTION material_place(mark float8, score float8) RETURNS integer IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN is_material(mark, score) THEN place_of(mark) END;

COMMENT ON FUNCTION material_place IS 'Internal: the place of a marked part, if the part is material.';
