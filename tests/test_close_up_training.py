"""Training face and muzzle models, by command and each month."""

from datetime import timedelta

from herdmark.herd import galleries, turns
from herdmark.training import promotion, run
from herdmark.training.closeups.monthly import MonthlyCloseUps
from herdmark.training.recipe import read_recipe
from photographed import enrolled, given_a_poor_close_up_model, matched, write_close_ups

RULES = turns.Rules(1, timedelta(), min_close_ups=40)


def test_the_monthly_job_meta_trains_on_confirmed_faces_gates_and_publishes(farm, tmp_path):
    recipe = read_recipe("face-ccomaml").tried({"network": "compact", "steps": 2, "learning_rate": 1e-5})

    def job():
        monthly = MonthlyCloseUps(
            modality="face", recipe=recipe, rules=RULES, trainer=lambda *run_of: run.train(*run_of, print)
        )
        return [(turn.state, turn.note) for turn in monthly.run([farm]).values()]

    given_a_poor_close_up_model(farm, "face")
    enrolled(farm, "face", write_close_ups(tmp_path / "few", "face", "abc", range(5)))
    assert job() == []
    enrolled(farm, "face", write_close_ups(tmp_path / "more", "face", "defghijklmno", range(5)))
    with farm.reading() as books:
        assert turns.is_due(books, RULES)
        poor = books.model_for("face")
    [(state, note)] = job()
    assert (state, job()) == ("promoted", []), note
    with farm.reading() as books:
        assert not turns.is_due(books, RULES)
        assert farm.manifest("face", farm.shelves["face"].current().manifest).model != poor
    promotion.roll_back(farm, "face")
    with farm.reading() as books:
        assert (books.model_for("face"), len(galleries.live(books, "face").herd)) == (poor, 15)


def test_ccomamls_weights_serve_as_any_others(farm, tmp_path):
    cows = write_close_ups(tmp_path / "cows", "face", "abc", range(3))
    enrolled(farm, "face", cows)
    job = run.Job.prepared(farm, read_recipe("face-ccomaml", {"steps": "2"}), cows)
    key = farm.objects.put("models", run.train(farm, job, print))
    with farm.reading() as books:
        live = books.model_for("face")
    promotion.promote(farm, "face", key, live)
    enrolled(farm, "face", new := write_close_ups(tmp_path / "new", "face", "d", [0]))
    matches = matched(farm, "face", [new / "d/0.png", cows / "b/1.png"])
    assert [match.candidates[0].animal for match in matches] == ["d", "b"]
    with farm.reading() as books:
        assert galleries.live(books, "face").embeddings(...).shape == (10, 65)
