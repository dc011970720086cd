"""Backups, doctor, and what is in infra/."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from herdmark.errors import HerdmarkError
from herdmark.herd import backups
from herdmark.herd.farm import embedded_farm
from herdmark.stores.forms import embedded
from herdmark_services.common.broker import Broker
from herdmark_services.common.edge_file import Camera, EdgeFile
from office import answers_of, full_farm, key_for
from scripted import film, names_in, standing
from servers import installed
from streaming import PEN, lines

ROOT = Path(__file__).parents[1]


def promtool(*arguments):
    command = [installed("promtool"), *arguments]
    done = subprocess.run(command, cwd=ROOT / "infra", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_restored_farm_gives_the_same_answers_to_the_same_key(herdmark, home, tmp_path):
    key, new_home = key_for(farm := full_farm(home, "home")), tmp_path / "new"
    herdmark("backup", tmp_path / "backup")
    herdmark("restore", tmp_path / "backup", HERDMARK_HOME=str(new_home))
    restored = embedded_farm(new_home, "home")
    assert answers_of(restored.stores, new_home, farm, key) == answers_of(farm.stores, home, farm, key)
    assert names_in(film(restored, "later", standing("c"))) == {"P-0003"}
    assert "empty stores" in herdmark("restore", tmp_path / "backup", succeeds=False).stderr


def test_a_damaged_backup_restores_nothing_and_none_is_overwritten(farm, tmp_path):
    film(farm, "pen", standing("a"))
    backups.back_up(farm.stores, folder := tmp_path / "backup", of_platform=False)
    with pytest.raises(HerdmarkError, match="it exists"):
        backups.back_up(farm.stores, folder, of_platform=False)
    [chunk], stores = folder.glob("farms/*/chunks/*"), embedded(tmp_path / "new")
    whole = chunk.read_bytes()
    for harm, message in ((lambda: chunk.write_bytes(b"?"), "damaged"), (chunk.unlink, "should hold")):
        harm()
        with pytest.raises(HerdmarkError, match=message):
            backups.restore(folder, stores)
    chunk.write_bytes(whole)
    assert backups.restore(folder, stores) == ["home"]


def test_doctor_finds_a_farm_whose_gallery_is_damaged(herdmark, farm, home):
    film(farm, "pen", standing("a"))
    herdmark("doctor")
    next(home.glob("farms/*/chunks/*")).write_bytes(b"?")
    [fault] = (f for f in lines(herdmark("doctor", "--json", succeeds=False).stdout) if not f["ok"])
    assert (fault["check"], "backup" in fault["mend"]) == ("farm home", True)


def test_the_alerts_fire_when_they_should_and_each_has_a_test_and_a_runbook_entry():
    promtool("test", "rules", "alerts_test.yaml")
    alerts = set(re.findall(r"alert: (\w+)", (ROOT / "infra/alerts.yaml").read_text()))
    assert set(re.findall(r"alertname: (\w+)", (ROOT / "infra/alerts_test.yaml").read_text())) == alerts
    assert set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/runbook.md").read_text(), re.M)) == alerts


def test_the_dashboards_queries_parse(tmp_path):
    panels = json.loads((ROOT / "infra/dashboard.json").read_text())["panels"]
    rules = [
        {"record": f"panel{p['id']}", "expr": p["targets"][0]["expr"].replace("$farm", ".+")} for p in panels
    ]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.json")


def test_the_edge_runs_as_its_dockerfile_installs_it(tmp_path):
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.M):
        subprocess.run(["cp", "-R", ROOT / name, tmp_path], check=True)
    steps = re.search(r"^RUN (.+?[^\\])$", (ROOT / "infra/edge.Dockerfile").read_text(), re.M | re.S)[1]
    steps = steps.replace("/opt/herdmark", "./env").replace("python -m", f"{shlex.quote(sys.executable)} -m")
    subprocess.run(steps.replace("--no-cache-dir", "--no-compile"), shell=True, cwd=tmp_path, check=True)
    [packages] = (tmp_path / "env").glob("lib/*/site-packages")
    assert not {"torch", "ray", "sqlalchemy"} & {path.name for path in packages.iterdir()}
    for kept in ("weights/coat.safetensors", "training/recipes/student.toml", "stores/migrations/env.py"):
        assert (packages / "herdmark" / kept).is_file()
    assert (packages / "herdmark_services/api/console/templates/parts.html").is_file()

    PEN.record(tmp_path / "pen.mp4")
    nowhere = Broker(servers="127.0.0.1:9", user="farm.a", password="secret")
    cameras = [Camera(name="pen", source=str(tmp_path / "pen.mp4")), Camera(name="lost", source="/none.mp4")]
    (file := tmp_path / "edge.toml").write_text(EdgeFile(farm="a", kafka=nowhere, cameras=cameras).text())
    file.chmod(0o644)
    command, environment = tmp_path / "env/bin/herdmark", {"HERDMARK_HOME": str(tmp_path / "home")}
    with subprocess.Popen([command, "edge", file], env=environment, stderr=subprocess.PIPE, text=True) as box:
        checked = subprocess.run([command, "doctor", file, "--json"], env=environment, capture_output=True)
        assert any(json.loads(line)["event"] == "read" for line in box.stderr)
        box.terminate()
    faults = {finding["check"] for finding in lines(checked.stdout) if not finding["ok"]}
    assert faults == {"the file's secrecy", "the platform", "camera lost"}
