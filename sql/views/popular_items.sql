-- This spells out shown_entries, in functions/internal/entries.sql.
--
-- `bitcat(l.items, '')` spells out the function read_whole. A long packed list is stored outside its row, and this
-- fetches it once, where it would otherwise be fetched again for each entry.
CREATE OR REPLACE VIEW popular_items AS
SELECT e.rank, e.item_id, e.score, l.version
FROM fallback_lists AS l,
     LATERAL (
         SELECT (row_number() OVER (ROWS UNBOUNDED PRECEDING))::integer AS rank, place, item_id, score
         FROM (
                  SELECT generate_series(1, cardinality(l.scores)) AS place,
                         unnest(l.scores) AS score,
                         substring(
                             items FROM generate_series(1, length(items), l.width) FOR l.width
                         )::integer AS number
                  FROM bitcat(l.items, '') AS items
              ) AS entry,
              LATERAL (
                  SELECT item_id
                  FROM numbered_items
                  WHERE number = entry.number AND is_offered
                  OFFSET 0
              ) AS shown
     ) AS e
WHERE l.version = (SELECT version FROM live_version);

COMMENT ON VIEW popular_items IS 'The items with the most users, recent ones weighing more, in the live version.';
COMMENT ON COLUMN popular_items.rank IS 'The place in the list, from 1.';
COMMENT ON COLUMN popular_items.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN popular_items.score IS 'Higher is better. Comparable only within one list and source.';
COMMENT ON COLUMN popular_items.version IS 'The version''s number.';
