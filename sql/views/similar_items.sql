-- This spells out shown_entries, in functions/internal/entries.sql.
--
-- `l.items || B''` spells out the function read_whole. A long packed list is stored outside its row, and this fetches
-- it once, where it would otherwise be fetched again for each entry.
CREATE OR REPLACE VIEW similar_items AS
SELECT i.item_id, e.rank, e.item_id AS similar_item_id, e.score, l.version
FROM numbered_items AS i
JOIN similar_lists AS l ON l.number = i.number,
     LATERAL (
         SELECT (row_number() OVER (ROWS UNBOUNDED PRECEDING))::integer AS rank, place, item_id, score
         FROM (
                  SELECT place::integer, score,
                         substring(items FROM (place::integer - 1) * l.width + 1 FOR l.width)::integer AS number
                  FROM (SELECT l.items || B'' AS items OFFSET 0) AS fetched,
                       unnest(l.scores) WITH ORDINALITY AS scored (score, place)
                  OFFSET 0
              ) AS entry,
              LATERAL (
                  SELECT item_id
                  FROM numbered_items
                  WHERE number = entry.number AND is_offered
                  OFFSET 0
              ) AS shown
         LIMIT l.shown
     ) AS e
WHERE l.version = (SELECT version FROM live_version);

COMMENT ON VIEW similar_items IS 'Each item''s strongest positive weights, in the live version.';
COMMENT ON COLUMN similar_items.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN similar_items.rank IS 'The place in the list, from 1.';
COMMENT ON COLUMN similar_items.similar_item_id IS 'An item that goes with item_id.';
COMMENT ON COLUMN similar_items.score IS 'Higher is better. Comparable only within one list and source.';
COMMENT ON COLUMN similar_items.version IS 'The version''s number.';
