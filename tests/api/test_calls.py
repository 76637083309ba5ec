"""The calls of the API, under the role of the manual, on one shop that the tests share."""

import json
import secrets
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import jsonschema
import jwt
import psutil
import psycopg
import pytest
from openapi_spec_validator import validate

from tests.client.pooler import transaction_pooler
from tests.support.api import KEY, SERVER, bearer, refusal, serving_api, token, url_as
from tests.support.privileges import rights_of
from tests.support.project import new_project, wait_for

SITE = "https://shop.example"
HUGE = 2**53 + 1  # JavaScript would make this one less.
READER = "api_reader"
OLD_KEY = "fedcba9876543210" * 2
NAME = '<b>Tent</b> "für" 2 \\ {price}'
PLACEMENTS = {
    "home": {"k": 5},
    "similar": {"list": "similar", "k": 4},
    "again": {"list": "again"},
    "viewed": {"list": "viewed"},
    "search": {"list": "search"},
    "trial": {"k": 3},
}


@pytest.fixture(scope="module")
def shop(server, prefect, orders, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        shop.open_shop(orders)
        shop.sql(f"""
            ALTER TABLE orders ALTER product_id TYPE bigint;
            UPDATE orders SET product_id = {HUGE} WHERE product_id = 112;
            CREATE TABLE products AS
            SELECT DISTINCT product_id AS id, 'Thing ' || product_id AS title, '/' || product_id || '.png' AS picture,
                   19.90 AS price, 7 AS margin
            FROM orders;
            CREATE TABLE carts (LIKE orders);
            CREATE ROLE {READER} LOGIN
        """)
        shop.sql("UPDATE products SET title = %s, picture = ' ' WHERE id = 1", NAME)
        today = str(datetime.now(UTC).date() - timedelta(days=1))
        shop.configure(
            catalog={"table": "products", "item": "id", "name": "title", "image": "picture", "attributes": ["margin"]},
            events={
                "view": {},
                "click": {},
                "cart": {"table": "carts", "user": "customer_id", "item": "product_id", "time": "created_at"},
            },
            placements=PLACEMENTS,
            experiments={"trial": {"placements": ["trial"], "arms": {"external": 1, "live": 1}, "starts": today}},
            publish={"reader_role": READER},
            api={"origins": ["HTTPS://Shop.example:443/"], "fields": ["price"], "calls_per_minute": 100_000},
        )
        assert shop.run()["status"] == "published"
        shop.sql(f"GRANT EXECUTE ON FUNCTION ease.log_event, ease.log_shown TO {READER}")
        yield shop


@pytest.fixture(scope="module")
def api(shop):
    with serving_api(shop, EASE_DATABASE_URL=url_as(shop, READER), EASE_API_KEY=f"{KEY} {OLD_KEY}") as api:
        yield api


@pytest.fixture
def visitor():
    return secrets.token_hex(8)


def view(visitor, item=5, **fields):
    return {"event": "view", "item_id": item, "visitor": visitor} | fields


def events_of(shop, visitor):
    query = "SELECT user_id, item_id FROM ease.event_records WHERE visitor = %s ORDER BY happened_at"
    return shop.sql(query, visitor)


def test_a_page_is_that_of_recommend_page_with_labels_and_fits_its_description(shop, api):
    answer = api.page("similar", "home", "again", user_id=7, items=[2.0, "3"], exclude=[4], by=SERVER)
    assert answer.headers["cache-control"] == "no-store"
    found = [
        (name, entry["rank"], int(entry["item_id"]), entry["score"], entry["source"], spot["version"])
        for name, spot in answer.json()["placements"].items()
        for entry in spot["items"]
    ]
    assert len(found) > 9
    assert found == shop.sql("""SELECT placement, rank, item_id, score, source, version
        FROM ease.recommend_page('{similar, home, again}', 7, items => '{2, 3}', exclude => '{4}')""")

    hits = api.page("search", among=[str(HUGE), 1]).json()
    labelled = {entry["item_id"]: entry for entry in hits["placements"]["search"]["items"]}
    assert labelled.keys() == {1, str(HUGE)}
    assert labelled[1].keys() == {"rank", "item_id", "score", "source", "because_item_id", "name", "price"}
    assert labelled[1]["name"] == NAME
    assert labelled[1]["price"] == "19.90"
    assert labelled[str(HUGE)]["image"] == f"/{HUGE}.png"

    description = api.get("/openapi.json").json()
    validate(description)
    for page in (answer.json(), hits):
        jsonschema.validate(page, description | {"$ref": "#/components/schemas/PageAnswer"})


def test_an_empty_list_has_its_arm_and_each_call_with_log_is_a_showing(shop, api, visitor):
    users = dict(shop.sql("SELECT ease.arm('trial', n), min(n) FROM generate_series(1, 40) AS n GROUP BY 1"))
    answer = api.page("trial", user_id=users["external"], visitor=visitor, log=True, by=SERVER)
    assert answer.json() == {"placements": {"trial": {"arm": "external", "version": None, "items": []}}}
    shown = [api.items("trial", visitor=visitor, log=True, by=bearer(token(users["live"]))) for _ in range(2)]
    api.items("trial", visitor=visitor)
    for _ in range(2):
        api.items("home", visitor=f"{visitor} again", log=True, id="page 1")
    assert len(shop.sql("SELECT FROM ease.showings WHERE visitor = %s", f"{visitor} again")) == 1
    assert len(shown[0]) == 3
    logged = shop.sql("SELECT user_id, item_ids FROM ease.showings WHERE visitor = %s ORDER BY shown_at", visitor)
    assert logged == [(users["external"], []), *((users["live"], list(map(int, items))) for items in shown)]


def test_only_the_key_or_a_users_own_token_opens_their_list(shop, api):
    own = api.items("again", user_id=7, by=SERVER)
    assert own
    for proof in (token(7), token(7, OLD_KEY), token(7, sub=7), token(7, iat=int(time.time()) + 99)):
        assert api.items("again", by=bearer(proof)) == own
    assert api.items("again", user_id="7", by=bearer(token(7))) == own
    assert api.items("again", user_id=7, by=bearer(OLD_KEY)) == own
    assert refusal(api.page("again", user_id=7)) == (401, "user_id")
    assert refusal(api.page("again", user_id=7, by=bearer(token(8)))) == (403, "user_id")
    assert refusal(api.events(view("v", user_id=7))) == (401, "events.0.user_id")
    showing = {"placement": "home", "item_ids": [], "user_id": 7}
    assert refusal(api.showings(showing, by=bearer(token(8)))) == (403, "showings.0.user_id")
    claims = {"sub": "7", "exp": int(time.time()) + 600}
    with pytest.warns(jwt.InsecureKeyLengthWarning):
        other_algorithm = jwt.encode(claims, jwt.Key.from_secret(KEY, "HS512"))
    bad_proofs = [
        KEY[:-1],
        token(7, key=KEY[::-1] + "x"),
        token(7, exp=None),
        token(7, sub=None),
        token(7, sub=""),
        token(7, exp=int(time.time()) - 1),
        token(7, exp=int(time.time()) * 1000),
        jwt.encode(claims, None, "none"),
        other_algorithm,
    ]
    for proof in bad_proofs:
        assert api.page("again", by=bearer(proof)).status_code == 401, proof
    assert "Answered 401 to /v1/page. The token has expired" in api.log()


def test_the_next_person_at_a_browser_gets_nothing_of_the_account(api, visitor):
    api.events(view(visitor, 5), view(visitor, 9), view(visitor, 6)).raise_for_status()
    assert api.items("viewed", visitor=visitor) == [6, 9, 5]
    customer = bearer(token(9001))
    api.events(view(visitor, 20), by=customer).raise_for_status()
    assert api.items("viewed", visitor=visitor, by=customer) == [20, 6, 9, 5]
    api.showings({"placement": "home", "item_ids": [1], "visitor": visitor}, by=bearer(token(7))).raise_for_status()
    assert api.items("viewed", visitor=visitor) == []
    assert api.items("again", visitor=visitor) == []
    assert api.items("home", visitor=visitor) == api.items("home")
    api.events(view(123456789)).raise_for_status()
    assert api.items("viewed", visitor="123456789") == [5]


def test_only_the_named_sites_may_call(shop, api, visitor):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}
    for origin, allowed in ((SITE, SITE), (f"{SITE}.other.example", None), ("null", None)):
        preflight = api.options("/v1/events", headers=asking | {"Origin": origin})
        answer = api.events(view(visitor), by={"Origin": origin})
        assert preflight.headers.get("access-control-allow-origin") == allowed
        assert answer.headers.get("access-control-allow-origin") == allowed
        assert answer.status_code == (204 if allowed else 403)
    assert api.page("none", by={"Origin": SITE}).headers["access-control-allow-origin"] == SITE
    assert "other.example' has called. If it is yours, add it to api.origins" in api.log()


