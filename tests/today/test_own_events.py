"""A request knows the person's own latest events. Most tests put them into today_events, as a reader would."""

import math

import numpy as np
import pytest

from ease_pipeline.core.request_limits import LATEST_EVENTS, MOST_ACCOUNTS, MOST_NEW_BROWSERS
from tests.support.interests import KINDS, add, listed, open_with_visitors, rule_for
from tests.support.project import new_project, wait_for
from tests.support.reading import night, read_once

ENTRY = "item_id, score, source, because_item_id"
GOAL = ""
DECLINED = "(declined)"
SEEN = "(seen)"
HOUR = 3600
DAY = 24 * HOUR
BUYER = 1
# The night has only the fixture's rows of these users, or none.
ANN = 7001
BEN = 7002
NEWCOMER = 7003
CROWD = 0
NIGHT_VIEWS = [3, 4]
CLOCK = "(SELECT night_clock FROM ease.version_scoring JOIN ease.live_version USING (version))"
ASKER = """ease.version_scoring AS s JOIN ease.live_version USING (version),
           ease.with_news(ease.with_visitor(ease.asker_of(s, %s::bigint, NULL, true), s, %s), s, NULL) AS a"""
WEIGHTS = f"SELECT own.* FROM {ASKER}, unnest((a.interests).strongest, (a.interests).weights) AS own"


