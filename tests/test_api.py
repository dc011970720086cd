import base64
import csv
import hmac
import io
import json
import re
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from sqlalchemy import select, update

from herdmark.herd import animals, roster, webhooks
from herdmark.herd.farm import embedded_farm
from herdmark.stores.tables import Alert, Animal, Camera, Delivery, Errand, now
from herdmark_services.api.console import cameras, entrance, files, herd, running
from office import NASTY, NOWHERE, client, full_farm, key_for, logged_in, serving, token_in
from photographed import write_close_ups
from scripted import stored
from servers import until

HOME = "/api/v1/farms/1"
PAGES = [
    (method, route.path)
    for part in (cameras, entrance, files, herd, running)
    for route in part.router.routes
    for method in route.methods
    if route.path != "/login"
]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """For tests that leave the first farm as it is."""
    home = tmp_path_factory.mktemp("home")
    farm, key = (farm := full_farm(home, "first")), key_for(farm, "operator")
    other = full_farm(home, "second")
    with serving(farm.stores, home) as url:
        paths = client(url).get("/openapi.json").json()["paths"]
        routes = [(method.upper(), path) for path, methods in paths.items() for method in methods]
        yield SimpleNamespace(url=url, farm=farm, key=key, other=other, routes=routes)


@pytest.fixture
def office(home):
    farm = full_farm(home, "home")
    with serving(farm.stores, home) as url:
        yield SimpleNamespace(url=url, farm=farm, api=client(url + HOME, key_for(farm)))


def filled(path, farm=1):
    return re.sub(
        r"{\w+}",
        "1",
        path.replace("{farm_id}", str(farm)).replace("{form}", "csv").replace("{sighting_id}", "3"),
    )


def test_every_route_and_page_refuses_a_request_without_a_key(world):
    for stranger in (client(world.url), client(world.url, "hm_guess")):
        assert {stranger.request(method, filled(path)).status_code for method, path in world.routes} == {401}
        assert {stranger.request(method, filled(path)).headers["location"] for method, path in PAGES} == {
            "/login"
        }


def test_every_route_and_page_answers_its_own_farm_and_gives_another_nothing(world):
    theirs = key_for(world.other, "operator")
    for routes, door in ((world.routes, client), (PAGES, logged_in)):
        own, other = door(world.url, world.key), door(world.url, theirs)
        form = {"token": token_in(other.get("/farms/2"))} if door is logged_in else None
        for method, path in (route for route in routes if "{farm_id}" in route[1]):
            if method == "GET":
                assert (answer := own.get(filled(path))).status_code == 200, (path, answer.text)
                assert NASTY[0] not in answer.text or "html" not in answer.headers["content-type"], path
            assert other.request(method, filled(path), data=form).status_code == 404, path
            if re.search(r"{(?!farm_id|form)", path):  # Its own farm, and the other's row.
                given = {"name": "x", "sightings": [1]}
                body = {"data": form | given} if form else {"json": given}
                assert other.request(method, filled(path, 2), **body).status_code == 404, path
    other = client(world.url, theirs)
    assert [farm["name"] for farm in other.get("/api/v1/farms").json()["items"]] == ["second"]
    for path, body in (("confirmations", {"name": "x"}), ("denials", {"animal_id": 4})):
        assert other.post(f"/api/v1/farms/2/{path}", json=body | {"sightings": [1]}).status_code == 404
    assert other.get("/api/v1/farms/2/sightings?animal_id=1").status_code == 404


def test_a_viewer_changes_nothing_and_a_manager_no_model(world):
    viewer, manager = (client(world.url, key_for(world.farm, role)) for role in ("viewer", "manager"))
    for method, path in world.routes:
        if method != "GET" and not path.endswith(("/matches", "/verifications")):
            assert viewer.request(method, filled(path)).status_code == 403, path
        if method != "GET" and re.search("/model|/galleries", path):
            assert manager.request(method, filled(path)).status_code == 403, path
    assert viewer.get(f"{HOME}/exports/archive").status_code == 403
    assert manager.post(f"{HOME}/keys", json={"name": "me", "role": "operator"}).status_code == 403
    assert manager.delete(f"{HOME}/keys/1").status_code == 403