def test_bad_input_names_its_field_logs_nothing_and_shows_a_browser_no_setting(shop, api, visitor):
    now = datetime.now(UTC)
    events = [
        ("event", "purchase"),
        ("event", "cart"),
        ("revenue", 9),
        ("arm", "live"),
        ("at", (now - timedelta(minutes=6)).isoformat()),
        ("at", (now + timedelta(minutes=6)).isoformat()),
        ("at", now.replace(tzinfo=None).isoformat()),
        *(("item_id", item) for item in ("tent", "9" * 30, HUGE, 1.5, True, None, "", "undefined", "1\0", "1" * 501)),
        ("placement", "hom"),
        ("visitor", "é" * 501),
        ("visitor", "a\0"),
    ]
    answers = [(api.events(view(visitor), view(visitor) | {key: value}), f"events.1.{key}") for key, value in events]
    showing = {"placement": "home", "item_ids": [1], "visitor": visitor}
    for key, value in (("placement", "hom"), ("item_ids", [1, "x"]), ("item_ids", [1] * 1001), ("arm", "live")):
        answers.append((api.showings(showing, showing | {key: value}), f"showings.1.{key}"))
    answers += [
        (api.page("hom"), "placements"),
        (api.page("home", "home"), "placements"),
        (api.page(*map(str, range(51))), "placements"),
        (api.page("search"), "among"),
        (api.page("home", visitor="é" * 501), "visitor"),
        (api.page("home", k=3), "k"),
        (api.page("home", by=bearer(token("ann"))), "user_id"),
        *((api.page("home", **{key: ["x"]}), key) for key in ("items", "among", "exclude")),
        *((api.post("/v1/page", content=body), "body") for body in (b"", b"[]", b"{", b"\xff", b"[" * 9999)),
        (api.post("/v1/page", content=rb'{"placements": ["\ud800"]}'), "body"),
    ]
    for answer, field in answers:
        assert refusal(answer) == (422, field)
        assert not [word for word in ("similar", "click", "bigint", "ease.", "SELECT") if word in answer.text]
    assert events_of(shop, visitor) == []
    assert shop.sql("SELECT FROM ease.showings WHERE visitor = %s", visitor) == []

    assert "The placements are: again, home" in api.page("hom", by=SERVER).json()["error"]
    assert refusal(api.events(view(visitor, at="2999-01-01T00:00:00Z"), by=SERVER)) == (422, "events.0.at")
    assert refusal(api.events(view(visitor, event="purchase"), by=SERVER)) == (422, "events.0.event")
    assert 'there is no event "purchase". log_event takes: click, view' in api.log().lower()
    assert api.events(view(visitor, at=(now - timedelta(days=3)).isoformat()), by=SERVER).status_code == 204


