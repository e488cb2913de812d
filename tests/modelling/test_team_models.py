"""Game logs, `fit-team`, and models as files."""

import dataclasses
import gzip
import json
import shutil

import numpy as np
import pytest
import torch
from helpers import DATA, TINY, assert_same_run, flags, train, train_here

import hfo_marl
from hfo_marl import cli
from hfo_marl.errors import InputError
from hfo_marl.game import actions, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.team_model import DEFENDER, KEEPER, load_model, shipped_model
from hfo_marl.game.teams import models_in
from hfo_marl.modelling import fit
from hfo_marl.modelling.examples import AT_A_HEADING, FIXED_POINT, by_role, examples_in, records_of
from hfo_marl.modelling.game_log import read_game_log
from hfo_marl.modelling.recorded_game import load_recording
from hfo_marl.modelling.striker import striker_moves
from hfo_marl.robocup.log_writing import LogWriter
from hfo_marl.runs.folder import RunFolder
from hfo_marl.server.seating import team_names
from hfo_marl.sim.scripted import model, situation
from hfo_marl.sim.simulator import Simulator
from hfo_marl.tasks.hfo.connections import MatchControls

pytestmark = pytest.mark.usefixtures("no_curves")


@pytest.fixture
def log(tmp_path):
    """Three episodes of the shipped 2v2 against WrightEagleBASE, as upstream's server logged them."""
    for suffix in (".rcg", ".rcl"):
        (tmp_path / f"game{suffix}").write_bytes(
            gzip.decompress((DATA / f"recordings/wrighteagle{suffix}.gz").read_bytes())
        )
    return tmp_path / "game.rcg"


def command(*parts):
    return cli.main(flags(*parts))


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def still_model(path):
    """Its players always stay."""
    still = dataclasses.replace(shipped_model("base"))
    still.networks[:] = 0
    still.networks[:, :, -1, -1, model.STAY] = 100
    still.save(path)
    return str(path)


def test_upstreams_logs_give_each_episode_with_its_commands(log):
    game, is_cut = read_game_log(log)
    assert not is_cut
    assert (game.scenario.name, game.names[rules.DEFENSE], game.episodes) == ("2v2", "WEBase", 3)
    assert game.status[-1] != rules.IN_GAME
    # A dash straight ahead speeds its player up along its body.
    for player in range(4):
        number, power, direction = game.commands[:-1, player].T
        dashes = (
            (number == actions.DASH_COMMAND) & (power > 50) & (direction == 0) & (game.status[:-1] == rules.IN_GAME)
        )
        velocity, body = game.players[:, player, 2:4] @ (1, 1j), np.radians(game.players[:-1, player, 4])
        gained = (velocity[1:] / rules.PLAYER_DECAY - velocity[:-1]) / np.exp(1j * body)
        assert np.median(gained.real[dashes] / power[dashes]) == pytest.approx(rules.DASH_RATE, rel=0.1)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"ULG5", b"ULG6"),
    ],
)
def test_other_spellings_of_a_log_give_the_same(log, change):
    expected = read_game_log(log)[0]
    for path in (log, log.with_suffix(".rcl")):
        edit(path, change)
    np.testing.assert_equal(dataclasses.asdict(read_game_log(log)[0]), dataclasses.asdict(expected))


@pytest.mark.parametrize(("ending", "may_foul"), [("", 0), (" off", 0), (" false", 0), (" on", 1), (" true", 1)])
def test_each_teams_way_to_write_a_tackle(log, ending, may_foul):
    first = b"\n9,0\tRecv WEBase_2: "
    edit(
        log.with_suffix(".rcl"),
        lambda text: text.replace(first, first + f"(turn_neck 5)(tackle 12.5{ending})".encode()),
    )
    assert list(read_game_log(log)[0].commands[8, 3]) == [actions.TACKLE_COMMAND, 12.5, may_foul]


