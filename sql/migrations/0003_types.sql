CREATE TYPE candidate_item AS (item_id {{item_id}}, score real, source text, because_item_id {{item_id}}, groups integer[]);
COMMENT ON TYPE candidate_item IS 'Internal: an entry of a list, before the caps.';
COMMENT ON COLUMN candidate_item.item_id IS 'The item.';
COMMENT ON COLUMN candidate_item.score IS 'Higher is better.';
COMMENT ON COLUMN candidate_item.source IS 'Where the entry comes from, as the functions return it.';
COMMENT ON COLUMN candidate_item.because_item_id IS 'The user''s item that raised the score most, if any did.';
COMMENT ON COLUMN candidate_item.groups IS 'The numbers of the capped categories and families that the item is in.';

CREATE TYPE audience_member AS (rank integer, user_id {{user_id}}, score real, version integer);
COMMENT ON TYPE audience_member IS 'A row of audience.';
COMMENT ON COLUMN audience_member.rank IS '1 is the likeliest user.';
COMMENT ON COLUMN audience_member.user_id IS 'A user who has not had the item.';
COMMENT ON COLUMN audience_member.score IS 'Higher is likelier. It compares the users of one call only.';
COMMENT ON COLUMN audience_member.version IS 'The version that answered.';
