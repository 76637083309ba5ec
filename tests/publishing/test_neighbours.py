"""Our schema may be one in which other roles create objects."""

import psycopg
import pytest

from ease_pipeline.postgres.objects import INTERNAL_FUNCTIONS
from tests.support.money import ARMS
from tests.support.placements import experiment
from tests.support.project import matrix
from tests.support.stock import PLACEMENTS, faults, open_stock

ID_TYPES = [("bigint", "@"), ("citext", "'Id' || @")]
DECOY = "RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RAISE 'the decoy % ran', '{}'; END$$"
OTHER_TYPES = ["text", "integer", "bigint", "numeric", "real", "double precision", "text[]", "integer[]", "record"]


def plant_overloads(shop, role):
    """Each differs from a function of ours in one argument."""
    found = shop.sql(
        """SELECT proname, CAST(CAST(CAST(proargtypes AS oid[]) AS regtype[]) AS text[])
           FROM pg_proc WHERE pronamespace = 'ease'::regnamespace AND proname = ANY (%s)""",
        INTERNAL_FUNCTIONS,
    )
    shop.sql(f'GRANT USAGE, CREATE ON SCHEMA ease TO "{role}"')
    with shop.connect(user=role) as connection:
        for name, types in found:
            lists = [[*types[:at], other, *types[at + 1 :]] for at in range(len(types)) for other in OTHER_TYPES]
            for arguments in lists:
                if arguments != types:
                    connection.execute(f"CREATE FUNCTION ease.{name}({', '.join(arguments)}) {DECOY.format(name)}")


@pytest.mark.parametrize(("id_type", "spelled"), matrix(ID_TYPES, cut=ID_TYPES[:1]))
def test_no_overload_of_another_role_is_ever_called(shop, role, id_type, spelled):
    shop.sql("CREATE EXTENSION citext")
    open_stock(shop, id_type, spelled).configure(
        publish={
            "segments": "SELECT id, 'north' FROM some_users",
            "categories": "SELECT id, place % 5 FROM every_item",
        },
        placements={name: keys | {"rest_after": 1, "rest_for": "1d"} for name, keys in PLACEMENTS.items()},
        experiments={"a": experiment({"live": 50, "popular": 50}, starts=-1, placements=["personal"])},
    )
    shop.run()
    plant_overloads(shop, role)
    user, item = shop.sql("SELECT customer_id::text, product_id::text FROM orders LIMIT 1")[0]
    shop.sql("SELECT ease.log_shown('personal', id, ARRAY(SELECT id FROM stock)) FROM some_users")
    shop.sql("INSERT INTO ease.showings (placement, user_id, item_ids) SELECT 'similar', id, ARRAY[id] FROM some_users")
    shop.sql("SELECT FROM some_users, ease.recommend_categories(id), ease.arm('a', id)")
    shop.sql("INSERT INTO bans SELECT id, id FROM some_users")
    assert "not worked out" not in shop.run(force=True)["detail"]
    assert faults(shop) == []
    for placement in PLACEMENTS:
        shop.ease("explain", user, item, "--placement", placement, "--items", item, "--among", item)
    shop.ease("impact")
    shop.ease("forget", user)


def test_a_stand_in_for_a_built_in_function_does_not_run(shop, role):
    shop.configure(publish={"schema": "public"}, placements={"home": {}}, experiments={"a": experiment(ARMS, starts=0)})
    shop.run()
    shop.sql(f'GRANT CREATE ON SCHEMA public TO "{role}"')
    shop.sql(f"CREATE FUNCTION array_remove(integer[], integer) {DECOY.format('array_remove')}", user=role)
    with pytest.raises(psycopg.errors.RaiseException):
        shop.sql("SELECT array_remove(ARRAY[1, 2], NULL)")
    assert shop.value("SELECT log_shown('home', 1, '{1, NULL, 2}')")
    assert shop.run(force=True)["status"] == "published"


def test_a_users_own_overload_of_a_public_function_is_left_alone(shop, role):
    shop.configure(publish={"reader_role": role})
    shop.run()
    shop.sql("CREATE FUNCTION ease.recommend(email text, plan text) RETURNS integer RETURN 7")
    rights = "SELECT proacl FROM pg_proc WHERE oid = 'ease.recommend(text, text)'::regprocedure"
    before = shop.value(rights)
    assert shop.run(force=True)["status"] == "published"
    assert shop.value(rights) == before


def test_a_few_users_lists_are_too_cheap_to_compile(shop):
    shop.run()
    users = ", ".join(map(str, range(1, 301)))
    [plan] = shop.value(f"EXPLAIN (FORMAT JSON) SELECT * FROM ease.recommendations WHERE user_id IN ({users})")
    assert plan["Plan"]["Total Cost"] < float(shop.value("SHOW jit_above_cost"))
