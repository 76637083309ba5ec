-- This spells out shown_entries, in functions/internal/entries.sql.
--
-- Joining the bits does what the function read_whole does. A long packed list is stored outside its row, and this
-- fetches it once, where it would otherwise be fetched again for each entry.
CREATE OR REPLACE VIEW bought_together AS
SELECT i.item_id, e.rank,
       e.item_id AS other_item_id,
       e.score,
       l.baskets[e.place] AS baskets,
       l.version,
       CASE WHEN e.place <= cardinality(l.scores) THEN 'bought' ELSE 'viewed' END AS source
FROM numbered_items AS i
JOIN together_lists AS l ON l.number = i.number,
     LATERAL (
         SELECT (row_number() OVER (ROWS UNBOUNDED PRECEDING))::integer AS rank, place, item_id, score
         FROM (
                  SELECT place::integer, score,
                         substring(items FROM (place::integer - 1) * l.width + 1 FOR l.width)::integer AS number
                  FROM (SELECT l.items || l.viewed_items AS items OFFSET 0) AS fetched,
                       unnest(l.scores || l.viewed_scores) WITH ORDINALITY AS scored (score, place)
                  OFFSET 0
              ) AS entry,
              LATERAL (
                  SELECT item_id
                  FROM numbered_items
                  WHERE number = entry.number AND is_offered
                  OFFSET 0
              ) AS shown
     ) AS e
WHERE l.version = (SELECT version FROM live_version);

COMMENT ON VIEW bought_together IS 'For each item, the others that go into its baskets, in the live version.';
COMMENT ON COLUMN bought_together.item_id IS 'The item that is being looked at.';
COMMENT ON COLUMN bought_together.rank IS '1 is the best.';
COMMENT ON COLUMN bought_together.other_item_id IS 'An item that goes with it.';
COMMENT ON COLUMN bought_together.score IS 'The share of the item''s baskets that held the other, lowered for a best seller, times its boost. Recent and small baskets count more.';
COMMENT ON COLUMN bought_together.baskets IS 'How many baskets held both.';
COMMENT ON COLUMN bought_together.version IS 'The live version.';
COMMENT ON COLUMN bought_together.source IS 'bought, or viewed for an entry that fills a short list up because the same people view both.';
