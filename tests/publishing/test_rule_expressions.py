"""A compiled rule gives what Postgres gives for its text on the typed table, and never an error."""

import random
import re
import tomllib
from pathlib import Path

import psycopg
import pytest

from ease_pipeline.core.settings import CatalogSettings
from ease_pipeline.data.source.schema import source_schema
from ease_pipeline.postgres.address import Address
from ease_pipeline.publishing.attributes.columns import CatalogColumns
from ease_pipeline.publishing.attributes.expressions import RuleError, compile_caps, compile_condition, compile_factor
from ease_pipeline.publishing.attributes.kinds import AttributeType, AttributeTypes, Kind
from tests.support.project import new_project

ZONE = "Pacific/Kiritimati"  # For most of the day, its date is not that of UTC.
ONE = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
OTHER = "b0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12"
# Each column has its type, and the values that rows draw from.
COLUMNS = {
    "brand": ("text", ["Acme", "acme", "Men's", "50% off", "a_b", "back\\", "Öl", "", " 12.5 ", "a/b/c", "7"]),
    "Shelf Name": ("varchar(9)", ["top", "low"]),
    "code": ("char(4)", ["ab", "abcd"]),
    "maker": ("citext", ["Acme", "ACME", "Zed"]),
    "price": ("amount", ["0", "19.99", "20.00", "-3.5", "1000", "0.001"]),
    "weight": ("float8", ["0", "0.25", "-2", "1e20", "1.5"]),
    "fee": ("money", ["1.50", "30"]),
    "stock": ("integer", ["0", "1", "7", "-7", "2147483647"]),
    "is_own": ("boolean", ["true", "false"]),
    "released": ("date", ["2020-01-31", "2020-02-29", "1969-07-20", "today", "yesterday", "9999-12-31", "infinity"]),
    "added": ("timestamptz", ["2020-01-31 11:30+00", "2020-02-29 00:00+14", "now", "yesterday", "-infinity"]),
    "seen": ("timestamp", ["2020-01-31 00:00", "2020-03-31 23:59:59.5"]),
    "opens": ("time", ["09:00", "18:30:15"]),
    "lasts": ("interval", ["1 year", "360 days", "36 hours", "-1 mon"]),
    "size": ("size", ["small", "medium", "large"]),
    "vendor": ("uuid", [ONE, OTHER]),
    "tags": ("text[]", ["{}", "{sale}", "{sale,Acme}", '{"a b",new}', "{new,sale}"]),
    "widths": ("integer[]", ["{}", "{1,7}", "{7}"]),
    "sizes": ("size[]", ["{small}", "{medium,large}"]),
}
CONDITIONS = r"""
    item.brand = page.brand AND item.price > page.price
    item.brand <> page.brand AND item.price < page.price / 2
    ITEM.Brand != 'Acme' OR NOT item.is_own -- but not ours
    item.brand = 'Men''s' OR item.brand = 'back\' OR item.brand = $$Öl$$;
    item.brand < page.brand
    item."Shelf Name" = 'top' AND item.code = 'ab'
    item.brand IS DISTINCT FROM page.brand
    item.price IS NOT DISTINCT FROM page.price
    item.brand = page.brand IS NULL
    NOT item.price > 1 IS TRUE
    item.is_own IS NOT TRUE AND page.brand IS NOT NULL
    item.is_own = 't' OR item.is_own > page.is_own
    item.is_own OR page.is_own AND item.stock > 0
    item.brand IN ('Acme', page.brand)
    item.stock NOT IN (1, '7')
    item.stock NOT IN (1, NULL) OR item.stock IN (7, NULL)
    item.price BETWEEN page.price * 0.5 AND page.price * 2
    item.price NOT BETWEEN SYMMETRIC 20 AND page.stock
    item.brand LIKE 'a\_%' OR item.brand LIKE '50!%%' ESCAPE '!'
    item.brand NOT ILIKE '%ME'
    item.brand ILIKE '%' || page."Shelf Name" || '%' OR item.brand LIKE page.brand || '%'
    item.brand NOT ILIKE ALL (ARRAY['a%', 'm%']) OR item.brand LIKE ANY ('{A%,x}')
    lower(item.brand) = lower(page.brand) AND upper(item.brand) <> 'ÖL'
    coalesce(item.brand, page.brand, 'x') = 'Acme' OR nullif(item.brand, '') IS NULL
    split_part(item.brand, '/', 2) = 'b' OR left(item.brand, 2) = right(page.code, -2) OR trim(item.brand) = '12.5'
    starts_with(item.brand, 'Ac') OR item.stock::text = page.brand OR item.brand || item.stock = 'Acme7'
    item.maker = 'aCmE' AND item.maker = page.maker
    item.maker LIKE 'z%' OR item.maker IN ('x') OR trim(item.brand, 'Ae') = 'cm'
    item.size > page.size OR item.size <= 'small'::size
    greatest(item.size, page.size) = 'medium' OR item.size::text LIKE 'l%'
    CASE item.size WHEN 'small' THEN true WHEN page.size THEN item.is_own END
    item.vendor = page.vendor OR item.vendor = 'A0EEBC999C0B4EF8BB6D6BB9BD380A11'
    item.fee::numeric > 2 AND item.weight >= 0.25
    item.stock / 2 = -3 OR item.stock % 2 = 1
    item.tags && page.tags
    NOT item.tags && ARRAY['new', 'x'] OR item.widths && '{1}'
    item.tags @> page.tags
    item.tags <@ '{sale, "a b", new}' AND item.tags <> '{}'
    item.tags = page.tags OR item.tags = ARRAY[]::text[]
    'sale' = ANY (item.tags)
    NOT page.brand = ANY (item.tags)
    page.stock <> ALL (item.widths)
    page.size = ANY (item.sizes) OR 'small' = SOME (item.sizes)
    item.price > ALL (ARRAY[1, page.price]) OR item.brand = ANY (ARRAY['Öl', '7'])
    cardinality(item.tags) = 0 OR array_length(page.widths, 1) > 1
    item.tags[1] = page.tags[2] OR item.widths[2] = 7
    coalesce(item.tags, '{}') && coalesce(page.tags, ARRAY['new'])
    item.released = current_date
    item.released - '2020-01-01' = 30 OR '2020-03-31 12:00' - item.seen < interval '1 hour'
    item.released >= current_date - 1 AND item.released < 'infinity'
    item.released > '2020-01-31' AND item.released <= DATE '2020-02-29'
    item.released + interval '1 month' = '2020-02-29' OR item.released + interval '1 year' = '2021-02-28'
    item.added > now() - interval '30 days' AND item.added <= current_timestamp
    item.added > localtimestamp - interval '1 year 2 months' OR item.added < current_date - interval '7' year
    item.added = '2020-01-31 12:30+01' OR item.added = '2020-02-29'
    item.added::date = page.released OR item.added < page.seen
    item.seen - interval '1 month 12 hours' > page.released
    now() - item.seen > interval '2 weeks' AND item.seen - page.seen < '1.5 hours'
    item.seen + page.weight * interval '1 day' > '2020-01-31 05:00'
    extract(year FROM item.seen) = 2020 AND date_part('month', item.added) = 2
    date_trunc('month', item.added) = date_trunc('quarter', page.released)
    item.opens < '12:00' OR item.seen::time > page.opens
    item.lasts = page.lasts OR item.lasts > interval '11 months'
""".strip().splitlines()
FACTORS = """
    CASE WHEN item.brand = 'Acme' THEN 2 WHEN item.is_own THEN 0.5 END
    1 + item.price / 100 - -page.stock * 1e-3
    item.price / page.price
    item.stock / page.stock
    item.stock::numeric / 2 + item.is_own::int
    least(greatest(item.weight, 0.5), 2, page.stock)
    sqrt(item.price) + ln(item.stock) + log(page.price)
    item.price ^ 0.5 + power(page.weight, 2) + 2 ^ -item.weight
    power(item.price, page.stock)
    exp(-abs(item.price - page.price) / 10)
    round(item.price, 1) + floor(item.weight) + ceil(page.price) + sign(item.stock) + round(page.price)
    item.price::int + item.price::numeric(9, 1) + mod(item.price, page.stock)
    item.brand::numeric
    1.0 / (1 + (current_date - item.released))
    extract(day FROM now() - item.seen) + extract(epoch FROM item.seen - page.seen) / 3600
    '1.5'
    1 / 0
    ln(0) + sqrt(-1) + power(0, -1) + exp(1e9)
""".strip().splitlines()