def test_what_is_too_large_is_refused_without_being_read(api, visitor):
    for by, entries, size in ((None, 100, 32_000), (SERVER, 1000, 1_000_000)):
        assert api.events(*[view(visitor)] * entries, by=by).status_code == 204
        assert refusal(api.events(*[view(visitor)] * (entries + 1), by=by)) == (413, "events")
        body = b'{"events": []}'.ljust(size)
        assert api.post("/v1/events", content=body, headers=by).status_code == 204
        assert api.post("/v1/events", content=iter([body, b" "]), headers=by).status_code == 413
    with socket.create_connection((api.base_url.host, api.base_url.port), timeout=60) as raw:
        raw.sendall(b"POST /v1/page HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n\r\n")
        assert raw.recv(12) == b"HTTP/1.1 413"


def test_what_is_sent_again_counts_once(shop, api, visitor):
    def count(*batches):
        before = shop.value("SELECT count(*) FROM ease.event_records")
        with ThreadPoolExecutor(len(batches)) as threads:
            assert {answer.status_code for answer in threads.map(lambda batch: api.events(*batch), batches)} == {204}
        return shop.value("SELECT count(*) FROM ease.event_records") - before

    batch = [view(visitor, id=number) for number in range(60)]
    assert count(batch[:40], batch[::-1], batch[20:], batch[:1] * 2) == 60
    assert count([view(f"{visitor}2", id=0)]) == 1
    assert count([view(visitor, id=0, at=datetime.now(UTC).isoformat())]) == 0
    assert count(*[[view(visitor), view(visitor)]] * 3) == 2
    assert count(*[[view(None, event="click", placement="home")]] * 2) == 2
    shop.sql("UPDATE ease.log_receipts SET expires_at = expires_at - interval '6 minutes'")
    assert count([view(visitor), view(visitor, id=0)]) == 1

    for _ in range(2):
        api.showings({"placement": "home", "item_ids": [2, 1], "visitor": visitor, "id": "a"}).raise_for_status()
    assert shop.column("SELECT item_ids FROM ease.showings WHERE visitor = %s", visitor) == [[2, 1]]


