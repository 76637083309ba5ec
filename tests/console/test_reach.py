"""How the samples of several lists add up to one share of customers."""

from ease_pipeline.console.reach import Reach, Spot

USERS = list("abcdefgh")


def spot(asked, getting):
    return Spot(None, asked=asked, sources=dict.fromkeys(getting, "personal"))


def test_a_customer_counts_once_among_those_who_were_asked_wherever_it_is_shown():
    reach = Reach.over([spot(8, "abh"), spot(4, "bc"), spot(1, "")], USERS)
    assert (reach.count, reach.asked) == (3, 4)


def test_a_slow_list_that_never_shows_it_leaves_the_sample_large():
    reach = Reach.over([spot(8, ""), spot(1, "")], USERS)
    assert (reach.count, reach.asked) == (0, 8)
