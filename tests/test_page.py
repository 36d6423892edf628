"""The page and the report, in a real browser, against a server on loopback."""

import http.client
import os
import shutil
import subprocess
import sys
import zipfile
from urllib.parse import urlsplit

import numpy as np
import pytest
from helpers import psnr, shrink
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import lineament

HOSTILE = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


def serve(scratch, *options):
    command = [sys.executable, "-m", "lineament", "serve", "--port", "0", *options]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": str(scratch)}
    )
    with process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture(scope="module")
def url(restorer, scratch):
    yield from serve(scratch, "--upload-limit", "3")


@pytest.fixture
def locked_url(scratch):
    yield from serve(scratch, "--password", "sésame")


@pytest.fixture(scope="module")
def browser(unavailable):
    path = os.environ.get("LINEAMENT_TEST_BROWSER") or shutil.which("chromium")
    if not path:
        unavailable("needs Chromium on PATH, or named by LINEAMENT_TEST_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens an address in a browser of its own; a script error or outside request fails."""
    contexts, faults = [], []

    def visit(address):
        contexts.append(browser.new_context())
        page, home = contexts[-1].new_page(), urlsplit(address).netloc
        page.on("request", lambda r: urlsplit(r.url).netloc in (home, "") or faults.append(r.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.goto(address)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def photo(face, tmp_path):
    shrink(face, 48).save(tmp_path / f"{HOSTILE}.png")
    return tmp_path / f"{HOSTILE}.png"


def restore(page, pictures, camera=()):
    page.set_input_files("#restore [name=pictures]", pictures)
    page.set_input_files("#restore [name=camera]", camera)
    page.click("#restore form .primary")


def download(page, link="#save-face"):
    with page.expect_download() as started:
        page.click(link)
    return started.value.path()


def request(url, path="/", method="GET", body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)
    connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
    status = connection.getresponse().status
    connection.close()
    return status


def test_photo_goes_from_upload_to_download_after_a_damaged_one(
    visit, url, photo, restorer, scratch
):
    page, status = visit(url), "#restore .status"
    restore(page, {"name": "cut.png", "mimeType": "image/png", "buffer": photo.read_bytes()[:200]})
    expect(page.locator(f"{status} .error")).to_contain_text(
        "cut.png: damaged or unreadable (image file is truncated"
    )
    restore(page, photo)
    expect(page.locator(status)).to_have_text(f"{HOSTILE}: 1 face")
    saved = Image.open(download(page))
    assert (saved.size, saved.info["lineament:level"]) == ((1024, 1024), "synthesised")
    assert psnr(saved, restorer.restore(photo).faces[0].array) > 45
    assert len(zipfile.ZipFile(download(page, "#save-all")).namelist()) == 4
    assert not list(scratch.glob("lineament-*"))


def test_detail_slider_needs_no_server_and_downloads_what_it_shows(visit, url, photo, plain):
    page, asked = visit(url), []
    restore(page, photo)
    expect(page.locator("#viewer")).to_be_visible()
    page.wait_for_load_state("networkidle")
    page.on("request", lambda request: asked.append(request.url))
    page.fill("#detail", "1")
    expect(page.locator("[data-stage=synthesised]")).to_have_css("opacity", "0")
    assert not [address for address in asked if "start" in address]
    saved = Image.open(download(page))
    assert saved.info["lineament:level"] == "inferred"
    assert psnr(saved, plain.restore(photo).faces[0].array) > 45
    page.check("#glow")
    expect(page.locator("#map")).to_have_js_property("naturalWidth", 1024)


def test_lensless_example(visit, url):
    page = visit(url)
    page.get_by_role("button", name="a lensless capture", exact=True).click()
    expect(page.locator("#restore .status")).to_have_text("capture: 1 face")
    assert Image.open(download(page)).size == (1024, 1024)


def test_camera_file_reaches_only_the_files_that_came_with_it(visit, url, face, tmp_path):
    np.save(tmp_path / "psf.npy", lineament.random_mask(96)[0])
    (tmp_path / "c.toml").write_text(
        f"version=1\nboundary='circular'\npsf.file='{tmp_path}/psf.npy'"
    )
    np.save(
        tmp_path / "x.npy", lineament.simulate(face, lineament.load_camera(tmp_path / "c.toml"))
    )
    page = visit(url)
    restore(page, tmp_path / "x.npy", tmp_path / "c.toml")
    expect(page.locator("#restore .error")).to_contain_text("psf: psf.npy: No such file")
    restore(page, tmp_path / "x.npy", [tmp_path / "c.toml", tmp_path / "psf.npy"])
    expect(page.locator("#restore .status")).to_have_text("x: 1 face")


def test_a_face_can_be_marked(visit, url, photo):
    page = visit(url)
    restore(page, photo)
    page.click("#mark")
    page.locator("#scene").scroll_into_view_if_needed()
    box = page.locator("#scene").bounding_box()
    page.mouse.move(box["x"] + 0.2 * box["width"], box["y"] + 0.2 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 0.9 * box["height"])
    page.mouse.up()
    expect(page.locator("#faces button")).to_have_count(2)


@pytest.mark.parametrize(("kind", "panels"), [("distant", 6), ("lensless", 7)])
def test_simulation_shows_every_method(visit, url, kind, panels):
    page = visit(url)
    page.get_by_role("tab", name="Simulate a camera").click()
    page.select_option("[name=kind]", kind)
    page.get_by_role("button", name="an example").click()
    expect(page.locator("#panels figure")).to_have_count(panels)
    expect(page.locator("#panels figure").nth(-2)).to_contain_text("dB")


def test_two_browsers_get_only_their_own_results(visit, url, photo):
    first, second = visit(url), visit(url)
    restore(first, photo)
    second.get_by_role("button", name="a distant photo").click()
    expect(first.locator("#restore .status")).to_contain_text(f"{HOSTILE}: 1 face")
    expect(second.locator("#restore .status")).to_contain_text("distant: 1 face")
    address = url + first.get_attribute("#save-face", "href")
    assert (first.request.get(address).status, second.request.get(address).status) == (200, 404)


def test_other_sites_large_uploads_and_other_files_are_refused(url):
    assert request(url) == 200
    assert request(url, Host="rebound.example") == 403
    assert request(url, "/start/restore", "POST", Origin="https://other.example") == 403
    assert request(url, "/examples/psf.npy", Sec_Fetch_Site="cross-site") == 403
    assert request(url, "/start/restore", "POST", Content_Length="3000001") == 413
    for path in ("/examples/../server.py", "/examples/%2e%2e%2fserver.py", "/static/index.html"):
        assert request(url, path) == 404


def test_another_address_needs_a_password_and_a_password_is_asked(cli, locked_url, monkeypatch):
    monkeypatch.delenv("LINEAMENT_PASSWORD", raising=False)
    status, _, (error,) = cli("serve", "--host", "0.0.0.0")
    assert (status, "password" in error) == (2, True)
    answers = [
        request(locked_url, Authorization=f"Basic {given}")
        for given in ("", "é", "OnNlc2FtZQ==", "OnPDqXNhbWU=")
    ]
    assert answers == [401, 401, 401, 200]


def test_report_shows_stages_and_failures_offline(visit, cli, restorer, photo, tmp_path):
    (tmp_path / "<b>bad.png").touch()
    (tmp_path / "report.html").write_text("mine")
    for _ in range(2):
        assert cli("restore", tmp_path, "-o", tmp_path)[1][-1].startswith("1 done, 1 failed")
    assert (tmp_path / "report.html").read_text() == "mine"
    page = visit((tmp_path / "report-2.html").as_uri())
    expect(page.locator("li")).to_contain_text("<b>bad.png: empty")
    expect(page.locator("section h2")).to_have_text(f"{HOSTILE}.png: 1 face")
    expect(page.locator("img").nth(1)).to_have_js_property("naturalWidth", 480)
    page.get_by_role("link", name="Face 1").click()
    expect(page.locator("img")).to_have_js_property("naturalWidth", 1024)


@pytest.mark.parametrize(("study", "plots"), [("distance", 2), ("masks", 1)])
def test_studies_give_a_table_and_plots(visit, cli, restorer, shared, face, tmp_path, study, plots):
    face.save(tmp_path / "f.png")
    judge = shared / "models/arcface-ms1m.onnx"
    assert (
        cli(
            "evaluate", tmp_path / "f.png", "--study", study, "--recogniser", judge, "-o", tmp_path
        )[0]
        == 0
    )
    page = visit((tmp_path / "report.html").as_uri())
    expect(page.locator("table")).to_have_count(3)
    assert page.evaluate("[...document.images].filter(i => i.naturalWidth > 600).length") >= plots