@pytest.fixture(scope="module")
def published(server, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        open_with_visitors(
            shop,
            home={"k": 10},
            viewed={"list": "viewed", "k": 50},
            again={"list": "again", "k": 200},
            top={"list": "popular"},
            trying={"k": 5, "explore": 5},
            rotating={"list": "again", "k": 200, "rest_after": 1, "rest_for": "7d"},
        )
        shop.configure(
            events={"click": {}, "hover": {"weight": 0}},
            publish={"categories": "SELECT id, id % 7 FROM shop.products"},
        )
        add(shop, "view", NIGHT_VIEWS, user=ANN)
        add(shop, "view", [5, 6], visitor="phone")
        for browser in range(12):
            add(shop, "view", [7], user=CROWD, visitor=f"guest {browser}")
        night(shop)
        wait_for(lambda: shop.value(f"SELECT date_part('epoch', now()) > {CLOCK} + 100"))  # No event is in the future.
        yield shop


@pytest.fixture
def shop(published):
    yield published
    published.sql("""DELETE FROM ease.today_events; DELETE FROM ease.event_records; DELETE FROM ease.showing_records;
                 UPDATE ease.today_state SET refused_until = NULL""")


def happen(shop, kind, items, *, user=None, visitor=None, after=60):
    """Adds an event for each item. The first is `after` seconds later than the night, and each next a second older."""
    shop.sql(
        f"""INSERT INTO ease.today_events (seconds, visitor, is_logged, user_id, item_id, kind)
            SELECT {CLOCK} + %s + 1 - place, ease.visitor_key(%s), false, %s, item, %s
            FROM unnest(%s::bigint[]) WITH ORDINALITY AS given (item, place)""",
        after,
        visitor,
        user,
        kind,
        items,
    )


def log(shop, kind, item, *, user=None, visitor=None, hours=0):
    statement = "SELECT ease.log_event(%s, %s::bigint, %s::bigint, %s, at => now() + %s * interval '1 hour')"
    shop.sql(statement, kind, item, user, visitor, hours)


def ranked(shop, call, columns="item_id"):
    rows = shop.sql(f"SELECT {columns} FROM ease.{call} ORDER BY rank")
    return rows if "," in columns else [value for (value,) in rows]


def home(shop, **person):
    return listed(shop, "home", columns=ENTRY, **person)


def weights_of(shop, *, user=None, visitor=None):
    return dict(shop.sql(WEIGHTS, user, visitor))


@pytest.mark.parametrize("user", [BUYER, ANN, NEWCOMER])
@pytest.mark.parametrize("kind", [GOAL, DECLINED, SEEN])
def test_what_was_just_had_or_declined_leaves_every_list(shop, user, kind):
    calls = [f"recommend({user})", f"recommend({user}, 20)", f"recommend_now({user})"]
    calls += [f"recommend_at('{placement}', {user})" for placement in ("home", "top", "trying")]
    before = {call: ranked(shop, call) for call in calls}
    gone = sorted({items[0] for items in before.values()})
    happen(shop, kind, gone, user=user)

    for call, earlier in before.items():
        items = ranked(shop, call)
        assert not set(items) & set(gone)
        assert len(set(items)) == len(earlier)
    stored = ranked(shop, f"recommendations WHERE user_id = {user}", "rank, item_id")
    assert stored == ranked(shop, f"recommend({user}, {len(stored)})", "rank, item_id")
    assert user not in shop.column("SELECT user_id FROM ease.audience(%s::bigint)", gone[0])
    assert rule_for(shop, "home", gone[0], user=user) == ("declined" if kind == DECLINED else "seen")
    assert rule_for(shop, None, gone[0], user=user) == ("declined" if kind == DECLINED else "seen")


def test_the_latest_row_decides_where_lists_may_repeat(shop):
    kept, returned, bought_again, looked_at = ranked(shop, f"recommend({BUYER}, 4)")
    happen(shop, DECLINED, [bought_again], user=BUYER, after=10)
    happen(shop, GOAL, [kept, returned, bought_again], user=BUYER, after=20)
    happen(shop, DECLINED, [returned], user=BUYER, after=30)
    happen(shop, SEEN, [kept, looked_at], user=BUYER, after=40)
    with shop.connect() as connection, connection.transaction(force_rollback=True):
        connection.execute("UPDATE ease.version_scoring SET excludes_seen = false")
        for call in ("recommend(1, 130)", "recommend_now(1, k => 130)", "recommendations WHERE user_id = 1"):
            items = {item for (item,) in connection.execute(f"SELECT item_id FROM ease.{call}")}
            assert items & {kept, returned, bought_again, looked_at} == {kept, bought_again, looked_at}


@pytest.mark.parametrize("user", [BUYER, ANN, NEWCOMER])
def test_rows_of_the_goal_give_the_list_that_passing_them_does(shop, user):
    items = ranked(shop, f"recommend({user}, 3)")
    passed = f"ARRAY{items}::bigint[]"
    calls = [
        f"recommend_now({user}, @)",
        f"recommend_at('home', {user}, @)",
        f"rank_items({user}, '{{10, 20, 30, 40, 50}}', @)",
    ]
    expected = [ranked(shop, call.replace("@", passed), ENTRY) for call in calls]
    happen(shop, GOAL, items, user=user)
    for given in ("'{}'", passed):
        assert [ranked(shop, call.replace("@", given), ENTRY) for call in calls] == expected


def test_a_passed_item_is_no_interest_too(shop):
    expected = home(shop, user=BUYER, items=[100])
    happen(shop, "view", [100], user=BUYER)
    log(shop, "click", 100, user=BUYER)
    assert home(shop, user=BUYER, items=[100]) == expected


def test_rows_that_the_night_has_counted_change_nothing(shop):
    lists = """SELECT c.id, r.* FROM shop.customers AS c,
               ease.recommend_page('{home, viewed, again}', c.id, 'browser-' || c.id) AS r WHERE c.id <= 150"""
    before = shop.sql(lists)
    phones = home(shop, visitor="phone")
    shop.sql("""
        INSERT INTO ease.today_events (seconds, visitor, is_logged, user_id, item_id, kind)
        SELECT date_part('epoch', at), ease.visitor_key(cookie), false, customer_id, product_id, kind
        FROM (
            SELECT customer_id, cookie, product_id, created_at AS at, '' AS kind FROM shop.orders
            UNION ALL SELECT customer_id, cookie, product_id, viewed_at, 'view' FROM shop.page_views
            UNION ALL SELECT customer_id, cookie, product_id, added_at, 'cart' FROM shop.cart_adds
        ) AS every
        WHERE at > now() - interval '8 days'
    """)
    assert shop.sql(lists) == before
    assert home(shop, visitor="phone") == phones


@pytest.mark.parametrize("after", [0, -HOUR, -DAY])
def test_a_row_that_the_night_missed_counts_though_it_is_no_later(shop, after):
    item = ranked(shop, f"recommend({BUYER})")[0]
    expected = home(shop, user=BUYER, items=[item])
    happen(shop, GOAL, [item], user=BUYER, after=after)
    assert home(shop, user=BUYER) == expected
    assert item not in ranked(shop, f"recommend({BUYER})")

    happen(shop, "view", [9], user=ANN, after=after)
    happen(shop, "view", [9], visitor="phone", after=after)
    assert set(listed(shop, "viewed", user=ANN)) == {9, *NIGHT_VIEWS}
    assert set(listed(shop, "viewed", visitor="phone")) == {9, 5, 6}


def test_a_version_without_a_clock_goes_by_its_history(shop):
    had = ranked(shop, f"recommend_again({BUYER})")[0]
    new = ranked(shop, f"recommend({BUYER})")[0]
    happen(shop, GOAL, [had, new], user=BUYER)
    with shop.connect() as connection, connection.transaction(force_rollback=True):
        connection.execute("UPDATE ease.version_scoring SET night_clock = NULL, late_since = NULL")
        assert connection.execute(f"SELECT a.taken FROM {ASKER}", [BUYER, None]).fetchall() == [([new],)]


def test_viewed_has_todays_first_and_loses_what_was_bought(shop):
    happen(shop, "view", [10, 11, 4], user=ANN)
    log(shop, "click", 12, user=ANN)
    assert listed(shop, "viewed", user=ANN) == [12, 10, 11, 4, 3]
    happen(shop, GOAL, [3], user=ANN, after=70)
    happen(shop, DECLINED, [11], user=ANN, after=80)
    assert listed(shop, "viewed", user=ANN) == [12, 10, 4]
    assert shop.value(f"SELECT a.latest FROM {ASKER}", ANN, None) == [12, 3, 10, 4]


def test_an_item_that_the_version_does_not_know_can_be_viewed_and_had(shop):
    shop.sql("INSERT INTO ease.numbered_items VALUES (9001, 9001, true), (9002, 9002, true)")
    happen(shop, "view", [9001], user=NEWCOMER)
    happen(shop, GOAL, [9002, 9003], user=NEWCOMER, after=70)
    assert listed(shop, "viewed", user=NEWCOMER) == [9001]
    assert shop.sql(f"SELECT a.latest, a.taken FROM {ASKER}", NEWCOMER, None) == [([9002, 9001], [9002])]


def test_reminders_keep_their_cap_also_if_the_night_had_no_signs(shop):
    happen(shop, "cart", list(range(10, 18)), user=NEWCOMER)
    without_signs = """UPDATE ease.version_scoring SET signs_clock = NULL, reminder_cap = NULL, kinds = NULL,
                       kind_weights = NULL, kind_scores = NULL, kind_half_lives = NULL"""
    for change in ("SELECT", without_signs):
        with shop.connect() as connection, connection.transaction(force_rollback=True):
            connection.execute(change)
            for call in (f"recommend_now({NEWCOMER})", f"recommend_at('home', {NEWCOMER})"):
                reminders = connection.execute(f"SELECT FROM ease.{call} WHERE source = 'reminder'").rowcount
                assert reminders == 3


def test_strengths_are_those_of_the_formula_and_ages_count_from_the_newest_event(shop):
    random = np.random.default_rng(0)
    events = [(str(random.choice(list(KINDS))), int(random.integers(10, 18)), 900 * n) for n in range(1, 30)]
    for kind, item, after in events:
        happen(shop, kind, [item], user=NEWCOMER, after=after)
    shop.sql("UPDATE ease.today_events SET seconds = seconds - %s", DAY)  # None may lie in the future.
    values = shop.sql("SELECT k.* FROM ease.version_scoring, unnest(kinds, kind_weights, kind_half_lives) AS k")
    with shop.connect() as connection, connection.transaction(force_rollback=True):
        connection.execute("UPDATE ease.version_scoring SET night_clock = 0, signs_clock = 0")
        found = dict(connection.execute(WEIGHTS, [NEWCOMER, None]).fetchall())

    newest = max(after for _, _, after in events)
    expected = dict.fromkeys(found, 0.0)
    for item in expected:
        for kind, weight, half_life in values:
            times = [after for own_kind, own_item, after in events if (own_kind, own_item) == (kind, item)]
            if times:
                expected[item] += weight * math.sqrt(len(times)) / (1 + (newest - max(times)) / half_life)
    assert found.keys() == {item for _, item, _ in events}
    assert found == pytest.approx(expected, rel=1e-5)


def test_a_new_kind_counts_mildly_and_a_worthless_one_changes_no_score(shop):
    before = home(shop, user=BUYER)
    log(shop, "hover", 100, user=BUYER)
    assert home(shop, user=BUYER) == before
    assert listed(shop, "viewed", user=BUYER)[0] == 100

    log(shop, "click", 10, user=NEWCOMER)
    happen(shop, "view", [10], user=BEN)
    # A view's weight is fixed at 3, and the untuned one is 0.5.
    assert weights_of(shop, user=NEWCOMER)[10] == pytest.approx(weights_of(shop, user=BEN)[10] / 6)


def test_a_logged_time_in_the_future_counts_as_now(shop):
    log(shop, "click", 10, user=NEWCOMER)
    log(shop, "click", 11, user=NEWCOMER, hours=20)
    weights = weights_of(shop, user=NEWCOMER)
    assert weights[10] == pytest.approx(weights[11], rel=0.01)


def test_refused_events_count_for_nobody(shop):
    log(shop, "click", 10, user=NEWCOMER)
    log(shop, "click", 10, visitor="new")
    shop.sql("UPDATE ease.today_state SET refused_until = date_part('epoch', now())")
    log(shop, "click", 11, user=NEWCOMER)
    log(shop, "click", 11, visitor="new")
    assert listed(shop, "viewed", user=NEWCOMER) == listed(shop, "viewed", visitor="new") == [11]


def test_again_a_rest_and_categories_follow_a_purchase(shop):
    again = listed(shop, "again", user=BUYER)
    new = ranked(shop, f"recommend({BUYER})")[0]
    shop.sql(f"SELECT ease.log_shown('rotating', %s::bigint, %s::bigint[], to_timestamp({CLOCK}))", BUYER, again[:2])
    happen(shop, GOAL, [new, again[0]], user=BUYER)
    assert listed(shop, "again", user=BUYER) == [*again[1:], new, again[0]]
    assert listed(shop, "rotating", user=BUYER) == [*again[2:], new, again[0]]

    last = ranked(shop, f"recommend_categories({NEWCOMER}, 100)", "category")[-1]
    items = shop.column("SELECT id FROM shop.products WHERE id %% 7 = %s", int(last))
    happen(shop, GOAL, items, user=NEWCOMER)
    assert ranked(shop, f"recommend_categories({NEWCOMER})", "category")[0] == last


def log_in(shop, how, user, visitor):
    if how == "row":
        statement = """INSERT INTO ease.today_events (seconds, visitor, is_logged, user_id, kind)
                       VALUES (date_part('epoch', now()), ease.visitor_key(%s), false, %s, 'view')"""
        shop.sql(statement, visitor, user)
    elif how == "event":
        log(shop, "hover", 99, user=user, visitor=visitor)
    else:
        shop.sql("SELECT ease.log_shown('home', %s::bigint, '{}', visitor => %s)", user, visitor)


@pytest.mark.parametrize("how", ["row", "event", "showing"])
def test_a_login_hides_the_browsers_past_at_once_and_gives_it_to_its_only_user(shop, how):
    def viewed(**person):
        return [item for item in listed(shop, "viewed", visitor="phone", **person) if item != 99]

    happen(shop, "view", [10], visitor="phone", after=2)
    happen(shop, GOAL, [6], visitor="phone", after=1)
    log(shop, "click", 11, visitor="phone")
    assert viewed() == [11, 10, 5]

    log_in(shop, how, ANN, "phone")
    assert home(shop, visitor="phone") == home(shop)
    assert viewed() == listed(shop, "again", visitor="phone") == []
    assert viewed(user=ANN) == [11, 10, 5, *NIGHT_VIEWS]
    assert viewed(user=BEN) == []

    log_in(shop, how, BEN, "phone")
    log(shop, "click", 12, visitor="phone")
    assert viewed() == [12]
    assert viewed(user=ANN) == NIGHT_VIEWS


def test_a_login_that_has_only_a_date_hides_that_whole_day(shop):
    happen(shop, GOAL, [20], user=ANN, visitor="new", after=0)
    happen(shop, "view", [10], visitor="new")
    assert listed(shop, "viewed", visitor="new") == [10]
    shop.sql("UPDATE ease.today_events SET vagueness = %s WHERE kind = ''", DAY)
    assert listed(shop, "viewed", visitor="new") == []


def test_ids_that_stand_for_many_people_mix_no_events(shop):
    for user in range(MOST_ACCOUNTS + 1):
        log_in(shop, "showing", 100 + user, "till")
    for visitor in ("undefined", "till"):
        log(shop, "click", 10, visitor=visitor)
        assert home(shop, visitor=visitor) == home(shop)

    # The night has found the first of these users, and the second has shown up since.
    for crowd, browsers in ((CROWD, 2), (NEWCOMER, MOST_NEW_BROWSERS + 1)):
        for browser in range(browsers):
            happen(shop, "view", [20 + browser], user=crowd, visitor=f"{crowd} {browser}")
        log(shop, "click", 50, user=crowd, visitor=f"{crowd} 1")
        assert home(shop, user=crowd) == home(shop)
        assert listed(shop, "viewed", user=crowd, visitor=f"{crowd} 1") == [50, 21]
    assert listed(shop, "viewed", visitor=f"{CROWD} 0") == [20]


def test_what_an_id_with_many_browsers_has_just_had_leaves_its_lists(shop):
    [bought, declined, *rest] = ranked(shop, f"recommend({BUYER})")
    happen(shop, GOAL, [bought], user=BUYER)
    happen(shop, DECLINED, [declined], user=BUYER)
    for browser in range(MOST_NEW_BROWSERS + 1):
        happen(shop, "view", [20], user=BUYER, visitor=f"session {browser}")
    for call in (f"recommend_now({BUYER})", f"recommend_at('home', {BUYER})"):
        assert not {bought, declined} & set(ranked(shop, call))
    assert ranked(shop, f"recommend({BUYER})")[: len(rest)] == rest


def test_a_visitors_stored_rows_only_keep_their_items_out_once_they_are_refused(shop):
    [bought, *_] = [item for item in listed(shop, "home", visitor="phone") if item not in (5, 6)]
    shop.sql(f"""INSERT INTO ease.visitor_events
                 SELECT ease.visitor_key('phone'), {CLOCK} / {DAY} + 1, kind,
                        array_fill(item, ARRAY[{LATEST_EVENTS}]), array_fill({CLOCK} + 10, ARRAY[{LATEST_EVENTS}])
                 FROM (VALUES ('view', 9), ('', {bought})) AS refused (kind, item)""")
    shop.sql(f"UPDATE ease.today_state SET refused_until = {CLOCK} + 10")
    viewed = listed(shop, "viewed", visitor="phone")
    after = listed(shop, "home", visitor="phone")
    taken = shop.value(f"SELECT a.taken FROM {ASKER}", None, "phone")
    shop.sql(f"DELETE FROM ease.visitor_events WHERE {CLOCK} < ALL (seconds)")
    assert set(viewed) == {5, 6}
    assert bought not in after
    assert taken is None


def test_erased_people_are_strangers_whatever_the_tables_still_hold(shop):
    happen(shop, GOAL, [10], user=9999)
    happen(shop, "view", [10], visitor="gone")
    shop.sql("""INSERT INTO ease.erased_users VALUES (ease.user_digest(9999));
                INSERT INTO ease.erased_visitors VALUES (ease.visitor_key('gone'))""")
    assert home(shop, user=9999) == home(shop, visitor="gone") == home(shop)


def test_a_very_busy_person_costs_no_more_rows_and_only_reads(shop):
    happen(shop, "cart", [11], user=BUYER, after=1)
    happen(shop, "cart", [11], visitor="busy", after=1)
    shop.sql(f"""
        INSERT INTO ease.today_events (seconds, visitor, is_logged, user_id, item_id, kind)
        SELECT {CLOCK} + 2 + n / 1e4, ease.visitor_key(visitor), false, who, 10 + 2 * length(kind), kind
        FROM generate_series(1, 10000) AS n, unnest('{{view, ""}}'::text[]) AS kind,
             (VALUES ({BUYER}, 'own'), (NULL, 'busy')) AS people (who, visitor);
        INSERT INTO ease.event_records (happened_at, kind, user_id, visitor, item_id)
        SELECT now(), 'click', who, visitor, 12
        FROM generate_series(1, 10000), (VALUES ({BUYER}, 'own'), (NULL, 'busy')) AS people (who, visitor);
        INSERT INTO ease.event_records (happened_at, kind, visitor, item_id) VALUES (now(), 'click', 'own', 13);
        INSERT INTO ease.showing_records (shown_at, user_id, placement, item_ids, visitor)
        SELECT now(), {BUYER}, 'home', '{{}}', 'own' FROM generate_series(1, 10000);
        ANALYZE ease.today_events, ease.event_records, ease.showing_records
    """)
    rows_read = """SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
                   WHERE relname IN ('today_events', 'event_records', 'showing_records')"""
    for call in ("recommend(1)", "recommend_page('{viewed}', 1, 'own')", "recommend_page('{viewed}', NULL, 'busy')"):
        with shop.connect() as connection, connection.transaction():
            connection.execute("SET TRANSACTION READ ONLY")
            assert connection.execute(f"SELECT FROM ease.{call}").rowcount
            assert connection.execute(rows_read).fetchone()[0] < 4 * LATEST_EVENTS
    assert 11 in listed(shop, "viewed", visitor="busy")


def test_a_reader_brings_todays_rows_of_a_source_that_has_only_dates(database):
    shop = open_with_visitors(database, has_events=False, home={"k": 10})
    shop.sql("""ALTER TABLE shop.orders ALTER created_at TYPE date USING CAST(created_at AT TIME ZONE 'UTC' AS date)""")
    shop.configure(model={"today": False})
    night(shop)
    lists = "SELECT c.id, r.* FROM shop.customers AS c, ease.recommend_at('home', c.id) AS r"
    before = shop.sql(lists)
    read_once(shop)
    assert shop.sql(lists) == before

    item = ranked(shop, f"recommend({BUYER})")[0]
    expected = home(shop, user=BUYER, items=[item])
    order = """INSERT INTO shop.orders (order_id, customer_id, product_id, created_at)
               SELECT 0, %s, %s, max(created_at) FROM shop.orders"""
    shop.sql(order, BUYER, item)
    read_once(shop)
    assert home(shop, user=BUYER) == expected


@pytest.mark.long
def test_each_version_takes_for_news_what_it_has_not_counted(project):
    shop = open_with_visitors(project, home={"k": 10}, viewed={"list": "viewed"})
    shop.configure(events={"click": {}})
    shop.run()
    item = ranked(shop, f"recommend({BUYER})")[0]
    expected = ranked(shop, f"recommend_now({BUYER}, '{{{item}}}')", ENTRY)
    shop.sql("INSERT INTO shop.orders (order_id, customer_id, product_id, created_at) VALUES (0, 1, %s, now())", item)
    log(shop, "click", 10, user=NEWCOMER)
    assert shop.run()["status"] == "published"
    nights = ranked(shop, f"recommend({BUYER})", ENTRY)

    happen(shop, GOAL, [item], user=BUYER, after=-1)
    shop.sql("""UPDATE ease.today_events
                SET seconds = (SELECT date_part('epoch', max(created_at)) FROM shop.orders)""")
    assert ranked(shop, f"recommend_now({BUYER})", ENTRY) == nights
    assert ranked(shop, f"recommend_now({BUYER}, version => 1)", ENTRY) == expected
    assert item not in ranked(shop, f"recommend({BUYER}, version => 1)")

    shop.rollback()
    assert item in ranked(shop, f"recommend({BUYER})")
    assert listed(shop, "viewed", user=NEWCOMER) == []


@pytest.mark.long
def test_with_plain_scores_signs_change_no_score(project):
    shop = open_with_visitors(project, home={"k": 10}, viewed={"list": "viewed"})
    shop.sections["model"] = {"regularization": 50, "plain": True}
    shop.configure(events={"click": {}})
    shop.run()
    before = home(shop, user=BUYER)
    happen(shop, "view", [100], user=BUYER)
    log(shop, "click", 101, user=BUYER)
    assert home(shop, user=BUYER) == before
    assert listed(shop, "viewed", user=BUYER)[:2] == [101, 100]


@pytest.mark.long
def test_ids_in_other_spellings(project):
    shop = open_with_visitors(project, has_events=False, viewed={"list": "viewed"})
    shop.sql("""CREATE EXTENSION citext; ALTER TABLE shop.orders DROP CONSTRAINT orders_product_id_fkey;
                ALTER TABLE shop.orders ALTER customer_id TYPE citext USING 'A' || customer_id,
                                        ALTER product_id TYPE citext USING 'A' || product_id""")
    shop.configure(events={"click": {}}, publish={"exclude": None})
    shop.run()
    first, second = ranked(shop, "recommend('A1', 2)")
    shop.sql(
        f"""INSERT INTO ease.today_events (seconds, is_logged, user_id, item_id, kind)
            VALUES ({CLOCK} + 1, false, 'a1', lower(%s), '')""",
        first,
    )
    shop.sql("SELECT ease.log_event('click', lower(%s), visitor => 'phone')", second)
    shop.sql("SELECT ease.log_event('click', 'a7', 'A9999', 'phone')")
    for call in ("recommend('A1')", "recommend_now('A1')", "recommendations WHERE user_id = 'A1'"):
        assert first not in ranked(shop, call)
    assert ranked(shop, "recommend_page('{viewed}', 'a9999', 'phone')") == ["A7", second]