class Catalogue:
    """A typed table, and the same rows as the copy has them."""

    def __init__(self, url, connection):
        self.connection = connection
        connection.execute(f"""
            SET TimeZone = '{ZONE}'; SET jit = off;
            CREATE EXTENSION citext;
            CREATE TYPE size AS ENUM ('small', 'medium', 'large');
            CREATE DOMAIN amount AS numeric;
            CREATE TABLE typed (id integer, {", ".join(f'"{name}" {kind}' for name, (kind, _) in COLUMNS.items())})
        """)
        with connection.cursor().copy("COPY typed FROM STDIN") as copy:
            drawn = [random.Random(name).sample([*values, None] * 12, 24) for name, (_, values) in COLUMNS.items()]
            for place, (_, values) in enumerate(COLUMNS.values()):
                drawn[place][place % 9 : place % 9 + len(values) + 1] = [*values, None]
            for row in zip(range(24), *drawn, strict=True):
                copy.write_row(row)
        with source_schema(Address.parse(url, "EASE_DATABASE_URL")) as schema:
            found = CatalogColumns.read(schema, CatalogSettings(table="typed", item="id"), list(COLUMNS), ())
        assert not found.faults
        self.types = AttributeTypes({name: column.type for name, column in found.usable.items()}, ZONE)
        pairs = ", ".join(
            f"'{name}', {column.copied(column.column.sql, ZONE)}" for name, column in found.usable.items()
        )
        connection.execute(f"""
            CREATE TABLE copied AS SELECT id, jsonb_strip_nulls(jsonb_build_object({pairs})) AS attributes FROM typed;
            CREATE FUNCTION as_written(rule text) RETURNS TABLE (one int, other int, value text) LANGUAGE plpgsql AS $$
            BEGIN
                FOR one, other IN SELECT a.id, b.id FROM typed AS a, typed AS b WHERE (a.id + b.id) % 2 = 0 LOOP
                    BEGIN
                        EXECUTE format(E'SELECT (%s\\n)::text FROM typed item, typed page '
                                       'WHERE item.id = $1 AND page.id = $2', rule) INTO value USING one, other;
                    EXCEPTION WHEN data_exception THEN value := 'error';
                    END;
                    RETURN NEXT;
                END LOOP;
            END $$
        """)

    def compiled(self, sql, table="copied"):
        """The value for each pair. The session is a reader's, with another zone and style of dates."""
        with self.connection.transaction(force_rollback=True):
            self.connection.execute("SET LOCAL TimeZone = 'America/Lima'; SET LOCAL DateStyle = 'SQL, DMY'")
            self.connection.execute("SET LOCAL search_path = pg_catalog; SET LOCAL standard_conforming_strings = off")
            rows = self.connection.execute(
                f"SELECT a, b, {sql} FROM public.{table} AS i (a, item), public.{table} AS p (b, page)"
            )
            return {(one, other): value for one, other, value in rows}

    def as_written(self, rule):
        rows = self.connection.execute("SELECT * FROM as_written(%s)", [rule.removesuffix(";")])
        return {(one, other): value for one, other, value in rows}


