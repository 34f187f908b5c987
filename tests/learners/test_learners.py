"""The learners' numerical routines, against scikit-learn and brute force."""

import time
from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

from replication import RegressionForest
from replication.compiled.threads import Workers
from replication.learners import descent
from replication.learners.ensemble import LEARNERS, cross_fit, stacking_weights
from replication.learners.inputs import Inputs
from replication.learners.problem import DOSE, Problem
from replication.learners.regression import Target, noise_ratios, solve, whiten
from replication.learners.screening import Screen
from replication.learners.stepwise import stepwise
from replication.stack.parts import EFFECT_LEARNERS

random = np.random.default_rng(0)
ROWS, FOLDS = 600, np.arange(600) % 3
X, WEIGHT, W = random.normal(size=(ROWS, 8)), random.uniform(0.5, 1.5, ROWS), random.normal(size=ROWS)
MATRIX, Y = (
    np.vstack([np.ones(ROWS), X.T]),
    X[:, 0] - 0.5 * X[:, 3] + 0.25 * X[:, 5] + random.normal(size=ROWS),
)
PRECISION = np.r_[1e-9, np.full(8, 2.0)]


def test_the_logit_is_scikit_learns():
    y = 1.0 * (np.random.default_rng(1).random(ROWS) < expit(2 * X[:, 0] - 1))
    peer = LogisticRegression(alpha=2, tol=1e-10).fit(X, y, sample_weight=WEIGHT)
    found = solve(MATRIX, Target(y, True, WEIGHT, None), PRECISION).coefficients
    np.testing.assert_allclose(found, np.r_[peer.intercept_, peer.coef_[0]], atol=1e-3)


def test_the_ridge_is_scikit_learns():
    found = solve(MATRIX, Target(Y, False, WEIGHT, None), 20 * PRECISION)
    peer = Ridge(40 * np.average(found.residual**2, weights=WEIGHT)).fit(X, Y, sample_weight=WEIGHT)
    np.testing.assert_allclose(found.coefficients, np.r_[peer.intercept_, peer.coef_], atol=2e-3)


@pytest.mark.parametrize("cost", [3.0, 12.0, 80.0])
def test_the_stepwise_search_finds_the_best_subset(cost):
    start = solve(MATRIX[:1], Target(Y, False, np.ones(ROWS), None), PRECISION[:1])
    ratios = noise_ratios(whiten(MATRIX, start.information), start, None)

    def criterion(terms):
        errors = np.linalg.lstsq(MATRIX[[0, *terms]].T, Y)[1][0]
        return errors * start.information[0] + cost * sum(ratios[term] for term in terms)

    best = min((terms for size in range(9) for terms in combinations(range(1, 9), size)), key=criterion)
    kept = stepwise(MATRIX.copy(), start, None, 1e-9 * PRECISION, np.full(9, cost), 1)
    assert np.flatnonzero(kept).tolist() == [0, *best]


@pytest.mark.parametrize("link", descent.INVERSE_LINKS)
def test_backpropagation_gives_the_deviances_gradient(link):
    generator, shapes = np.random.default_rng(2), [(1, 4, 9), (1, 3, 5), (1, 2, 4)]
    x, heads, y = np.c_[X, np.ones(ROWS)], np.array([np.ones(ROWS), W]), 1.0 * (Y > 0)
    cumulant = {"identity": lambda u: u * u / 2, "logit": lambda u: np.logaddexp(0, u), "log": np.exp}[link]

    def deviance(vector):
        values = x.T
        for depth, (layer,) in enumerate(descent._as_layers(vector, shapes)):
            hidden = np.vstack([(values + np.hypot(values, 1) - 1) / 2, np.ones(ROWS)])
            values = layer @ (hidden if depth else values)
        index = (values * heads).sum(axis=0)
        return WEIGHT @ (cumulant(index) - y * index)

    vector, gradient = generator.normal(0, 0.2, 59), np.zeros(59)
    layers, gradients = descent._as_layers(vector, shapes), descent._as_layers(gradient, shapes)
    descent._backpropagate(layers, descent.INVERSE_LINKS[link], x, y, heads, WEIGHT[None], gradients)
    np.testing.assert_allclose(gradient, approx_fprime(vector, deviance), atol=0.01)


def problem(values):
    return Problem(
        Inputs(RegressionForest(n_estimators=1, random_state=0).fit(X, Y)._fitted.training, W),
        values,
        W,
        DOSE,
    )


@pytest.mark.parametrize("name", [*LEARNERS, "kernel"])
def test_a_learner_finds_an_effect_and_no_row_has_a_say_in_its_own(name):
    def held_out(values):
        learner = {**LEARNERS, **EFFECT_LEARNERS}[name]
        fit = cross_fit(learner, problem(values), FOLDS, np.random.default_rng(0), Workers(1))
        return fit.held_out[1] - fit.held_out[0]

    y = W * X[:, 1] + np.random.default_rng(3).normal(size=ROWS) / 2
    found, reversed_fold = held_out(y), held_out(np.where(FOLDS == 1, -y, y))
    assert np.sqrt(np.mean((found - X[:, 1]) ** 2)) < 0.4
    # Networks share their scale and their stopping point between folds, and nothing else.
    np.testing.assert_allclose(
        reversed_fold[FOLDS == 1], found[FOLDS == 1], atol=0.5 if name == "network" else 1e-9
    )


def test_threads_share_one_search(monkeypatch):
    built = []

    def slow_screen(*arguments):
        built.append(Screen(*arguments))
        time.sleep(0.2)  # long enough for every thread to ask for it
        return built[-1]

    monkeypatch.setattr("replication.learners.inputs.Screen", slow_screen)
    monkeypatch.setattr("replication.learners.splines._THREADED_ROWS", 0)
    cross_fit(LEARNERS["splines"], problem(Y), FOLDS, np.random.default_rng(0), Workers(3))
    assert len(built) == 1


def test_stacking_weights_have_the_least_loss():
    noise = np.random.default_rng(4).normal(size=(3, 1, ROWS)) * np.array([1, 2, 1])[:, None, None]
    noise[2] += 2 * noise[0]
    held_out, grid = np.repeat(Y + noise, 2, axis=1), np.arange(101) / 100
    weights = np.array([(a, b, 1 - a - b) for a in grid for b in grid if a + b <= 1])
    best = weights[((weights @ noise[:, 0]) ** 2).sum(axis=1).argmin()]
    np.testing.assert_allclose(stacking_weights(problem(Y), held_out), best, atol=0.01)
