"""How the console words a rule's attributes."""

import pytest

from ease_pipeline.console.own_rules import named_attributes, value_in_words
from ease_pipeline.publishing.attributes.kinds import FOREVER, Kind


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (["red", "blue"], Kind.TEXT, "red, blue"),
        (False, Kind.BOOLEAN, "no"),
        (19.99, Kind.NUMBER, "19.99"),
        (86_400, Kind.DATE, "2 January 1970"),
        (90_000, Kind.TIMESTAMP, "2 January 1970, 01:00"),
        (FOREVER, Kind.DATE, "in the far future"),
        (5400, Kind.TIME, "01:30"),
        (-3 * 86_400, Kind.INTERVAL, "minus 3 days"),
    ],
)
def test_a_copied_value_reads_as_the_catalogue_meant_it(value, kind, text):
    assert value_in_words(value, kind) == text


def test_each_side_of_a_rule_has_its_own_attributes():
    rule = 'ITEM.Brand = page.brand AND item."net price" > 3'
    assert named_attributes(rule, "item") == {"brand", "net price"}
    assert named_attributes(rule, "page") == {"brand"}
