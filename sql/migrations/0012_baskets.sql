ALTER TABLE together_lists
    ADD COLUMN viewed_scores real[] NOT NULL DEFAULT '{}',
    ADD COLUMN viewed_items varbit NOT NULL DEFAULT B'',
    ALTER viewed_scores SET STATISTICS 0,
    ALTER viewed_items SET STATISTICS 0;
COMMENT ON COLUMN together_lists.baskets IS 'How many baskets held each pair, for items and then for viewed_items.';
COMMENT ON COLUMN together_lists.viewed_scores IS 'The score of each of viewed_items.';
COMMENT ON COLUMN together_lists.viewed_items IS 'The numbers of the items that fill a short list up, because the same people view them.';

ALTER TABLE version_scoring
    ADD COLUMN cart_together_gain float8,
    ADD COLUMN cart_weights_gain float8;
COMMENT ON COLUMN version_scoring.cart_together_gain IS 'In the list basket, the factor on what is bought together.';
COMMENT ON COLUMN version_scoring.cart_weights_gain IS 'In the list basket, the factor on the weights.';

CREATE TABLE substitute_lists (
    version integer NOT NULL,
    width integer NOT NULL,
    number integer NOT NULL,
    scores real[] NOT NULL,
    items varbit NOT NULL,
    PRIMARY KEY (version, number)
) WITH (vacuum_truncate = false);
ALTER TABLE substitute_lists
    ALTER scores SET STATISTICS 0,
    ALTER items SET STATISTICS 0;
COMMENT ON TABLE substitute_lists IS 'Internal: the items that could stand in for each item, which the list basket holds back.';
COMMENT ON COLUMN substitute_lists.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN substitute_lists.width IS 'The bits that each item''s number takes in this row.';
COMMENT ON COLUMN substitute_lists.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN substitute_lists.scores IS 'The doubt about each entry. A larger one holds it back further.';
COMMENT ON COLUMN substitute_lists.items IS 'The numbers of the items, with the most alike first.';
