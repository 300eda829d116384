"""`TopicModel` as a scikit-learn transformer. Commands do without it, and start a second sooner."""

import functools
from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.topic_model import BaseTopicModel, Texts


def _calling_x_texts(cls: Any) -> Any:
    """scikit-learn wraps these two methods in its own, which call the first argument X."""

    def renamed(method: Callable) -> Callable:
        @functools.wraps(method)
        def call(self: Any, texts: Texts, *arguments: Any, **keywords: Any) -> Any:
            return method(self, texts, *arguments, **keywords)

        return call

    cls.transform = renamed(cls.transform)
    cls.fit_transform = renamed(cls.fit_transform)
    return cls


@_calling_x_texts
class TopicModel(BaseTopicModel, TransformerMixin, BaseEstimator):
    __doc__ = BaseTopicModel.__doc__

    # `set_output` reaches only the methods that the class itself holds.
    transform = BaseTopicModel.transform
    fit_transform = BaseTopicModel.fit_transform

    def _model(self) -> FittedModel:
        check_is_fitted(self)
        return self.fitted_

    def __getstate__(self) -> dict[str, Any]:
        """Without the texts and their columns."""
        state = super().__getstate__()
        return {name: x for name, x in state.items() if name not in ("_held", "_metadata")}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