def test_a_log_that_is_held_up_gives_503_costs_no_page_and_leaves_nothing_waiting(shop, api, visitor):
    with shop.connect() as holder, holder.transaction(), ThreadPoolExecutor(12) as threads:
        holder.execute("LOCK ease.event_records IN SHARE MODE")
        sent = [threads.submit(api.events, view(visitor, item)) for item in range(1, 13)]
        wait_for(lambda: shop.sql("SELECT FROM pg_locks WHERE NOT granted"))
        assert api.items("home")
        assert {call.result().status_code for call in sent} == {503}
        assert "Postgres" not in sent[0].result().text
        wait_for(lambda: not shop.sql("SELECT FROM pg_locks WHERE NOT granted"))
    assert "gave no answer within 2 seconds" in api.log()
    assert api.events(view(visitor, 1)).status_code == 204
    assert events_of(shop, visitor) == [(None, 1)]


def test_lost_connections_cost_no_call(shop, api, visitor):
    ended = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = %s"
    assert shop.sql(ended, READER)
    assert api.events(view(visitor)).status_code == 204
    assert api.items("viewed", visitor=visitor) == [5]


def test_a_database_that_took_no_writes_for_a_while_takes_them_again(shop, api, visitor):
    shop.sql(f"ALTER ROLE {READER} SET default_transaction_read_only = on")
    shop.sql("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = %s", READER)
    assert api.events(view(visitor)).status_code == 503
    shop.sql(f"ALTER ROLE {READER} RESET default_transaction_read_only")
    wait_for(lambda: all(api.events(view(visitor)).status_code == 204 for _ in range(10)), 60)


def test_the_role_writes_only_while_it_may_call_the_logs(shop, api, visitor):
    assert {privilege for _, privilege in rights_of(shop, READER)} == {"SELECT", "EXECUTE"}
    wait_for(lambda: api.get("/health").json() == {"pages": "ok", "logs": "ok"})
    shop.sql(f"REVOKE EXECUTE ON FUNCTION ease.log_event FROM {READER}")
    assert api.events(view(visitor)).status_code == 503
    wait_for(lambda: api.get("/health").raise_for_status().json() == {"pages": "ok", "logs": "unavailable"})
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        shop.sql(f"SET ROLE {READER}; SELECT ease.http_events('[]')")
    [advice, *_] = [line for line in api.log().splitlines() if "GRANT" in line]
    shop.sql(advice.partition("run: ")[2])
    assert api.events(view(visitor)).status_code == 204


def test_it_listens_on_loopback_and_loads_neither_prefect_nor_the_models_libraries(api):
    process = psutil.Process(api.process.pid)
    assert {found.laddr.ip for found in process.net_connections()} == {"127.0.0.1"}
    code = "import sys, json, ease_pipeline.cli, ease_pipeline.api.server; print(json.dumps(list(sys.modules)))"
    modules = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert {"prefect", "numpy", "scipy", "pandas", "pyarrow", "numba", "fsspec"}.isdisjoint(modules)
    assert not [part.path for part in process.memory_maps() if {"numpy", "pyarrow"} & {*Path(part.path).parts}]


