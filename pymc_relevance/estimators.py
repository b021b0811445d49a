"""`pmr.fit` as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import (
    check_array,
    check_is_fitted,
    check_X_y,
    column_or_1d,
    validate_data,
)

from .analysis.pipeline import fit
from .models.core.model import Model
from .tables.errors import InputError
from .tables.frames import as_frame
from .tables.preparation import MIN_ROWS


class _RelevanceEstimator(BaseEstimator):
    """The parameters are those of `pmr.fit`. A DataFrame may have labels, dates and gaps.

    Attributes
    ----------
    fit_
        The `pmr.Fit`, for `relevance`, `effect`, `report` and the rest.
    feature_importances_
        Each column's mean share of the variance, or zero if it was left out.
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        method: str | None = None,
        draws: int | None = None,
        tune: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.model, self.method, self.draws, self.tune = model, method, draws, tune
        self.chains, self.cores, self.random_state = chains, cores, random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: Any, y: Any) -> tuple[pd.DataFrame, np.ndarray]:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        frame = self._frame(X, reset=True)
        y = check_X_y(np.empty((len(frame), 0)), column_or_1d(y, warn=True), ensure_min_features=0)[
            1
        ]
        return frame, y

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if not hasattr(X, "columns"):
            X = check_array(
                X, ensure_all_finite="allow-nan", ensure_min_samples=MIN_ROWS if reset else 0
            )
        validate_data(self, X, reset=reset, skip_check_array=True)
        frame = as_frame(X)
        if reset:
            self._columns = list(frame.columns)
        return frame.set_axis(self._columns, axis="columns")

    def _fit(self, frame: pd.DataFrame, y: np.ndarray, groups: Any) -> Self:
        options = self.get_params(deep=False)
        seed = options.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        if groups is not None:
            frame, groups = frame.assign(**{"(groups)": column_or_1d(groups)}), "(groups)"
        self.fit_ = fit(frame, y, groups=groups, random_seed=seed, progressbar=False, **options)
        shares = self.fit_.idata["posterior"]["input_share"].mean(("chain", "draw")).to_series()
        self.feature_importances_ = shares.reindex(self._columns, fill_value=0).to_numpy()
        return self

    def _predicted(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "fit_")
        return self.fit_.predict(self._frame(X, reset=False))


class RelevanceRegressor(RegressorMixin, _RelevanceEstimator):
    __doc__ = f"A regressor that says which inputs matter.\n\n{_RelevanceEstimator.__doc__}"

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` labels each row's batch."""
        frame, y = self._checked(X, y)
        return self._fit(frame, y.astype(float), groups)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        predicted = self._predicted(X)
        mean, sd = (predicted[name].to_numpy(copy=True) for name in ("mean", "sd"))
        if self.fit_.table.link == "logit":  # the target took only two values
            low, high = np.array(self.fit_.table.outcome.levels, dtype=float)
            mean, sd = low + (high - low) * mean, (high - low) * np.sqrt(mean * (1 - mean))
        return (mean, sd) if return_std else mean


class RelevanceClassifier(ClassifierMixin, _RelevanceEstimator):
    __doc__ = f"A classifier of two classes that says which inputs matter.\n\n{_RelevanceEstimator.__doc__}"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` labels each row's batch."""
        frame, y = self._checked(X, y)
        check_classification_targets(y)
        if type_of_target(y) != "binary":
            raise InputError(
                "Only binary classification is supported. Wrap this in OneVsRestClassifier."
            )
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("y has only one class, so there is nothing to explain.")
        self.classes_ = classes
        return self._fit(frame, codes, groups)

    def predict_proba(self, X: Any) -> np.ndarray:
        probability = self._predicted(X)["mean"].to_numpy().clip(0, 1)
        return np.column_stack([1 - probability, probability])

    def predict(self, X: Any) -> np.ndarray:
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]
