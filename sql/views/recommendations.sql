-- This spells out what recommend does with a user's own list, and the functions that it calls.
--
-- `l.items || B''` spells out the function read_whole. A long packed list is stored outside its row, and this fetches
-- it once, where it would otherwise be fetched again for each entry.
CREATE OR REPLACE VIEW recommendations AS
SELECT l.user_id, e.rank, e.item_id, e.score,
       CASE
           WHEN reason = 0 OR reason = ANY (banned) THEN NULL
           WHEN get_bit(needs_lookup, reason % length(needs_lookup)) = 0 THEN reason::text::{{item_id}}
           ELSE (SELECT item_id FROM numbered_items WHERE number = reason AND is_offered)
       END AS because_item_id,
       l.version
FROM personal_lists AS l,
     LATERAL (
         SELECT l.items || B'' AS items,
                (SELECT needs_lookup FROM item_filter),
                ARRAY(
                    SELECT number FROM banned_pairs AS b WHERE {{comparable b.user_id}} = {{comparable l.user_id}}
                ) AS banned,
                -- These are the items that the user has just had or declined. An item's latest row decides.
                ARRAY(
                    SELECT (SELECT number FROM numbered_items AS i WHERE {{comparable_item i.item_id}} = id LIMIT 1)
                    FROM (
                        SELECT DISTINCT ON (id) id, kind
                        FROM (
                            SELECT {{comparable_item t.item_id}} AS id, t.kind, t.seconds
                            FROM today_events AS t
                            WHERE t.user_id = {{comparable l.user_id}}
                              AND t.item_id IS NOT NULL
                              AND t.kind IN ('', '(declined)', '(seen)')
                            ORDER BY t.seconds DESC
                            LIMIT {{latest_events}}
                        ) AS recent
                        ORDER BY id, kind = '(seen)', seconds DESC, kind = ''
                    ) AS latest
                    WHERE kind = '(declined)'
                       OR (SELECT s.excludes_seen FROM version_scoring AS s WHERE s.version = l.version)
                ) AS gone
         OFFSET 0
     ) AS fetched,
     LATERAL (
         SELECT (row_number() OVER (ROWS UNBOUNDED PRECEDING))::integer AS rank, *
         FROM (
             SELECT CASE
                        WHEN get_bit(needs_lookup, number % length(needs_lookup)) = 0 THEN number::text::{{item_id}}
                        ELSE (SELECT item_id FROM numbered_items WHERE number = entry.number AND is_offered)
                    END AS item_id,
                    score,
                    coalesce(reason, 0) AS reason
             FROM (
                 -- The planner expects a series to be long and an array to be short.
                 -- A series would set off its JIT for a few users.
                 SELECT substring(fetched.items FROM (place::integer - 1) * l.width + 1 FOR l.width)::integer AS number,
                        substring(l.reasons FROM (place::integer - 1) * l.width + 1 FOR l.width)::integer AS reason,
                        score
                 FROM unnest(l.scores) WITH ORDINALITY AS scored (score, place)
                 OFFSET 0
             ) AS entry
             WHERE number <> ALL (banned) AND (number = ANY (gone)) IS NOT TRUE
             OFFSET 0
         ) AS entries
         WHERE item_id IS NOT NULL
     ) AS e
WHERE l.version = (SELECT version FROM live_version);

COMMENT ON VIEW recommendations IS 'Each user''s list, in the live version, less what they have just had or declined.';
COMMENT ON COLUMN recommendations.user_id IS 'The user, as in the source.';
COMMENT ON COLUMN recommendations.rank IS 'The place in the list, from 1.';
COMMENT ON COLUMN recommendations.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN recommendations.score IS 'Higher is better. Comparable only within one list and source.';
COMMENT ON COLUMN recommendations.because_item_id IS 'The history or basket item that adds most to the score, if that is a tenth of it; for a user, in the first ten.';
COMMENT ON COLUMN recommendations.version IS 'The version''s number.';
