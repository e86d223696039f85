"""A statsmodels time-series model as a cell. Its parameters change at refits, its state always."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

import numpy as np

from stream_gnm.cells.contract import Array
from stream_gnm.cells.fingerprint import in_order
from stream_gnm.cells.refit import RefitCell

SEASON = "season"  # a parameter with this value is given the series' own season


class StatsmodelsCell(RefitCell):
    """`model(history, **params).fit(**fit)`, where `model` is a class or a function."""

    standardise = True
    _options = (*RefitCell._options, "fit_params")

    def __init__(
        self,
        model: Callable[..., Any],
        params: Mapping[str, Any] | None = None,
        fit: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self.model, self.params, self.fit_params = model, in_order(params), in_order(fit)
        words = [value for value in self.params.values() if isinstance(value, str)]
        needs_positive = self.params.get("use_boxcox") or {"mul", "multiplicative"} & set(words)
        self.standardise = not needs_positive
        name = getattr(model, "__name__", "").strip("<>").lower()
        super().__init__(**{"name": f"statsmodels_{name}"} | options)

    def build(self, history: Array, season: int) -> Any:
        """The model, unfitted. With no season to give it, its seasonal terms are left out."""

        def resolve(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return type(value)(map(resolve, value))
            return season if isinstance(value, str) and value == SEASON else value

        params = {key: resolve(value) for key, value in self.params.items()}
        if not season and repr(SEASON) in repr(self.params):
            params = {k: v for k, v in params.items() if "season" not in k and k != "period"}
        return self.model(history, **params)

    def fit(self, history: Array, season: int) -> tuple[Any, int, int]:
        model = self.build(history, season)
        quiet = {"disp": False} if "disp" in signature(model.fit).parameters else {}
        return model.fit(**quiet | self.fit_params), season, len(history)

    def update(self, model: tuple[Any, int, int], history: Array) -> tuple[Any, int, int]:
        results, season, _ = model
        if hasattr(results, "extend"):  # state-space models filter on from where they were
            return results.extend(history[-1:]), season, len(history)
        return model

    def forecast(self, model: tuple[Any, int, int], history: Array, horizon: int) -> Array:
        results, season, seen = model
        unseen, end = len(history) - seen, len(history)
        if not unseen:
            return results.forecast(horizon)
        if hasattr(results, "apply"):
            return results.apply(history).forecast(horizon)
        longer = self.build(history, season)
        if hasattr(longer, "smooth"):
            return longer.smooth(results.params).forecast(horizon)
        if isinstance(results.params, dict):  # Holt-Winters
            return longer.predict(results.params, end, end + horizon - 1)
        return np.asarray(results.forecast(unseen + horizon))[unseen:]
