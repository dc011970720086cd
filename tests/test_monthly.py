"""The job that runs with nobody watching."""

from datetime import timedelta

import pytest
from sqlalchemy import select

from adapting import CROPS, TINY, given_a_poor_model, glimpses, plant, poor_weights
from herdmark.errors import HerdmarkError
from herdmark.herd import adaptations, galleries, registry, turns
from herdmark.herd.farm import embedded_farm
from herdmark.stores.forms import embedded
from herdmark.stores.tables import Crop
from herdmark.training import promotion, taking_turns
from herdmark.training import run as training
from herdmark.training.adaptation import run
from herdmark.training.adaptation.monthly import Monthly
from herdmark.training.coats.course import CoatCourse
from herdmark_services.common import farms
from herdmark_services.common.settings import load_settings
from streaming import lines

RULES = turns.Rules(CROPS, timedelta(hours=24))
AT_ONCE = turns.Rules(CROPS, timedelta())


class KilledError(BaseException):
    pass


@pytest.fixture
def filmed(home):
    def filmed(name, shares=False, crops=CROPS, style="overhead"):
        farm = given_a_poor_model(embedded_farm(home, name))
        plant(farm, glimpses(style)[:crops])
        share(farm, shares)
        return farm

    return filmed


@pytest.fixture
def job(home):
    def job(rules=RULES, recipe=TINY, report=lambda *_: None):
        """Each farm's state, and the farms in each run that was trained."""
        runs = []

        def trainer(stores, plan):
            runs.append(plan)
            run.train(stores, plan, report)

        done = Monthly(embedded(home), recipe, rules, trainer).run()
        names = {farm.prefix: farm.name for farm in done}
        trained = ["".join(sorted(map(names.get, plan.snapshots))) for plan in runs]
        return {farm.name: turn.state for farm, turn in done.items()}, trained

    return job


def share(farm, shares):
    with farm.writing() as books:
        books.row.shares = shares


def live(farm):
    with farm.reading() as books:
        return next((model for model in registry.models(books) if model.weights == books.model), None)


def is_due(farm, rules=RULES):
    with farm.reading() as books:
        return turns.is_due(books, rules)


