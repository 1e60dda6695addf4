"""What every layer has: weights that start flat, a choice of gradient, and pruning."""

import math
from numbers import Real
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from lattinet.errors import InputError
from lattinet.nn._arguments import Gradient, is_smooth

# Weights are in the inputs' units, so only a start near 0 suits inputs of any scale. This much
# noise makes the units differ.
_START = 1e-4


class MorphologicalModule(torch.nn.Module):
    """A layer with a row of weights, or a structuring element, for each output."""

    _absent: ClassVar[float] = -math.inf  # The weight of a link that is not there.
    _never_pruned = slice(0)  # Among an output's links, flattened.
    gradient: Gradient = "exact"  # For a layer that was pickled without one.

    def __init__(
        self,
        shape: tuple[int, ...],
        device: torch.device | str | None,
        dtype: torch.dtype | None,
        gradient: Gradient,
    ) -> None:
        super().__init__()
        is_smooth(gradient)
        self.gradient = gradient
        self.weight = torch.nn.Parameter(torch.empty(shape, device=device, dtype=dtype))
        self.register_buffer("weight_mask", None)

    def reset_parameters(self) -> None:
        """Draw the starting weights anew, within 0.0001 of zero."""
        torch.nn.init.uniform_(self.weight, -_START, _START)

    def masked_weight(self) -> Tensor:
        """The weights in use: `weight`, with the semiring's zero for each pruned link."""
        mask = getattr(self, "weight_mask", None)  # torch.nn.utils.prune.remove deletes it.
        return self.weight if mask is None else self.weight.masked_fill(mask == 0, self._absent)

    @torch.no_grad()
    def prune(self, amount: float) -> Self:
        """Remove the weakest links, for good: training and weight decay do not bring them back.

        A link's strength is its weight less the strongest weight of the same output, so each output
        keeps that one. A structuring element also keeps its centre, or a pixel at the edge could be
        left with no neighbour. The boolean buffer `weight_mask` says which links remain, and is
        saved in the `state_dict`. `weight` itself stays finite.

        Parameters
        ----------
        amount : float
            The fraction of all the links that is to be gone, with any that were pruned before.

        Returns
        -------
        self

        Examples
        --------
        >>> from lattinet import nn
        >>> int(nn.MaxPlus(50, 4).prune(0.9).weight_mask.sum())
        20
        """
        if not (isinstance(amount, Real) and 0 <= amount <= 1):
            raise InputError(f"amount is {amount!r}. Give a fraction from 0 to 1.")
        strengths = self.masked_weight().flatten(1) * -math.copysign(1, self._absent)
        strongest, places = strengths.max(1, keepdim=True)
        ranks = (strengths - strongest).scatter(1, places, math.inf)
        ranks[:, self._never_pruned] = math.inf
        kept = (strengths > -math.inf).flatten()
        weakest = ranks.flatten().argsort(stable=True)[: round(amount * len(kept))]
        kept[weakest[ranks.take(weakest) < math.inf]] = False
        self.register_buffer("weight_mask", kept.view(self.weight.shape))
        return self

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        # The mask comes and goes with the weights, so a new layer takes a pruned layer's state.
        if f"{prefix}weight" in state:
            masked = f"{prefix}weight_mask" in state
            mask = torch.ones_like(self.weight, dtype=torch.bool) if masked else None
            self.register_buffer("weight_mask", mask)
        super()._load_from_state_dict(state, prefix, *rest)
