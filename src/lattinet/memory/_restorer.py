"""The base of the memories that give back their own kind of row."""

from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from lattinet._base import Command
from lattinet._base.validation import Rows


class Restorer(OneToOneFeatureMixin, TransformerMixin):
    """Makes a model with `recall` a scikit-learn transformer, which `lattinet recall` applies."""

    _recalls = True

    def transform(self, X: Rows) -> Rows:
        """The same as `recall`."""
        return self.recall(X)

    @property
    def _command(self) -> Command:
        return "recall"