@pytest.fixture(scope="module")
def catalogue(server, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("rules")) as project, project.connect() as connection:
        yield Catalogue(project.url, connection)


@pytest.mark.parametrize("rule", [rule.strip() for rule in CONDITIONS])
def test_a_condition_is_what_postgres_makes_of_its_text(catalogue, rule):
    compiled = compile_condition(rule, catalogue.types)
    ours = catalogue.compiled(compiled.sql)
    expected = {pair: value for pair, value in catalogue.as_written(rule).items() if value != "error"}
    assert {pair: {True: "true", False: "false", None: None}[ours[pair]] for pair in expected} == expected
    assert "true" in expected.values()
    assert len(set(expected.values())) > 1
    assert compiled.reads_page == ("page." in rule)
    assert compiled.reads_clock == bool(re.search(r"now\(|current_|localtime", rule))
    assert not re.search(r"[%:${};]", compiled.sql)


@pytest.mark.parametrize("rule", [rule.strip() for rule in FACTORS])
def test_a_factor_is_what_postgres_makes_of_its_text(catalogue, rule):
    ours = catalogue.compiled(compile_factor(rule, catalogue.types).sql)
    for pair, value in catalogue.as_written(rule).items():
        if value is None or (value == "error" and "^" not in rule and "released" not in rule):
            assert ours[pair] == 1
        elif value != "error" and not ("power" in rule and ours[pair] == 1):  # A power beyond all reason is NULL.
            assert ours[pair] == pytest.approx(min(max(float(value), 0), 1e6), abs=1e-9)