def test_forms_need_their_own_pages_token(world):
    browser, another = (logged_in(world.url, world.key) for _ in range(2))
    own, foreign = (token_in(each.get("/farms/1")) for each in (browser, another))
    for path in [filled(path) for method, path in PAGES if method == "POST"] + ["/login"]:
        assert (
            browser.post(path).status_code == browser.post(path, data={"token": foreign}).status_code == 403
        )
        assert (
            browser.post(path, data={"token": own}, headers={"Sec-Fetch-Site": "cross-site"}).status_code
            == 403
        )
    assert browser.post(f"{HOME}/animals/1/leave").status_code == 401
    cookies = dict(browser.cookies)
    browser.post("/logout", data={"token": own})
    browser.cookies.update(cookies)
    assert browser.get("/farms/1").status_code == 303


def test_schemathesis_finds_no_server_error(office):
    headers = {"Authorization": f"Bearer {key_for(office.farm, 'operator')}"}
    schema = schemathesis.openapi.from_dict(client(office.url).get("/openapi.json").json())

    def answers(case):
        real = {part.name: 1 for part in case.operation.path_parameters if part.name != "form"}
        case.path_parameters = (case.path_parameters or {}) | real
        answer = case.call(office.url, headers=headers)
        assert answer.status_code < 500, answer.text

    for operation in (result.ok() for result in schema.get_all_operations()):
        cases = st.one_of(*map(operation.as_strategy, schemathesis.GenerationMode))
        settings(max_examples=8, suppress_health_check=list(HealthCheck))(given(cases)(answers))()


def test_a_key_is_stored_hashed_audited_and_revocable(office, home):
    made = office.api.post("/keys", json={"name": "vet", "role": "manager"}).json()
    vet, browser = client(office.url + HOME, made["secret"]), logged_in(office.url, made["secret"])
    assert vet.patch("/animals/1", json={"pen": "3"}).json()["pen"] == "3"
    assert office.api.get("/audit").json()["items"][0]["who"] == f"vet (key {made['id']})"
    assert not any(made["secret"].encode() in path.read_bytes() for path in home.glob("herdmark.db*"))
    office.api.delete(f"/keys/{made['id']}")
    assert (vet.get("/animals").status_code, browser.get("/farms/1").status_code) == (401, 303)


def test_limits_of_rate_and_size(farm, home):
    with serving(farm.stores, home, api_requests_a_minute=4, video_upload_mb=1) as url:
        api, large = client(url + HOME, key_for(farm)), b"0" * 1_100_000
        assert api.post("/videos", files={"file": ("a.mp4", large)}).status_code == 413
        assert api.post("/animals", content=iter([large])).status_code == 413
        assert (
            api.post("/videos", files={"file": ("../a.mp4", b"0")})
            .json()["detail"]
            .startswith("a.mp4: not a video")
        )
        assert [api.get("/animals").status_code for _ in range(2)] == [200, 429]
        assert client(url + HOME, key_for(farm)).get("/animals").status_code == 200


def test_pages_of_a_list_hold_each_item_once(world):
    api, seen, cursor = client(world.url + HOME, world.key), [], {}
    while cursor.get("after", 0) is not None:
        page = api.get("/sightings", params=cursor | {"limit": 2}).json()
        seen, cursor = seen + [item["id"] for item in page["items"]], {"after": page["next"]}
    assert seen == [5, 4, 3, 2, 1]


def test_photographs_enrol_match_and_verify(office, tmp_path):
    def sent(route, seeds, **form):
        paths = write_close_ups(tmp_path / route, "muzzle", "a", seeds).glob("a/*")
        files = [("files", (path.name, path.read_bytes())) for path in paths]
        return office.api.post(f"/{route}", data=form | {"modality": "muzzle"}, files=files).json()

    assert sent("enrolments", range(3), animal="1042")["added"] == 3
    assert [(match["animal"], "/" in match["file"]) for match in sent("matches", [9])] == [("1042", False)]
    assert sent("verifications", [9], animal="1042")[0]["verdict"] == "yes"
    with office.farm.writing() as books:
        roster.set_away(books, books.own(Animal, animals.called(books, "1042").animal_id), True)
    assert "she is away" in str(sent("verifications", [9], animal="1042"))


