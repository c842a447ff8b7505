import asyncio
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from argon2 import PasswordHasher

from tests.certificates import Authority
from tests.nodes import COMMAND, LOOPBACK, environment, wait_for
from tests.web.guarded import BROWSER, PASSWORD, guarded, hashed, sign_in
from triage_node.errors import TriageError
from triage_node.store import credentials as secrets
from triage_node.store import sessions, users
from triage_node.web import accounts, throttle
from triage_node.web.throttle import Attempt, Throttle

WRONG = "wrong name or password"


@pytest.fixture(scope="module")
def credentials(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates")).issue("node")


@pytest.fixture
def site(tmp_path, credentials, monkeypatch):
    monkeypatch.setattr(secrets, "_ARGON2", PasswordHasher(1, 8, 1))
    with guarded(tmp_path, credentials, http_host="0.0.0.0") as site:
        site.add("reader")
        yield site


def who(client):
    answer = client.get("/api/me")
    return answer.json()[0] if answer.status_code == 200 else answer.status_code


def test_browser_is_sent_to_sign_in_and_back_and_a_program_gets_401(site):
    client = site.client()
    refusal = client.get("/api/me", headers=BROWSER)
    assert (refusal.status_code, refusal.headers["www-authenticate"]) == (401, "Bearer")
    assert client.get("/", headers=BROWSER | {"Sec-Fetch-Mode": "cors"}).status_code == 401
    form = client.get("/film?q=a%26b", headers=BROWSER).headers["location"]
    assert not site.reached

    answer = client.post(form, data={"name": " Reader", "password": PASSWORD})
    assert answer.headers["location"] == "/film?q=a%26b"
    assert "max-age" in answer.headers["strict-transport-security"]
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(answer.headers["set-cookie"].split("; "))
    assert client.get("/api/me").json() == ["reader", LOOPBACK, True]


def test_port_speaks_no_plain_http(site):
    with pytest.raises(httpx.TransportError):
        httpx.get(f"http://{LOOPBACK}:{site.port}/login", trust_env=False)


def test_login_leads_to_no_other_site(site):
    client = site.client()
    for target in ("//a.example", "/\\a.example", "/\t/a.example", "https://a.example", "/\n", ""):
        assert sign_in(client, next=target).headers["location"] == "/"
        assert client.get("/login", params={"next": target}).headers["location"] == "/"


@pytest.mark.parametrize("end", ["logout", "password", "removal", "expiry"])
def test_session_holds_on_another_node_until_it_ends(site, credentials, end, monkeypatch):
    client = site.client()
    token = sign_in(client).cookies["__Host-triage-session"]
    with guarded(site.store.folder.root, credentials, http_host="0.0.0.0") as other:
        copy = other.client(Cookie=f"__Host-triage-session={token}")
        assert who(copy) == "reader"
        if end == "logout":
            client.post("/logout")
        elif end == "expiry":
            later = time.time() + sessions.SECONDS
            monkeypatch.setattr(accounts.time, "time", lambda: later)
        else:
            with site.store.write() as db:
                if end == "removal":
                    users.remove(db, "reader")
                    users.add(db, "reader")
                else:
                    users.set_password(db, "reader", hashed("another long password"))
        assert who(copy) == 401


def test_no_secret_is_stored_and_a_request_writes_nothing(site):
    browser = site.client()
    session = sign_in(browser).cookies["__Host-triage-session"]
    with site.store.write() as db:
        token = users.issue_token(db, "reader")

    def stored():
        return b"".join(p.read_bytes() for p in site.store.folder.root.glob("*.sqlite-wal"))

    before = stored()
    assert who(browser) == who(site.client(Authorization=f"Bearer {token}")) == "reader"
    assert stored() == before
    assert secrets.digest(session).encode() in before
    assert not any(secret.encode() in before for secret in (session, token, PASSWORD))


def test_node_that_listens_elsewhere_stays_shut_without_users(site):
    with site.store.write() as db:
        users.remove(db, "reader")
    client = site.client()
    assert who(client) == 401
    assert "triage-node user add" in client.get("/login").text
    assert client.get("/healthz").status_code == 200


def test_guessing_is_audited_and_bars_only_the_guesser(site):
    stranger = site.client("127.0.0.3")
    statuses = [sign_in(stranger, password="guess").status_code for _ in range(throttle.PER_NAME)]
    assert set(statuses) == {403}
    assert sign_in(stranger).status_code == 429
    assert sign_in(site.client()).status_code == 303
    failures = [("reader", "127.0.0.3", "login", WRONG)] * throttle.PER_NAME
    assert site.audited() == [*failures, ("reader", LOOPBACK, "login", None)]


def test_wrong_tokens_cannot_fill_the_audit_record(site):
    client = site.client(Authorization="Bearer wrong")
    assert {who(client) for _ in range(10)} == {401}
    assert site.audited() == [("(unknown)", LOOPBACK, "login", "wrong token")] * throttle.PER_NAME


def test_unknown_name_costs_a_hash_and_is_neither_recorded_nor_markup(site, monkeypatch):
    hashes = []
    monkeypatch.setattr(PasswordHasher, "hash", lambda _, password: hashes.append(password))
    answer = sign_in(site.client(), '"><b>\0', "guess")
    assert (answer.status_code, hashes) == (403, [b"guess"])
    assert "<b>" not in answer.text
    assert site.audited() == [("(unknown)", LOOPBACK, "login", WRONG)]


def test_parallel_guesses_are_hashed_in_turn_and_hold_up_no_reader(site, monkeypatch):
    reader = site.client()
    sign_in(reader)
    hashing, go_on = [], threading.Event()
    monkeypatch.setattr(accounts, "is_password", lambda *_: hashing.append(1) or not go_on.wait(30))
    with ThreadPoolExecutor(6) as pool:
        guesses = [pool.submit(sign_in, site.client()) for _ in range(throttle.PER_NAME + 1)]
        wait_for(lambda: hashing and any(guess.done() for guess in guesses))
        seen = who(reader), len(hashing)
        go_on.set()
    assert seen == ("reader", 1)
    assert sorted(guess.result().status_code for guess in guesses) == [403] * 5 + [429]


def test_reader_does_not_queue_behind_all_of_a_strangers_guesses(site, monkeypatch):
    tried = []
    monkeypatch.setattr(accounts, "is_password", lambda password, _: tried.append(password))

    async def rush():
        door = accounts.Accounts(site.store)
        guesses = [door.sign_in("reader", "guess", "10.0.0.6") for _ in range(5)]
        await asyncio.gather(*guesses, door.sign_in("reader", PASSWORD, "10.0.0.7"))

    with ThreadPoolExecutor(1) as pool:  # a browser test may have a loop running in this thread
        pool.submit(asyncio.run, rush()).result()
    assert tried.index(PASSWORD) <= 1


def test_password_that_is_changed_while_it_is_checked_gives_no_session(site, monkeypatch):
    def change(*_):
        with site.store.write() as db:
            users.set_password(db, "reader", hashed("another long password"))
        return True

    monkeypatch.setattr(accounts, "is_password", change)
    assert sign_in(site.client()).status_code == 403


def test_own_login_buys_no_guesses_and_time_does():
    limit = Throttle()
    assert all(limit.admits(Attempt(0, "a", str(n))) for n in range(throttle.PER_ADDRESS))
    limit.forgive(Attempt(0, "a", "0"))
    assert [limit.admits(Attempt(1, "a", name)) for name in "xy"] == [True, False]
    assert limit.admits(Attempt(throttle.SECONDS, "a", "y"))


def user(folder, *arguments, typed=""):
    command = [COMMAND, "user", *arguments, "--data-dir", folder]
    return subprocess.run(command, input=typed, env=environment(), capture_output=True, text=True)


def test_users_are_managed_before_the_first_start_and_beside_the_node(tmp_path):
    token = user(tmp_path, "add", "RIS", "--token").stdout.strip()
    with guarded(tmp_path) as site:
        ris = site.client(Authorization=f"Bearer {token}")
        assert (who(ris), who(site.client())) == ("ris", 401)
        assert sign_in(site.client(), "ris", "").status_code == 403
        schema = ris.get("/openapi.json").json()
        assert schema["components"]["securitySchemes"]["token"]["scheme"] == "bearer"
        assert schema["paths"]["/api/me"]["get"]["security"] == [{"token": []}]

        assert "12 to 256 characters" in user(tmp_path, "add", "reader", typed="short\n").stderr
        assert user(tmp_path, "password", "ris", typed=f"{PASSWORD}\n").returncode == 0
        assert sign_in(site.client(), "ris").status_code == 303
        assert user(tmp_path, "token", "ris").stdout.strip() != token
        assert who(ris) == 401
        assert user(tmp_path, "list").stdout == "ris\tpassword, token\n"
        assert "No user is left" in user(tmp_path, "remove", "ris").stderr
        assert who(site.client()) == "local"


def test_name_must_be_new_and_plain(site):
    for name in ("reader", "local", "", "two words", "a\n", "x" * 65):
        with pytest.raises(TriageError), site.store.write() as db:
            users.add(db, name)
