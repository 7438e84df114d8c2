"""Matrix completion with unit and period effects (Athey, Bayati, Doudchenko, Imbens and Khosravi 2021)."""

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, ratio
from fieldwave.methods.panel.twoway import additive_fit

FOLDS = 5
PATH = 0.65 ** np.arange(20)  # penalties, as fractions of the least that leaves no low-rank part


def _shrunk(filled: Floats, penalty: float) -> Floats:
    """Unit and period effects, plus the rest with its singular values lowered by `penalty`."""
    rest = filled - filled.mean(-1, keepdims=True)
    rest -= rest.mean(-2, keepdims=True)
    squares, basis = np.linalg.eigh(rest.swapaxes(-1, -2) @ rest)  # of the short side, which beats an SVD
    removed = np.minimum(ratio(penalty, np.sqrt(np.maximum(squares, 0)), 1.0), 1)
    return np.asarray(filled - rest @ ((basis * removed[..., None, :]) @ basis.swapaxes(-1, -2)))


def _solve(outcome: Floats, seen: Bools, penalty: float, fit: Floats, tolerance: float) -> Floats:
    """Accelerated soft-impute (Mazumder, Hastie and Tibshirani 2010), restarted when momentum stops helping."""
    ahead, run = fit, 0
    for _ in range(5000):
        new = _shrunk(np.where(seen, outcome, ahead), penalty)
        step, change = new - ahead, new - fit
        run = run + 1 if np.vdot(step, change) > 0 else 0
        ahead, fit = new + run / (run + 3) * change, new
        if np.sqrt(np.mean(step * step)) <= tolerance:
            break
    return fit


def complete(
    outcome: Floats, seen: Bools, penalty: float | None = None, start: Floats | None = None
) -> tuple[Floats, float]:
    """Every cell's fitted value from the cells `seen`, and the penalty, which is cross-validated unless given."""
    if outcome.shape[0] < outcome.shape[1]:
        fit, penalty = complete(outcome.T, seen.T, penalty, None if start is None else start.T)
        return fit.T, penalty
    fit = additive_fit(outcome, seen)
    residual = np.where(seen, outcome - fit, 0)
    scale = float(np.sqrt((residual**2).sum() / seen.sum()))
    largest = float(np.linalg.norm(residual, 2))
    if penalty is None:
        penalty = _cross_validated(outcome, seen, largest, scale)
    for step in largest * PATH[largest * PATH > penalty] if start is None else ():
        fit = _solve(outcome, seen, step, fit, 3e-3 * scale)
    return _solve(outcome, seen, penalty, fit if start is None else start, 1e-5 * scale), penalty


def _cross_validated(outcome: Floats, seen: Bools, largest: float, scale: float) -> float:
    """The largest penalty within one standard error of the least error. A fold hides a fifth of each row."""
    fold = np.random.default_rng(0).permuted(np.indices(seen.shape).sum(0) % FOLDS, axis=1)
    hidden = seen & (fold == np.arange(FOLDS)[:, None, None])
    hidden &= (seen & ~hidden).any(-1, keepdims=True) & (seen & ~hidden).any(-2, keepdims=True)
    fits = np.array([additive_fit(outcome, seen & ~each) for each in hidden])
    errors = []
    for penalty in largest * PATH:
        fits = _solve(outcome, seen & ~hidden, penalty * (1 - 1 / FOLDS), fits, 1e-3 * scale)
        squares = np.square((fits - outcome)[hidden])
        errors.append((squares.mean(), squares.std() / np.sqrt(len(squares))))
        if len(errors) - errors.index(min(errors)) > 2:
            break
    return float(
        largest * next(step for step, (error, _) in zip(PATH, errors, strict=False) if error <= sum(min(errors)))
    )