@pytest.mark.parametrize("suffix", [".rcg", ".rcl"])
def test_a_cut_log_is_named_and_its_whole_episodes_are_used(log, suffix, capsys):
    edit(log.with_suffix(suffix), lambda text: text[: -len(text) // 10])
    assert command("fit-team", log, "--updates 1 --json --out", log.with_suffix(".npz")) == 0
    output, errors = capsys.readouterr()
    assert json.loads(output)["episodes"] == 2
    assert f"{log} or its .rcl is cut short" in errors


@pytest.mark.parametrize(
    ("suffix", "change", "cause"),
    [
        (".rcg", lambda text: b"\x89PNG" + bytes(900), "game.rcg is not a game log"),
        (".rcg", lambda text: text.replace(b"((l 1) 0 0 ", b"((l 1) 0 0x9 "), "game.rcg is not of Half Field Offense"),
        (".rcg", lambda text: text.replace(b"(show 50 ((b) ", b"(show 50 ((b) x"), "game.rcg is damaged in line"),
        (".rcl", lambda text: b"a,b\n1,2\n", "game.rcl is not a server's log of commands"),
        (".rcl", lambda text: text.replace(b"WEBase", b"Other"), "game.rcl has no command of WEBase's player 1"),
        (".rcl", lambda text: text.replace(b"referee", b"nobody"), "has no whole episode of HFO"),
        (".rcl", None, "needs its log of commands"),
    ],
)
def test_a_foreign_log_is_named_and_nothing_is_written(log, capsys, suffix, change, cause):
    edit(log.with_suffix(suffix), change) if change else log.with_suffix(suffix).unlink()
    assert command("fit-team", log, "--out", log.with_suffix(".npz")) == 2
    assert cause in capsys.readouterr().err
    assert not log.with_suffix(".npz").exists()


def test_fitting_sees_the_situations_that_the_simulator_shows(tmp_path):
    """The history is rebuilt from a log. After an episode's first cycles it is the simulator's."""
    scenario = Scenario(offense_agents=2, defense_npcs=3, defense_team="helios")
    simulator, controls = Simulator(scenario, 1, 0), MatchControls(scenario)
    writer = LogWriter(tmp_path / "game.rcg", tmp_path / "game.rcl", scenario.roster, team_names(scenario))
    records, seen, ages, ended = (simulator.matches[0], simulator.players[0]), [], [], 0
    while ended < 8:
        seen.append(situation.describe_all(simulator.matches, simulator.players, 3)[0][0])
        ages.append(records[0]["age"] * (records[0]["status"] == rules.IN_GAME))
        if records[0]["status"] != rules.IN_GAME:
            ended += 1
            simulator.restart(np.ones(1, dtype=bool))
            continue
        before = simulator.frames()[0]
        status = simulator.step(controls.commands(striker_moves(simulator.observations), simulator.observations))
        writer.add_step(before, simulator.frames()[0], status[0])
    writer.close()
    game = read_game_log(next(tmp_path.glob("*.rcg")))[0]
    assert game.episodes == 8
    assert game.frozen.any()
    differences = np.abs(situation.describe_all(*records_of(game), 3)[0] - seen)[np.array(ages) > 25]
    assert np.mean(differences.max(axis=1) < 0.01) > 0.99  # rounding may tip a threshold


@pytest.fixture(scope="module")
def helios_examples():
    """Of the shipped 2v2 against Helios, in episodes that no shipped model was fitted to."""
    return by_role(examples_in(load_recording(DATA / "recordings/helios_2v2.npz"), rules.DEFENSE))


def test_the_gradient_is_that_of_the_plain_loss(helios_examples):
    examples, network = helios_examples[DEFENDER], shipped_model("base").networks[DEFENDER, 0].astype(np.float32)
    rows = np.concatenate([np.flatnonzero(examples.choices == choice)[:20] for choice in range(model.CHOICES)]).astype(
        np.int32
    )
    assert len(set(examples.choices[rows])) == model.CHOICES
    values, found = fit._forward(network, examples, rows), np.zeros_like(network)
    fit._loss_gradients(values[-1], examples, rows, gradients := np.zeros_like(values[-1]))
    fit._backward(network, values, gradients, found)

    weights, outputs, loss = torch.tensor(network, requires_grad=True), torch.tensor(values[0]), 0
    for layer in range(3):
        loss += fit._SPARSITY * outputs.sum() * (layer > 0)
        outputs = outputs @ weights[layer, :-1] + weights[layer, -1]
        outputs = outputs.relu() if layer < 2 else outputs
    aims = {model.TURN: (model.TURN_AIMS, 38), model.TACKLE: (model.TACKLE_AIMS, 36), model.KICK: (model.KICK_AIMS, 36)}
    for scores, (_, choice, way, place, heading, amount, *_) in zip(
        outputs, zip(*examples.rows(rows), strict=True), strict=True
    ):
        loss -= scores[: model.CHOICES].log_softmax(0)[choice]
        if choice == model.DASH:
            loss += (scores[model.DASH_POWER] - amount).abs() - scores[model.DASH_WAYS : model.DASH_POWER].log_softmax(
                0
            )[way]
        if choice in aims:
            chances = scores[aims[choice][0] :][: aims[choice][1]].log_softmax(0)
            off_by = (torch.arange(36) * 10 - np.degrees(heading) + 180) % 360 - 180
            loss -= (-0.5 * (off_by / 6) ** 2).softmax(0) @ chances[:36] if place == AT_A_HEADING else chances[place]
        loss += (scores[model.KICK_SPEED] - amount).abs() * (choice == model.KICK)
        loss += (torch.nn.functional.softplus(scores[model.FOUL]) - amount * scores[model.FOUL]) * (
            choice == model.TACKLE
        )
    loss.backward()
    np.testing.assert_allclose(found, weights.grad, atol=2e-3 * np.abs(found).max())


def test_the_helios_model_predicts_helios_and_fitting_brings_another_nearer(helios_examples):
    everything = {role: part._replace(episodes=0 * part.episodes) for role, part in helios_examples.items()}
    for role, least in ((KEEPER, 0.85), (DEFENDER, 0.8)):
        assert fit.measure_role(shipped_model("helios").networks[role], everything[role])["choices_predicted"] > least
    before = fit.measure_role(shipped_model("base").networks[DEFENDER], helios_examples[DEFENDER])
    fitted, report = fit.fit_model(shipped_model("base"), helios_examples, 100, [0])
    assert report["defender"]["log_loss"] < 0.6 * before["log_loss"]
    assert not np.array_equal(*fitted.networks[DEFENDER, :2])


def test_a_defender_learns_to_get_back_onto_its_course_from_any_posture():
    game = load_recording(DATA / "recordings/helios_2v2.npz")
    _, (_, real), (role, recoveries), *_ = examples_in(game, rules.DEFENSE)
    assert role == DEFENDER
    assert recoveries.augmented.all()
    assert np.mean(real.choices == model.TURN) < 0.3 < np.mean(recoveries.choices == model.TURN)
    seen = recoveries.situations / FIXED_POINT
    assert seen[:, 19].min() > 0.399  # a tenth of the distance from the ball
    off_course = np.abs(np.angle(np.exp(1j * recoveries.headings) / (seen[:, 8] + 1j * seen[:, 9]), deg=True))
    assert off_course[recoveries.choices == model.DASH].max() < 20.1
    assert off_course[recoveries.choices == model.TURN].min() > 19.9

    # Each is at a place where the player really was, and leads where it then went.
    places = game.players[:, 3, 0] + 1j * game.players[:, 3, 1]
    for example in np.flatnonzero(recoveries.choices == model.TURN)[::50]:
        cycles = np.flatnonzero(np.abs(places[:-6] - (38 + 10 * seen[example, 0] + 10j * seen[example, 1])) < 0.005)
        courses = places[cycles + 6] - places[cycles]
        assert np.abs(np.angle(courses * np.exp(-1j * recoveries.headings[example]))).min() < 1e-3


def test_held_out_episodes_are_not_learned_from(helios_examples):
    examples = helios_examples[KEEPER]
    spoilt = examples._replace(choices=np.where(examples.held_out, model.TACKLE, examples.choices))
    fitted = [fit.fit_model(shipped_model("base"), {KEEPER: one}, 5, [0])[0].networks for one in (examples, spoilt)]
    np.testing.assert_array_equal(*fitted)


@pytest.mark.parametrize(("policy", "on_upstream"), [("2v2", (0.924, 0.034, 0.038)), ("3v3", (0.874, 0.012, 0.074))])
def test_episodes_end_against_the_helios_model_as_against_helios(policy, on_upstream):
    """Goals, captures and balls out of bounds, over 500 episodes there."""
    outcomes = hfo_marl.evaluate(policy, defense_team="helios", episodes=1000)["outcomes"]
    np.testing.assert_allclose(np.array(list(outcomes.values())[:3]) / 1000, on_upstream, atol=0.12)


def test_a_fitted_model_plays_only_the_roles_that_its_logs_showed(log, capsys):
    out = log.with_name("a,b.npz")
    assert command("fit-team", log.parent, "--updates 5 --out", out) == 0
    assert "Fitted the defense of WEBase to 3 episodes" in capsys.readouterr().out
    assert hfo_marl.evaluate("2v2", defense_team=out, episodes=4)["opponent"] == str(out)
    with pytest.raises(InputError, match="has no attacker"):
        hfo_marl.evaluate("2v2-defense", offense_team=out)
    assert command("fit-team", log, "--side offense --updates 5 --from", out, "--out", out) == 0
    assert load_model(str(out)).roles == ["keeper", "defender", "attacker"]
    assert (
        load_model(str(out)).networks[:, :, 0].std(axis=(1, 2, 3), dtype=float).min() > 0.01
    )  # the new role did not begin empty


def test_a_bad_log_in_a_folder_is_left_out(log, capsys):
    log.with_name("notes.rcg").write_text("hello")
    log.with_name("empty.rcg").touch()
    assert command("fit-team", log.parent, "--updates 1 --out", log.with_suffix(".npz")) == 0
    errors = capsys.readouterr().err
    assert "notes.rcg is not a game log" in errors
    assert "empty.rcg is cut short" in errors


def test_fit_team_replaces_nothing_but_a_model(log, capsys):
    hfo_marl.load_policy("1v0").save(policy := log.with_suffix(".npz"))
    assert command("fit-team", log, "--out", policy) == 2
    assert "is not a model of a team" in capsys.readouterr().err
    with pytest.raises(InputError, match="plays the other side by --opponent"):
        hfo_marl.evaluate("2v2", defense_team=policy)


def test_names_of_models():
    assert models_in("Base, a,b/c.npz,helios") == ["base", "a,b/c.npz", "helios"]
    assert models_in("base,team.toml") == models_in("base,") == []


def test_each_episode_draws_one_of_several_models(tmp_path):
    scenario = Scenario(defense_npcs=1, untouched_time=3, defense_team=f"base,{still_model(tmp_path / 'still.npz')}")
    simulator, stood = Simulator(scenario, 1000, 0), []
    for _ in range(2):
        stood.append((simulator.player_states()[:, 1, :2] == (52.5, 0)).all(axis=1))
        for _ in range(3):
            simulator.step(np.zeros((1000, 1, 3), dtype=np.float32))
        stood[-1] &= (simulator.player_states()[:, 1, :2] == (52.5, 0)).all(axis=1)
        simulator.restart(np.ones(1000, dtype=bool))
    assert np.mean(stood) == pytest.approx(0.5, abs=0.05)
    assert np.mean(stood[0] & stood[1]) == pytest.approx(0.25, abs=0.05)


def test_a_run_keeps_its_model_and_resumes_exactly_without_the_file(tmp_path):
    shutil.copy(still_model(tmp_path / "still.npz"), named := tmp_path / "model.npz")
    for name, steps in (("whole", 2400), ("parts", 1200)):
        train(2, TINY, "--scenario 2v2 --max-steps", steps, "--defense-team", named, "--run-dir", tmp_path / name)
    expected = hfo_marl.evaluate(tmp_path / "whole", episodes=20)
    shipped_model("helios").save(named)
    train(2, "--max-steps 2400 --resume", tmp_path / "parts")
    assert_same_run(tmp_path / "whole", tmp_path / "parts", 2)
    assert hfo_marl.evaluate(tmp_path / "whole", episodes=20) == expected
    assert hfo_marl.evaluate(tmp_path / "whole", episodes=20, defense_team=named) != expected
    train_here(TINY, "--scenario 2v2 --max-steps 100 --defense-team", named, "--run-dir", tmp_path / "other")
    first, other = (RunFolder(tmp_path / name).read_config()["fingerprints"][-1] for name in ("parts", "other"))
    assert first["defense_team"] != other["defense_team"]


def test_a_model_plays_in_a_tournament_and_on_the_built_in_server(tmp_path, capsys):
    still = still_model(tmp_path / "still.npz")
    assert (
        cli.main(["tournament", "2v2", "2v2-defense", still, "--episodes=8", "--json", f"--out={tmp_path / 'out'}"])
        == 0
    )
    table = json.loads(capsys.readouterr().out)
    assert still in json.dumps(table)
    assert cli.main(["tournament", "2v2", "press", "--backend=served", f"--out={tmp_path / 'none'}"]) == 2
    result = hfo_marl.evaluate("2v2-defense", offense_team=still, backend="served", episodes=1, frames_per_trial=10)
    assert (result["opponent"], result["episodes"]) == (still, 1)
