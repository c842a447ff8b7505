"""What a real browser lets a page on another local port do."""

import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from playwright.sync_api import sync_playwright

from tests.needs import program
from tests.nodes import LOOPBACK, free_port
from tests.web.guarded import PASSWORD, guarded
from triage_node.settings.web import Web
from triage_node.web.server import serving_http

TRY_EVERYTHING = """async node => {
    const embed = (tag, path) => new Promise(done => {
        const element = Object.assign(document.createElement(tag), {src: node + path});
        element.onload = element.onerror = event => done(event.type);
        document.body.append(element);
    });
    const ask = (path, options) =>
        fetch(node + path, {credentials: "include", ...options}).then(() => "load", () => "error");
    await embed("iframe", "/");
    return [
        await embed("img", "/film"),
        await embed("script", "/api/me"),
        await ask("/api/me"),
        await ask("/api/me", {mode: "no-cors"}),
        await ask("/api/read", {method: "POST", mode: "no-cors"}),
        await ask("/logout", {method: "POST", mode: "no-cors"}),
    ];
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.mark.parametrize("with_login", [False, True])
def test_page_on_another_port_can_only_link_to_the_node(browser, tmp_path, with_login):
    other, settings = FastAPI(), Web(http_port=free_port())
    other_url = f"http://{LOOPBACK}:{settings.http_port}"
    with guarded(tmp_path) as site, serving_http(other, settings), browser.new_page() as page:
        html = f'<a href="{site.url}">Go</a><form method=post action="{site.url}/api/read"><button>'
        other.get("/")(lambda: HTMLResponse(html))
        if with_login:
            site.add("reader")
            page.goto(site.url)
            page.get_by_label("Name").fill("reader")
            page.get_by_label("Password").fill(PASSWORD)
            page.keyboard.press("Enter")
            page.get_by_role("heading", name="Worklist").wait_for()
            assert page.evaluate("document.cookie") == ""
            site.reached.clear()

        page.goto(other_url)
        assert page.evaluate(TRY_EVERYTHING, site.url) == ["error"] * 6
        page.click("button")
        page.get_by_text("may only link").wait_for()
        assert site.reached == []

        page.goto(other_url)
        page.click("a")
        page.get_by_role("heading", name="Worklist").wait_for()
        page.click("button")
        page.wait_for_url("**/api/read")
        assert site.reached == ["page", "read"]
