"""`herdmark adapt`, the gate with no labels, what counts as confirmed, and the way back."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from PIL import Image

from adapting import SETTINGS, TINY, given_a_poor_model, glimpses, plant, poor_weights
from herdmark.errors import HerdmarkError
from herdmark.herd import animals, cameras, confirmed, galleries, log, registry, streams
from herdmark.herd.farm import embedded_farm
from herdmark.pipeline import corrections, unlearning
from herdmark.pipeline.drift import drifts
from herdmark.stores.tables import Track, now
from herdmark.training import run
from herdmark.training.adaptation.inputs import Folder
from herdmark.training.adaptation.joint import Joint
from herdmark.training.coats import farm_glimpses
from herdmark.training.coats.course import CoatCourse
from herdmark.training.course import untracked
from herdmark.weights import default_weights
from labelled import write_herd
from scripted import Seen, coat, film, herd, standing, turning
from streaming import lines

QUICK = [word for name, value in SETTINGS.items() for word in ("--set", f"{name}={value}")]


def write_crops(folder, some, header="file,track,frame", separator=","):
    folder.mkdir()
    rows = [header]
    for number, seen in enumerate(some):
        Image.fromarray(seen.cutout.picture).save(folder / f"{number}.png")
        rows.append(separator.join((f"{number}.png", f"t{seen.track}", f"{seen.track // 4}/{number % 2}")))
    (folder / "index.csv").write_text("\n".join(rows))
    return folder


def judged(farm, weights):
    with farm.writing() as books:
        model = registry.begin(books, str(hash(weights)), TINY.model_dump(), "", set())
        model.weights, model.curve = farm.objects.put("models", weights), {"loss": [1]}
    return run.judge(farm, CoatCourse(TINY), model.number, [], [])


def test_folders_are_adapted_to_gated_and_joined_later(herdmark, home, tmp_path):
    farm = given_a_poor_model(embedded_farm(home, "filmed"))
    arguments = ["--source", write_herd(tmp_path / "known", "abcdef", 3), *QUICK, "--json"]
    filmed, loose = (
        write_crops(tmp_path / "filmed", glimpses()),
        write_herd(tmp_path / "loose", "ab", 8, seed=1),
    )
    targets = ["--target", f"filmed={filmed}", "--target", f"loose={loose}", "--herd-size", "loose=2"]
    first, second = lines(herdmark("adapt", *arguments, *targets, "--out", tmp_path / "out").stdout)
    assert (first["live"], "held out" in first["gate"]) == (True, True)
    assert (second["live"], second["gate"]) == (False, "there is too little to measure it on")
    assert len(list((tmp_path / "out").glob("*/report.html"))) == 2
    assert not any(key.startswith("snapshots") for key in farm.objects)

    given_a_poor_model(embedded_farm(home, "late"))
    joining = [
        "--target",
        f"late={loose}",
        "--check",
        f"late={write_herd(tmp_path / 'check', 'abcd', 5, seed=2)}",
    ]
    done = herdmark(
        "adapt", *arguments, *joining, "--join", tmp_path / "out/model.safetensors", "--out", tmp_path
    )
    assert lines(done.stdout)[0]["live"]
    before, after = (
        Joint.read(folder / "model.safetensors", TINY) for folder in (tmp_path / "out", tmp_path)
    )
    assert (after.weights, len(after.norms)) == (before.weights, 3)
    (tmp_path / "theirs").write_bytes(replace(before, contributors=frozenset([farm.prefix])).pack())
    done = herdmark("adapt", *arguments, *joining, "--join", tmp_path / "theirs", succeeds=False)
    assert "a farm that does not share them" in done.stderr


def test_bad_targets_get_one_message(herdmark, farm, home, tmp_path):
    embedded_farm(home, "other")
    for arguments, message in [
        (["--target", "home"], "write the farm's name, then ="),
        (["--farm", "home", "--herd-size", "hmoe=30"], "hmoe is not among the targets"),
        (["--farm", "home", "--herd-size", "home=many"], "'many' is not a whole number"),
        (["--farm", "home", "--farm", "other"], "home: it has not agreed to share"),
    ]:
        [line] = herdmark("adapt", *arguments, succeeds=False).stderr.splitlines()
        assert message in line
    (write_herd(tmp_path / "broken", "ab", 9) / "b/1.png").write_bytes(b"\x89PNG")
    for read, path, message in [
        (Folder.of_target, write_herd(tmp_path / "few", "a", 3), "few: adapting needs 16 pictures"),
        (Folder.of_source, tmp_path / "few", "few: a source needs 5 animals"),
        (Folder.of_target, tmp_path / "broken", "1.png: not a JPEG"),
        (Folder.of_target, tmp_path / "nowhere", "nowhere: no such"),
        (lambda path, recipe, _: Joint.read(path, recipe), tmp_path / "few/a/0.png", "0.png: not a model"),
    ]:
        with pytest.raises(HerdmarkError, match=message):
            read(path, TINY, untracked)


def test_an_index_of_tracks_is_read_as_a_spreadsheet_saves_it(tmp_path):
    clean = write_crops(tmp_path / "clean", glimpses()[:48])
    saved = write_crops(tmp_path / "saved", glimpses()[:48], "\ufeffOur crops;;\n\nFile;TRACK; Frame", ";")
    first, second = (
        [
            (each.path.name, each.track, each.others)
            for each in Folder.of_target(folder, TINY, untracked).training
        ]
        for folder in (clean, saved)
    )
    assert first == second
    assert first[2] == ("2.png", 1, {0, 2, 3})


def test_with_no_labels_the_gate_refuses_a_harmed_model_and_passes_a_sound_one(farm):
    plant(farm, glimpses()[:24])
    assert str(judged(farm, poor_weights(0.5))) == "there is too little to measure it on"
    plant(farm, glimpses(seed=1))
    verdict = judged(farm, poor_weights())
    assert (verdict.passed, [check.evidence for check in verdict.checks]) == (
        False,
        ["the farm's newest tracks"],
    )
    assert judged(given_a_poor_model(farm), default_weights("coat")).passed


def test_only_what_a_person_has_confirmed_is_a_label(farm):
    film(farm, "first", standing("a", "b"))
    with farm.writing() as books:
        assert confirmed.references(books) == {}
        animals.rename(books, label := animals.called(books, "P-0001"), "1042")
        had = [row.id for row in galleries.active_references(books, label.animal_id)]
    film(farm, "second", [[Seen(look)] for look in turning("a", "her other side")])
    with farm.writing() as books:
        assert len(galleries.active_references(books, label.animal_id)) > len(had)
        assert {a: [r.id for r in rows] for a, rows in confirmed.references(books).items()} == {
            label.animal_id: had
        }
        corrections.undo(books, log.changes(books)[-1].id)
        assert confirmed.references(books) == {}


def test_a_snapshot_has_peoples_corrections_and_nothing_of_the_gates(farm):
    tracks = plant(farm, glimpses())
    with farm.writing() as books:
        founding = log.begin(books, "found", "machine")
        first, second = (animals.arrive(books, founding) for _ in range(2))
        for label, track in ((first, tracks[0]), (second, tracks[9])):
            log.assign(books, founding, row := books.session.get(Track, track), label.animal_id)
            row.teaches = True
        animals.merge(books, second, first, "person")
        log.revert(books, log.changes(books)[-1].id)
        trained, held = farm_glimpses.for_adaptation(books, 1000), farm_glimpses.newest_tracks(books)
        few = [each.track for each in farm_glimpses.for_adaptation(books, 24)]
    assert (len(few), min(few), max(few) > tracks[20]) == (24, tracks[0], True)
    assert {each.track for each in trained} | {each.track for each in held} == set(tracks)
    assert max(each.track for each in trained) < min(each.track for each in held)
    assert {each.animal for each in trained} == {""}
    assert next(each.others for each in trained if each.track == tracks[9]) == {
        tracks[n] for n in (0, 8, 10, 11)
    }


def test_what_a_model_taught_is_withdrawn_but_no_animal_or_correction_is_lost(farm):
    film(farm, "before", standing("left"))
    film(farm, "before too", standing("right"))
    with farm.writing() as books:
        had = {(row.id, row.animal_id) for row in galleries.active_references(books)}
        old, since = books.model, now()
        books.row.models = farm.models | {"coat": (new := farm.objects.put("models", poor_weights()))}
    film(farm, "a false merge", [[Seen(look)] for look in turning("left", "right")])
    film(farm, "arrivals", standing("newcomer", "double", "numbered"))
    assert herd(farm) == ["P-0001", "P-0003", "P-0004", "P-0005"]

    with farm.writing() as books:
        animals.rename(books, animals.called(books, "P-0005"), "1042")
        double, rows = animals.called(books, "P-0004").animal_id, galleries.active_references(books)
        seen = zip(rows, galleries.embeddings_of(books, rows, "coat"), strict=True)
        # To the model before, the double is plainly one whom the farm knows.
        embeddings = {
            r.cutout: coat("left") if r.animal_id == double else np.tile(e, (2, 1)) for r, e in seen
        }
        books.row.models = farm.models | {"coat": old}
        unlearning.unlearn(books, "coat", new, since, embeddings)
        earlier = {animal for _, animal in had}
        assert {
            (r.id, r.animal_id) for r in galleries.active_references(books) if r.animal_id in earlier
        } == had
        assert animals.may_be_one(books, *(animals.called(books, name) for name in ("P-0001", "P-0002")))
    after = film(farm, "after", standing("left", "right", "newcomer", "numbered", "double", frames=4))
    assert [sighting.animal for sighting in after[:5]] == ["P-0001", "P-0002", "P-0003", "1042", None]


def test_a_rising_unknown_rate_on_a_camera_is_its_drift(farm):
    today = datetime(2026, 3, 20, tzinfo=UTC)
    with farm.writing() as books:
        animal = animals.arrive(books, log.begin(books, "found", "machine")).animal_id
        for camera, unknown_today, tracks in (("steady", 2, 20), ("slipping", 12, 20), ("new", 5, 5)):
            stream = streams.open_stream(books, camera, camera, "", camera, False, None)
            cameras.note_frame(cameras.camera_named(books, camera), today)
            for number in range(2 * tracks):
                days, unknown = (5, 2) if number < tracks else (0.5, unknown_today)
                track = Track(
                    farm_id=books.farm.id,
                    stream_id=stream.id,
                    number=number,
                    model="",
                    state={},
                    portrait=b"",
                    portrait_quality=0,
                )
                track.clear_frames, track.last_seen = 10, (today - timedelta(days)).timestamp()
                track.animal_id = None if number % tracks < unknown else animal
                books.add(track)
        assert {camera: drift.rise for camera, drift in drifts(books).items()} == {
            "steady": 0,
            "slipping": 0.5,
        }
        assert drifts(books, today) == {}  # A model that went live today is not to blame.
