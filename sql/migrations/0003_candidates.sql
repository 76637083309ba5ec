-- The parts that the readers' functions share.

CREATE TYPE candidate_item AS (item_id {{item_id}}, score real, source text, because_item_id {{item_id}}, groups integer[]);

-- A real leaves the last 29 bits of a double unused. They carry a place, so that max() finds where its value came from.
CREATE FUNCTION marked(part real, place bigint) RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN part * (1 - place * 2::float8 ^ -48);
CREATE FUNCTION place_of(mark float8) RETURNS integer IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN mark > 0 THEN ((1 - mark / mark::real) * 2::float8 ^ 48)::integer END;

CREATE FUNCTION given_items(argument text, ids {{item_id}}[]) RETURNS {{item_id}}[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path FROM CURRENT AS $body$
BEGIN
    IF cardinality(ids) > 100000 THEN
        RAISE EXCEPTION '% holds % ids, and the limit is 100000', argument, cardinality(ids)
            USING ERRCODE = 'program_limit_exceeded', HINT = 'Pass fewer, or split them over several calls.';
    END IF;
    RETURN CASE WHEN array_ndims(ids) = 1 THEN array_remove(ids, NULL)
                ELSE ARRAY(SELECT id FROM unnest(ids) AS id WHERE id IS NOT NULL) END;
END
$body$;

CREATE FUNCTION scoring_of(wanted integer) RETURNS version_scoring
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $body$
DECLARE
    scoring version_scoring;
BEGIN
    wanted := CASE WHEN wanted IS NULL THEN (SELECT version FROM live_version) ELSE readable_version(wanted) END;
    SELECT * INTO scoring FROM version_scoring WHERE version = wanted;
    scoring.version := wanted;
    RETURN scoring;
END
$body$;

CREATE FUNCTION item_numbers(wanted integer, ids {{item_id}}[]) RETURNS integer[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $body$
BEGIN
    RETURN array_remove(ARRAY(
        SELECT (SELECT number FROM item_factors WHERE version = wanted AND comparable_item(item_id) = id)
        FROM unnest(comparable_items(ids)) WITH ORDINALITY AS given (id, place) GROUP BY id ORDER BY min(place)
    ), NULL);
END
$body$;

CREATE FUNCTION within_caps(scoring version_scoring, candidates candidate_item[], k integer, held integer[] DEFAULT '{}')
RETURNS recommended_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $body$
DECLARE
    names integer[];
    room integer[];
    name integer;
    candidate candidate_item;
    chosen recommended_item[] := '{}';
BEGIN
    IF scoring.category_cap IS NULL AND scoring.family_cap IS NULL THEN
        RETURN ARRAY(
            SELECT ROW(ordinality, item_id, score, source, because_item_id, scoring.version)::recommended_item
            FROM unnest(candidates) WITH ORDINALITY ORDER BY ordinality LIMIT k
        );
    END IF;
    -- width_bucket is a binary search, which finds a group's place among those that occur here.
    names := ARRAY(SELECT unnest(groups) FROM unnest(candidates) UNION SELECT unnest(held) ORDER BY 1);
    room := ARRAY(SELECT CASE WHEN each < 0 THEN scoring.family_cap ELSE scoring.category_cap END FROM unnest(names) AS each);
    FOREACH name IN ARRAY held LOOP
        room[width_bucket(name, names)] := room[width_bucket(name, names)] - 1;
    END LOOP;
    <<choosing>>
    FOREACH candidate IN ARRAY candidates LOOP
        EXIT WHEN cardinality(chosen) >= k;
        IF cardinality(candidate.groups) > 0 THEN
            FOREACH name IN ARRAY candidate.groups LOOP
                CONTINUE choosing WHEN room[width_bucket(name, names)] <= 0;
            END LOOP;
            FOREACH name IN ARRAY candidate.groups LOOP
                room[width_bucket(name, names)] := room[width_bucket(name, names)] - 1;
            END LOOP;
        END IF;
        chosen := chosen || ROW(
            cardinality(chosen) + 1, candidate.item_id, candidate.score, candidate.source, candidate.because_item_id,
            scoring.version
        )::recommended_item;
    END LOOP;
    RETURN chosen;
END
$body$;

COMMENT ON TYPE candidate_item IS 'Internal: an entry of a list, before the caps.';
COMMENT ON COLUMN candidate_item.item_id IS 'The item.';
COMMENT ON COLUMN candidate_item.score IS 'Higher is better.';
COMMENT ON COLUMN candidate_item.source IS 'Where the entry comes from, as the functions return it.';
COMMENT ON COLUMN candidate_item.because_item_id IS 'The user''s item that raised the score most, if any did.';
COMMENT ON COLUMN candidate_item.groups IS 'The numbers of the capped categories and families that the item is in.';
COMMENT ON FUNCTION marked IS 'Internal: a part of a score, with a place in its last bits.';
COMMENT ON FUNCTION place_of IS 'Internal: the place of a marked part, if the part is above 0.';
COMMENT ON FUNCTION given_items IS 'Internal: a caller''s ids without NULLs. It refuses too many.';
COMMENT ON FUNCTION scoring_of IS 'Internal: a version''s row of version_scoring. Without one, only version is set.';
COMMENT ON FUNCTION item_numbers IS 'Internal: the numbers of the known ones of these items, in order, each once.';
COMMENT ON FUNCTION within_caps IS 'Internal: the first k candidates whose groups have room. Held groups have less.';
REVOKE ALL ON FUNCTION marked, place_of, given_items, scoring_of, item_numbers, within_caps FROM PUBLIC;
