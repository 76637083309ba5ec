-- Finding, in one aggregate, which item gave the largest part of a score.
--
-- A real leaves the last 29 bits of a double unused. marked() puts the item's place there, max() picks the largest
-- part, and place_of() reads the place back. Of equal parts, the earlier place wins.
CREATE OR REPLACE FUNCTION marked(part real, place bigint) RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN part * (1 - place * 2::float8 ^ -48);

CREATE OR REPLACE FUNCTION place_of(mark float8) RETURNS integer IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN mark > 0 THEN ((1 - mark / mark::real) * 2::float8 ^ 48)::integer END;

-- An item is named as a reason only if it gives a tenth of the score. A night's lists have the same rule.
CREATE OR REPLACE FUNCTION material_place(mark float8, score float8) RETURNS integer IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN mark >= 0.1 * score THEN place_of(mark) END;

COMMENT ON FUNCTION material_place IS 'Internal: the place of a marked part, if the part is material.';
COMMENT ON FUNCTION marked IS 'Internal: a part of a score, with a place in its last bits.';
COMMENT ON FUNCTION place_of IS 'Internal: the place of a marked part, if the part is above 0.';
