"""Tunes PPO at 1v1 with Optuna, which stops a trial whose evaluations lag: python examples/tune_with_optuna.py"""

import optuna

import hfo_marl


def objective(trial, max_steps=3e6, eval_every=5e5):
    def report(evaluation):
        trial.report(evaluation["goal_rate"], evaluation["step"])
        if trial.should_prune():
            raise optuna.TrialPruned  # the run is saved first

    run = hfo_marl.run_training(
        scenario="1v1-near",
        algorithm="ppo",
        actor_lr=trial.suggest_float("actor_lr", 3e-4, 1e-2, log=True),
        entropy_weight=trial.suggest_float("entropy_weight", 1e-3, 0.1, log=True),
        max_steps=max_steps,
        eval_every=eval_every,
        callback=report,
        quiet=True,
    )
    trial.set_user_attr("run", str(run))
    return hfo_marl.evaluate(run)["goal_rate"]  # on fresh episodes: the best of a run's own evaluations was lucky


if __name__ == "__main__":
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner(n_startup_trials=3))
    study.optimize(objective, n_trials=12)
    print(study.best_params, study.best_trial.user_attrs["run"])
