DROP FUNCTION IF EXISTS item_numbers, live_scores, popular_fill;
DROP FUNCTION IF EXISTS listed_scores(integer, {{user_id}}, {{item_id}}[], {{item_id}}[], {{item_id}}[]);
DROP TABLE IF EXISTS user_lists, item_lists, popular_lists, user_histories, item_factors, item_weights, item_pairs;
