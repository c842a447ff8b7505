"""A reader in headless Chromium, at a real node that gets its films over DICOM."""

import json
import os
import re
import signal

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.exams import chest, damaged, leg, study_of
from tests.needs import program
from tests.nodes import Node, Pacs, run, wait_for

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
HOSTILE = "\"'><script>alert(1)</script><marquee>{{7*7}}"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def node(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    with Pacs() as pacs, Node(folder, pacs=[pacs.address], quiet_seconds=0.1) as node:
        node.store(chest(crop=20, PatientID="OTHER"))
        yield node


@pytest.fixture
def page(browser, node):
    """It fails the test on a script's error, a breach of the content policy, or a dialog."""
    faults = []
    with browser.new_context(base_url=f"http://127.0.0.1:{node.http_port}") as context:
        page = context.new_page()
        page.clock.install()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        page.goto("/")
        yield page
    assert faults == []


def row_of(page, film):
    return page.get_by_role("row").filter(has_text=film.AccessionNumber)


def expect_picture(image):
    expect(image).to_have_js_property("complete", True)
    expect(image).not_to_have_js_property("naturalWidth", 0)


def test_film_goes_from_c_store_to_the_list_and_is_read(node, page):
    film = chest()
    node.store(film)
    node.store(leg(**study_of(film)))
    expect_picture(row_of(page, film).locator("img"))
    node.wait_until_assessed()
    wait_for(lambda: not node.rows("SELECT 1 FROM outbox WHERE delivered_at IS NULL"))
    row_of(page, film).click()

    expect_picture(page.get_by_alt_text("The film"))
    page.get_by_role("link", name="Evidence of effusion").click()
    expect_picture(page.get_by_alt_text("Evidence of effusion"))

    case = page.locator("#cases li").last
    by_whole_film = case.text_content()
    box = page.locator(".film").bounding_box()
    page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 0.8 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.1 * box["width"], box["y"] + 0.5 * box["height"])
    page.mouse.up()
    expect(page).to_have_url(re.compile("x=10&y=50&w=30&h=30"))
    expect(case).not_to_have_text(by_whole_film)

    for label in ("Confirm effusion", "Reject edema", "Reject pneumothorax"):
        page.get_by_label(label).click()
        expect(page.get_by_label(label)).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("Enter")  # the button has kept the focus, and now takes its answer back
    expect(page.get_by_label(label)).to_have_attribute("aria-pressed", "false")
    [(labels,)] = node.rows("SELECT confirmed FROM cases WHERE confirmed != '{}'")
    assert json.loads(labels) == {"effusion": True, "edema": False}

    page.get_by_role("link", name="not assessed").click()
    expect(page.locator("#findings")).to_contain_text("Not assessed")
    expect(page.locator("#delivery")).to_contain_text("Delivered")

    page.get_by_role("button", name="Mark read").click()
    expect(page.get_by_role("link", name="Unread")).to_be_visible()
    expect(row_of(page, film)).to_have_count(0)
    page.get_by_role("link", name="Read", exact=True).click()
    expect(row_of(page, film)).to_contain_text("by local")

    lines = node.command("audit", "--json", "--patient", film.PatientID).stdout.splitlines()
    actions = {json.loads(line)["action"] for line in lines}
    assert actions >= {"list", "study", "image", "evidence", "confirm", "retract", "mark-read"}


def test_keyboard_keeps_its_study_while_the_list_moves(node, page):
    earlier = chest(PatientName="Keys^Second")
    node.store(earlier)
    node.wait_until_assessed()
    marking = {"accession_number": earlier.AccessionNumber}
    expect(page.request.post("/api/read", data=marking)).to_be_ok()
    film = damaged(chest(PatientName="Keys^First", BodyPartExamined="CHEST"))
    node.store(film)
    page.keyboard.press("/")
    page.keyboard.type("keys")
    expect(page).to_have_url(re.compile("q=keys"))
    expect(row_of(page, film)).to_contain_text("Not assessed: the pixel data")
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    link = row_of(page, film).get_by_role("link")
    expect(link).to_be_focused()

    page.request.post("/api/read", data=marking | {"read": False})
    expect(page.locator("tbody tr").first).to_contain_text(earlier.AccessionNumber)
    expect(link).to_be_focused()
    page.keyboard.press("r")
    expect(page.locator("#undo")).to_contain_text("Marked read: Keys, First")
    expect(link).to_have_count(0)
    page.keyboard.press("u")
    expect(link).to_be_focused()

    page.keyboard.press("k")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Keys, Second")
    page.wait_for_load_state()
    page.keyboard.press("b")
    for number, key in (("5", "Tab"), ("10", "Tab"), ("20", "Tab"), ("30", "Enter")):
        page.keyboard.type(number)
        page.keyboard.press(key)
    expect(page.locator("#similar")).to_contain_text("by the box")
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()


def test_hostile_values_stay_text(node, page):
    fields = ("PatientName", "PatientID", "StudyDescription", "SeriesDescription")
    film = chest(**dict.fromkeys(fields, HOSTILE))
    node.store(film)
    page.get_by_role("searchbox").fill(HOSTILE)
    expect(page).to_have_url(re.compile("q="))
    expect(row_of(page, film).get_by_role("link")).to_have_text(HOSTILE)
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value(HOSTILE)
    row_of(page, film).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(HOSTILE)
    expect(page.locator("marquee")).to_have_count(0)


def test_pages_work_without_javascript(browser, node):
    film = chest()
    node.store(film)
    node.wait_until_assessed()
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"http://127.0.0.1:{node.http_port}/")
        page.get_by_role("searchbox").fill(film.AccessionNumber)
        page.keyboard.press("Enter")
        expect(page.locator("tbody tr")).to_have_count(1)
        row_of(page, film).click()
        page.get_by_label("Reject edema").click()
        expect(page.get_by_label("Reject edema")).to_have_attribute("aria-pressed", "true")
        page.get_by_role("button", name="Mark read").click()
        expect(page.get_by_role("link", name="Unread")).to_be_visible()
        expect(row_of(page, film)).to_have_count(0)


def test_page_says_when_the_node_hangs_wants_a_login_or_is_gone(node, page):
    """It comes last, since it ends the node."""
    banner = page.get_by_text("No contact with the node")
    expect(page.get_by_text("Connected")).to_be_visible()
    with page.expect_request("/healthz"):
        os.kill(node.process.pid, signal.SIGSTOP)
    page.clock.run_for(15_000)
    expect(banner).to_be_visible()
    os.kill(node.process.pid, signal.SIGCONT)
    expect(banner).to_be_hidden()
    run("user", "add", "ris", "--token", "--data-dir", node.data_dir).check_returncode()
    expect(page.get_by_text("You are signed out")).to_be_visible()
    node.kill()
    expect(banner).to_be_visible()
    expect(page.get_by_text("Connected")).to_be_hidden()
