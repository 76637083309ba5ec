-- Families have numbers below 0, and new items are group 0.
CREATE OR REPLACE FUNCTION cap_of(scoring version_scoring, number integer) RETURNS integer IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN number < 0 THEN scoring.family_cap WHEN number > 0 THEN scoring.category_cap ELSE scoring.new_item_cap END;

-- The first k candidates whose category and family still have room.
CREATE OR REPLACE FUNCTION within_caps(scoring version_scoring, candidates candidate_item[], k integer, held integer[] DEFAULT '{}')
RETURNS recommended_item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
    names integer[];
    room integer[];
    name integer;
    candidate candidate_item;
    chosen recommended_item[] := '{}';
BEGIN
    -- Most often the first k break no cap, which one statement finds out far quicker than the loop below.
    IF NOT EXISTS (
        SELECT FROM (SELECT unnest(groups) FROM unnest(candidates[:k]) UNION ALL SELECT unnest(held)) AS members (number)
        GROUP BY number HAVING count(*) > cap_of(scoring, number)
    ) THEN
        RETURN ARRAY(
            SELECT ROW(ordinality, item_id, score, source, because_item_id, scoring.version)::recommended_item
            FROM unnest(candidates) WITH ORDINALITY ORDER BY ordinality LIMIT k
        );
    END IF;
    -- width_bucket is a binary search, which finds a group's place among those that occur here.
    names := ARRAY(SELECT unnest(groups) FROM unnest(candidates) UNION SELECT unnest(held) ORDER BY 1);
    room := ARRAY(SELECT cap_of(scoring, number) FROM unnest(names) AS number);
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

COMMENT ON FUNCTION cap_of IS 'Internal: how many items of one group a list may hold.';
COMMENT ON FUNCTION within_caps IS 'Internal: the first k candidates whose groups have room. Held groups have less.';