def random_number(draw, depth):
    if depth == 0:
        leaves = [
            "item.price",
            "page.weight",
            "item.stock",
            "0",
            "-1",
            "1e99",
            "1e-99",
            "0.5",
            "NULL",
            "item.widths[1]",
        ]
        return draw.choice([*leaves, "item.brand::numeric", "(item.released - page.released)"])
    forms = [
        *(f"(@ {sign} @)" for sign in "+-*/%^"),
        *(f"{name}(@)" for name in ("ln", "log", "sqrt", "exp", "abs", "ceil")),
        "round(@, (@)::int)",
        "length(left(item.brand, (@)::int) || split_part(page.brand, '/', (@)::int))",
        "extract(doy FROM item.released + (@)::int - interval '1000 years')",
        "extract(week FROM date_trunc('week', item.added + @ * interval '1 day'))",
        "CASE WHEN item.brand LIKE page.brand THEN @ ELSE @ END",
    ]
    return re.sub("@", lambda _: random_number(draw, depth - 1), draw.choice(forms))


def test_no_rule_raises_an_error_on_any_values_of_any_type(catalogue):
    catalogue.connection.execute(f"""
        CREATE TABLE odd AS
        (SELECT * FROM copied LIMIT 5)
        UNION ALL
        SELECT 100 + place, (SELECT jsonb_object_agg(name, value) FROM unnest(ARRAY{list(COLUMNS)}) AS name)
        FROM jsonb_array_elements('["x\\\\", 9e99, -1e-100, true, [], ["x", 1], null]')
             WITH ORDINALITY AS v (value, place)
        UNION ALL
        SELECT 200, NULL
    """)
    draw = random.Random(0)
    rules = [compile_condition(rule, catalogue.types) for rule in CONDITIONS]
    for rule in rules:
        assert set(catalogue.compiled(rule.sql, "odd").values()) <= {True, False, None}
    for text in [*FACTORS, *(random_number(draw, draw.randint(1, 3)) for _ in range(150))]:
        factors = catalogue.compiled(compile_factor(text, catalogue.types).sql, "odd").values()
        assert all(factor == 0 or 1e-9 <= factor <= 1e6 for factor in factors), text