def test_each_farm_has_its_turn_once_and_one_farms_bad_data_fails_it_alone(filmed, job, herdmark, tmp_path):
    bad, good, new = filmed("b"), filmed("<i>"), filmed("n", crops=20)
    with bad.writing() as books:
        books.session.scalar(select(Crop).filter_by(farm_id=bad.id)).cutout = bad.objects.put("crops", b"no")
    assert list(map(is_due, (bad, good, new))) == [True, True, False]
    states = {"b": "failed", "<i>": "promoted", "n": "skipped"}
    assert job() == (states, ["<i>"])
    assert list(map(is_due, (bad, good, new))) == [False, False, False]
    assert job() == (states, [])
    with good.reading() as books:
        assert (galleries.current(books).number, len(turns.turns(books))) == (1, 1)
    assert (live(good).contributors, live(bad), live(new)) == ([], None, None)
    assert not [key for key in good.objects if key.startswith(("snapshots", "checkpoints"))]

    done = herdmark("jobs", "monthly", "--json", succeeds=False, HERDMARK_MONTHLY_MIN_CROPS=str(CROPS))
    assert {row["farm"]: row["state"] for row in lines(done.stdout)} == states
    assert "failed for b;" in done.stderr
    herdmark("jobs", "report", "--farm", "<i>", "--out", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert ("Promoted" in page, "newest tracks" in page, "<i>" in page) == (True, True, False)


def test_next_month_needs_new_crops_and_starts_from_the_farms_own_model(filmed, job, monkeypatch):
    farm = filmed("a")
    job()
    first = live(farm).weights
    monkeypatch.setattr(turns, "this_month", lambda: "2999-01")
    assert job() == ({"a": "skipped"}, [])
    plant(farm, glimpses(seed=1))
    assert run.own_start(farm, TINY).weights == farm.objects.get(first)
    assert job()[1] == ["a"]


def test_one_runs_at_a_time_and_a_killed_one_carries_on(filmed, job, home):
    farm, recipe, steps = filmed("a"), TINY.tried({"steps": 4, "checkpoint_s": 0}), []

    def killing(stage, _, done, __):
        with pytest.raises(HerdmarkError, match="being adapted already"):
            job()
        if (stage, done) == ("Adapting", 3):
            raise KilledError

    with pytest.raises(KilledError):
        job(recipe=recipe, report=killing)
    plant(farm, glimpses(seed=1)[:16])  # Its cameras have gone on meanwhile.
    assert is_due(farm)
    job(recipe=recipe, report=lambda stage, _, done, __: steps.append((stage, done)))
    assert steps == [("Adapting", 3), ("Adapting", 4)]
    with farm.reading() as books:
        assert [turn.state in turns.JUDGED for turn in turns.turns(books)] == [True]


def test_a_shared_model_is_of_those_who_agreed_reaches_a_few_first_and_forgets_one_who_leaves(
    filmed, job, home, monkeypatch
):
    a, b, c = (filmed(name, shares=True) for name in "abc")
    private = filmed("p")
    assert job() == ({"a": "promoted", "b": "promoted", "c": "waiting", "p": "promoted"}, ["abc", "p"])
    assert (is_due(c), is_due(c, AT_ONCE)) == (False, True)
    assert job(AT_ONCE)[0]["c"] == "promoted"
    assert (set(live(a).contributors), live(private).contributors) == ({b.prefix, c.prefix}, [])

    monkeypatch.setattr(turns, "BORROWING_CROPS", 64)
    before, late = [live(farm).weights for farm in (a, b, c)], filmed("l", shares=True, crops=80)
    states, trained = job(AT_ONCE)
    assert (states["l"], trained, len(live(late).contributors)) == ("promoted", [], 3)
    plant(late, glimpses(seed=1))
    assert job(AT_ONCE)[1] == ["l"]
    assert [live(farm).weights for farm in (a, b, c)] == before

    with a.stores.reading() as session:
        old = adaptations.newest_shared(session).weights
    farms.remove(load_settings(), *farms.locate(load_settings(), "c"))
    share(b, False)
    assert is_due(a)
    assert sorted(job(AT_ONCE)[1]) == ["al", "b"]
    assert (live(a).contributors, live(b).contributors) == ([late.prefix], [])
    assert before[0] not in set(a.objects)
    assert old not in set(a.stores.objects(adaptations.SHARED))
    with pytest.raises(HerdmarkError, match="stopped sharing"):
        training.judge(a, CoatCourse(TINY), 1, [], [])
    promotion.roll_back(a, "coat")
    assert (a.weights("coat"), is_due(a)) == (poor_weights(), False)


def test_a_shared_model_that_a_first_farm_rolls_back_goes_no_further(filmed, job):
    a, _, c = (filmed(name, shares=True) for name in "abc")
    job()
    promotion.roll_back(a, "coat")
    assert (job(AT_ONCE), live(c)) == (({"a": "promoted", "b": "promoted", "c": "held"}, []), None)
    with a.stores.reading() as session:
        assert adaptations.newest_shared(session) is None


def test_a_farm_that_kills_the_job_every_time_is_given_up_and_a_shared_run_is_tried_again(
    filmed, home, monkeypatch
):
    monkeypatch.setattr(taking_turns, "MOST_BROKEN_OFF", 2)
    sharing, deadly = filmed("s", shares=True), filmed("d")

    def trainer(_, plan):
        raise KilledError if deadly.prefix in plan.snapshots else HerdmarkError("a worker was lost")

    for _ in range(2):
        with pytest.raises(KilledError):
            Monthly(embedded(home), TINY, RULES, trainer).run()
        assert (is_due(sharing), len(list(sharing.objects.of_kind("snapshots")))) == (True, 1)
    first, second = Monthly(embedded(home), TINY, RULES, trainer).run().values()
    assert (first.state, first.note) == ("failed", "it was broken off 2 times: a worker was lost")
    assert (second.state, "for want of memory" in second.note, is_due(deadly)) == ("failed", True, False)