def test_without_a_key_behind_a_proxy_and_a_pooler_and_with_a_mistake_in_the_settings(shop, server, tmp_path):
    limited = type(shop)(tmp_path, shop.url)
    limited.configure(**shop.sections | {"api": {"proxies": "127.0.0.1", "calls_per_minute": 3}, "model": {"typo": 1}})
    with (
        transaction_pooler(server, shop) as url,
        serving_api(limited, EASE_API_KEY=None, EASE_DATABASE_URL=url) as api,
    ):

        def statuses(*addresses):
            return [api.page("home", by={"X-Forwarded-For": address}).status_code for address in addresses]

        for proof in (SERVER, bearer(token(7)), {"Authorization": "Bearer"}):
            assert api.page("again", user_id=7, by=proof).status_code == 401
        # What a caller writes into the header stands before what the proxy adds.
        assert statuses(*(f"192.0.2.{n}, 198.51.100.1" for n in range(4))) == [200, 200, 200, 429]
        assert statuses(*(f"2001:db8::{n}" for n in range(4)), "2001:db8:0:1::") == [200, 200, 200, 429, 200]
        assert 0 < int(api.page("home").headers["retry-after"]) <= 60
        assert "give it a role of its own" in api.log()


def test_an_address_cannot_choose_its_own_and_the_key_has_no_rate(shop, tmp_path):
    limited = type(shop)(tmp_path, shop.url)
    limited.configure(api={"calls_per_minute": 1, "fields": ["price"]})  # The API needs no other section.
    with serving_api(limited) as api:
        assert [api.page("home", by={"X-Forwarded-For": f"192.0.2.{n}"}).status_code for n in range(2)] == [200, 429]
        assert api.page("home", by=SERVER).status_code == 200
        assert api.get("/health").status_code == 200
        assert "name it in api.proxies" in api.log()


@pytest.mark.parametrize(
    ("keys", "key", "complaint"),
    [
        ({"origins": ["*"]}, KEY, "with its scheme and no path"),
        ({"origins": [f"{SITE}/shop"]}, KEY, "with its scheme and no path"),
        ({"proxies": ["0.0.0.0/0"]}, KEY, "name only your proxies"),
        ({"fields": ["score"]}, KEY, "an entry has its own score"),
        ({}, "secret", "at least 32 characters"),
    ],
)
def test_unsafe_settings_are_refused_at_the_start(shop, tmp_path, monkeypatch, keys, key, complaint):
    other = type(shop)(tmp_path, shop.url)
    other.configure(**shop.sections | {"api": keys})
    monkeypatch.setenv("EASE_API_KEY", key)
    assert complaint in other.ease("api", "--port", 0, status=2).stderr


def test_labels_follow_the_catalogue_and_outlast_its_faults(shop, api):
    def labels(item=2):
        [entry] = api.page("search", among=[item]).json()["placements"]["search"]["items"]
        return {key: entry[key] for key in ("name", "image", "price") if key in entry}

    shop.sql("UPDATE products SET title = 'New', price = NULL WHERE id = 2")
    assert "of 1 item(s) was copied" in shop.ease("rules").stdout
    assert labels() == {"name": "New", "image": "/2.png"}
    shop.sql("ALTER TABLE products RENAME picture TO photo")
    assert "catalog.image" in shop.ease("rules", status=2).stderr
    assert labels() == {"name": "New", "image": "/2.png"}
    assert "copy of the catalogue was not applied" in shop.ease("status", status=6).stdout
    shop.configure(catalog={"image": None})
    shop.ease("rules")
    assert labels() == {"name": "New"}
    shop.ease("status")
    # Most items leave the catalogue, which is refused, so they stay on offer.
    shop.sql("CREATE TABLE gone AS SELECT * FROM products WHERE id > 5; DELETE FROM products WHERE id > 5")
    shop.configure(api={"fields": None})
    shop.ease("rules", status=3)
    assert labels(9) == {"name": "Thing 9"}
    shop.sql("INSERT INTO products TABLE gone")
    shop.configure(catalog={"name": None}, api={"fields": None})
    shop.ease("rules")
    assert labels() == {}


def test_a_night_counts_what_was_posted_and_drops_only_expired_receipts(shop, api, visitor):
    api.events(view(visitor, event="click", placement="similar", id=1), view(visitor)).raise_for_status()
    shop.sql("UPDATE ease.log_receipts SET expires_at = expires_at - interval '6 minutes'")
    lasting = shop.value("SELECT count(*) FROM ease.log_receipts WHERE expires_at > now()")
    shop.add_orders()
    assert shop.run()["status"] == "published"
    assert shop.value("SELECT sum(clicks) FROM ease.placement_results WHERE placement = 'similar'") == 1
    assert shop.value("SELECT count(*) FROM ease.log_receipts") == lasting > 0