MISTAKES = {
    "item.brnad = 'a'": "item.brnad is not an attribute. Did you mean brand?",
    "price < 20": "Write item.price for the item to show, or page.price",
    'item.brand = "Acme"': "a text in straight single quotes, as in 'Acme'",
    "item.brand = \u2018Acme\u2019": "straight single quotes, as in 'Acme'",
    "item.price < 20 EUR": "EUR follows item.price < 20 without an operator",
    "item.brand IN ('a' 'b')": "put commas between the values",
    "product.price < 20": "A rule has no product, only item and page. Write item.price.",
    "item.brand > 5": "item.brand is text and 5 is a whole number, and those do not go together",
    "item.price = 'cheap'": "'cheap' cannot be read as a number",
    "item.is_own = 1": "Compare a boolean with true or false",
    "item.price": "item.price is a number, where a boolean is needed",
    "item.size = 'smal'": "Did you mean small? Its labels are: small, medium, large.",
    "item.vendor = 'acme'": "cannot be read as a uuid",
    "item.released > '31/01/2020'": "Write it as in '2027-03-31'",
    "item.released > 'today'": "current_date for today",
    "item.added > now() - 30": "Move a date by an interval",
    "item.added > now() - interval 'a while'": "cannot be read as an interval",
    "item.added + item.lasts > now()": "may hold months",
    "item.tags = 'sale'": "'sale' cannot be read as an array",
    "item.brand = item.tags": "Write 'a' = ANY (item.tags)",
    "'a' = ANY (item.brand)": "where an array is needed",
    "item.tags > page.tags": "has no order",
    "item.tags && item.widths": "do not go together",
    "item.price > page.price && item.brand = page.brand": "Join conditions with AND",
    "item.brand = NULL": "Write IS NULL",
    "item.brand LIKE 'a\\'": "ends in its escape character",
    "item.brand ~ '^a'": "Use LIKE or ILIKE",
    "item.brand IN (SELECT brand FROM typed)": "It has a subquery",
    "EXISTS (SELECT 1)": "It has a subquery",
    "SELECT id FROM typed": "eligible_items",
    "WHERE item.price < 20": "without the word WHERE",
    "(item.price < 20": "It cannot be read as SQL",
    "item.brand = 'Men's'": "is never closed",
    "true; true": "It must be one expression",
    "-- nothing": "It must be one expression",
    "random() < 0.5": "cannot be used in a rule",
    "current_user = 'a'": "cannot be used in a rule",
    "public.lower(item.brand) = 'a'": "cannot be used in a rule",
    "item.brand::regclass IS NULL": "cannot be used in a rule",
    "item.brand::date > current_date": "Cast the column in catalog.query",
    "sum(item.price) > 1": "cannot be used in a rule",
    "trim(LEADING 'a' FROM item.brand) = ''": "cannot be used in a rule",
    "log(2, item.price) > 1": "cannot be used in a rule",
    "item.price > $1": "cannot be used in a rule",
    " * ".join(["item.price"] * 80) + " > 1": "too many steps",
    "item.price" + " + 1" * 2000 + " > 0": "nested too deeply",
    "true" + " OR true" * 2000: "over 10,000 characters",
}


@pytest.mark.parametrize(("rule", "words"), MISTAKES.items(), ids=[rule[:40] for rule in MISTAKES])
def test_a_mistake_is_refused_with_its_cause_and_its_fix(catalogue, rule, words):
    with pytest.raises(RuleError, match=re.escape(words)):
        compile_condition(rule, catalogue.types)


def test_a_rule_that_is_cut_or_jumbled_is_refused_or_runs(catalogue):
    draw = random.Random(1)
    ran = 0
    for rule in CONDITIONS * 8:
        words = re.findall(r"'[^']*'|[\w.]+|[^\w\s'(),]+|\S", rule)
        place = draw.randrange(len(words))
        words[place : place + draw.randint(0, 2)] = draw.sample(words, draw.randint(0, 1))
        try:
            compiled = compile_condition(" ".join(words), catalogue.types)
        except RuleError:
            continue
        try:
            catalogue.compiled(compiled.sql)
        except psycopg.Error as error:
            pytest.fail(f"{' '.join(words)}: {error}")
        ran += 1
    assert ran > 50


def test_a_boost_must_be_a_number_and_a_cap_must_name_a_single_value(catalogue):
    with pytest.raises(RuleError, match=r"Write CASE WHEN item\.is_own THEN 2 ELSE 1 END"):
        compile_factor("item.is_own", catalogue.types)
    assert compile_caps({"Brand": 2, "brand": 3, "size": 1}, catalogue.types) == {"brand": 2, "size": 1}
    for name, words in {"brnd": "Did you mean brand", "item.brand": "Write brand", "tags": "is an array"}.items():
        with pytest.raises(RuleError, match=words):
            compile_caps({name: 1}, catalogue.types)


def test_the_recipes_of_the_manual_compile_and_run(catalogue):
    kinds = dict.fromkeys(("category", "name"), Kind.TEXT) | {"cost": Kind.NUMBER, "quantity": Kind.INTEGER}
    further = {name: AttributeType(kind) for name, kind in (kinds | {"is_adult": Kind.BOOLEAN}).items()}
    types = AttributeTypes({**catalogue.types.by_name, **further})
    recipes = re.findall(r"\| `(\w+ = .*)` \|", (Path(__file__).parents[2] / "docs" / "rules.md").read_text())
    assert len(recipes) > 10
    for recipe in recipes:
        [(key, rule)] = tomllib.loads(recipe).items()
        if key == "max_per":
            assert compile_caps(rule, types) == rule
        else:
            assert catalogue.compiled({"where": compile_condition, "boost": compile_factor}[key](rule, types).sql)