def test_an_upload_whose_job_ended_unwatched_is_deleted_within_the_hour(office):
    with office.farm.writing() as books:
        for state in ("done", "running"):
            details = {"upload": office.farm.objects.put(f"upload-{state}", b"film")}
            books.add(Errand(farm_id=books.farm.id, kind="video", title="", details=details, state=state))
        books.row.reviewed_at = None
    until(lambda: not list(office.farm.objects.of_kind("upload-done")))
    assert list(office.farm.objects.of_kind("upload-running"))


def test_a_recording_that_was_sent_late_is_not_the_farms_lag_for_ever(office):
    with office.farm.writing() as books:
        for name, filmed_s, lag_s in (("recording", 90_000, 80_000), ("live", 3, 2)):
            last_frame = now() - timedelta(seconds=filmed_s)
            books.add(Camera(farm_id=books.farm.id, name=name, last_frame=last_frame, lag_s=lag_s))
    assert office.api.get(office.url + HOME).json()["lag_s"] == 2


def test_exports_keep_text_as_text_and_the_archive_opens_as_a_farm(office, tmp_path):
    office.api.patch("/animals/2", json={"eid": "982000123456789", "pen": "a;@b"})
    rows = list(csv.DictReader(io.StringIO(office.api.get("/exports/csv").content.decode("utf-8-sig"))))
    assert {(r["eid"], r["pen"]) for r in rows if r["animal"] == "'=1+1"} == {("982 000123456789", "a;'@b")}
    table = parquet.read_table(io.BytesIO(office.api.get("/exports/parquet").content)).to_pylist()
    assert sum(row["standing_min"] for row in table if row["animal"] == "=1+1") == pytest.approx(0.2)
    hers = office.api.get("/exports/icar").json()["member"][1]
    assert hers["animal"] == {"id": "982000123456789", "scheme": "std.iso.11785"}
    assert {(s["isIncomplete"], s["startDateTime"][-1], s["unit"]) for s in hers["statistics"]} == {
        (True, "Z", "MIN")
    }

    ZipFile(io.BytesIO(office.api.get("/exports/archive").content)).extractall(tmp_path / "copy")
    assert b"whsec_" not in (tmp_path / "copy/herdmark.db").read_bytes()
    assert stored(embedded_farm(tmp_path / "copy", "home")) == stored(office.farm)


def test_webhooks_are_signed_tried_again_and_only_for_allowed_addresses(home):
    taken, farm = [], full_farm(home, "home")

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            taken.append((self.headers, self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(204 if len(taken) > 1 else 307)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        Thread(target=server.serve_forever).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        with farm.writing() as books:
            for url in (NOWHERE, f"{origin}@127.0.0.1:9", origin.replace("http", "ftp"), "nonsense"):
                with pytest.raises(webhooks.HerdmarkError, match="not allowed"):
                    webhooks.add(books, url, [origin])
            secret = webhooks.add(books, f"{origin}/alerts", [origin]).secret
            webhooks.announce(books, books.session.scalar(select(Alert)), "7")
        for is_due, posts in ((True, 1), (False, 1), (True, 2), (True, 2)):
            with farm.writing() as books:
                books.session.execute(update(Delivery).where(is_due).values(due_at=now()))
            webhooks.deliver(farm, [origin])
            assert len(taken) == posts
        server.shutdown()
    (first, _), (headers, body) = taken
    signed = f"{first['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    expected = base64.b64encode(hmac.digest(base64.b64decode(secret[6:]), signed, "sha256")).decode()
    assert (headers["webhook-signature"], json.loads(body)["animal"]) == (f"v1,{expected}", "7")
    with farm.reading() as books:
        assert "not allowed" in webhooks.webhooks(books)[0].trouble
