"""What a stochastic policy draws its actions from, in plain PyTorch. Each has a row for each step."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.distributions import Distribution, kl_divergence

from hfo_marl.agents.acting.heads import BranchHead, Head

_MASKED = 1e4  # taken off the score of a kind that is not allowed


def _drawn(log_probabilities: Tensor, thresholds: Tensor) -> Tensor:
    """An index [..., 1] along the last axis, from uniform thresholds [..., 1]."""
    so_far = log_probabilities.exp().cumsum(dim=-1)
    return (so_far <= thresholds * so_far[..., -1:]).sum(dim=-1, keepdim=True).clamp(max=so_far.shape[-1] - 1)


class KindAndGaussian:
    """The kind is drawn from a softmax of the scores, and its vector from a Gaussian around that kind's.

    `outputs` are the actor's. `allowed` and `log_stds` are [row, kind]. Kinds are [row, 1].
    """

    def __init__(self, head: Head, outputs: Tensor, allowed: Tensor, log_stds: Tensor) -> None:
        self.log_kinds = (head.scores(outputs) - _MASKED * (1 - allowed)).log_softmax(dim=1)
        self._head, self._outputs, self._log_stds = head, outputs, log_stds

    def sample(self, thresholds: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns kinds, vectors and their log-probabilities, from uniform [row, 1] and normal [row, width] draws."""
        means, log_stds = self._gaussian(kinds := _drawn(self.log_kinds, thresholds))
        return kinds, means + log_stds.exp() * noise, self._log_probabilities(kinds, log_stds, noise)

    def log_probabilities(self, kinds: Tensor, vectors: Tensor) -> Tensor:
        """[row], up to a constant."""
        means, log_stds = self._gaussian(kinds)
        return self._log_probabilities(kinds, log_stds, (vectors - means) * (-log_stds).exp())

    def entropy(self) -> Tensor:
        """Of the kind, as a mean over the rows."""
        return -(self.log_kinds.exp() * self.log_kinds).flatten(1).sum(dim=1).mean()

    def openness(self) -> Tensor:
        """What an entropy bonus rewards. With a single kind, as for a Box, that is the Gaussian's."""
        return self.entropy() if self._head.kinds > 1 else self._head.width * self._log_stds.mean()

    def divergence_from(self, other: "KindAndGaussian") -> Tensor:
        """KL(other, this), as a mean over the rows, if both had this one's deviations. Those get no gradient."""
        gaps = self._head.vectors(self._outputs) - self._head.vectors(other._outputs)
        of_vectors = gaps.square().sum(dim=2) * (-2 * self._log_stds.detach()).exp() / 2
        return (other.log_kinds.exp() * (other.log_kinds - self.log_kinds + of_vectors)).sum(dim=1).mean()

    def _gaussian(self, kinds: Tensor) -> tuple[Tensor, Tensor]:
        """The means [row, width] and the log deviation [row, 1] of one kind's vector in each row."""
        means = self._head.vectors(self._outputs).take_along_dim(kinds[..., None], dim=1)[:, 0]
        return means, self._log_stds.gather(1, kinds)

    def _log_probabilities(self, kinds: Tensor, log_stds: Tensor, noise: Tensor) -> Tensor:
        return (self.log_kinds.gather(1, kinds) - self._head.width * log_stds)[:, 0] - noise.square().sum(dim=1) / 2


class KindAndOwn(KindAndGaussian):
    """The vector is drawn from a user's distribution, by torch's global generator, which checkpoints save."""

    def __init__(
        self, head: Head, outputs: Tensor, allowed: Tensor, vectors: Callable[[Tensor, Tensor], Distribution]
    ) -> None:
        super().__init__(head, outputs, allowed, torch.zeros_like(allowed))
        self._vectors = vectors

    def sample(self, thresholds: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        kinds = _drawn(self.log_kinds, thresholds)
        vectors = self._vectors(self._outputs, kinds[:, 0]).sample().float()
        return kinds, vectors, self.log_probabilities(kinds, vectors)

    def log_probabilities(self, kinds: Tensor, vectors: Tensor) -> Tensor:
        of_vectors = self._vectors(self._outputs, kinds[:, 0]).log_prob(vectors).reshape(len(kinds), -1).sum(dim=1)
        return self.log_kinds.gather(1, kinds)[:, 0] + of_vectors

    def openness(self) -> Tensor:
        if self._head.kinds > 1:
            return self.entropy()
        return self._of_kind(self._outputs, 0).entropy().sum() / len(self._outputs)

    def divergence_from(self, other: KindAndGaussian) -> Tensor:
        pairs = ([self._of_kind(one._outputs, kind) for one in (other, self)] for kind in range(self._head.kinds))
        of_vectors = torch.stack([kl_divergence(*pair).reshape(len(self._outputs), -1).sum(dim=1) for pair in pairs], 1)
        return (other.log_kinds.exp() * (other.log_kinds - self.log_kinds + of_vectors)).sum(dim=1).mean()

    def _of_kind(self, outputs: Tensor, kind: int) -> Distribution:
        return self._vectors(outputs, torch.full((len(outputs),), kind, device=outputs.device))


class Branches(KindAndGaussian):
    """Each branch's choice is drawn from a softmax of its own. The kind is 0, and the vector has the choices."""

    def __init__(self, head: BranchHead, outputs: Tensor, allowed: Tensor) -> None:
        columns, exists = (torch.as_tensor(array, device=outputs.device) for array in (head.columns, head.exists))
        scores = head.scores(outputs)[:, columns] - _MASKED * (1 - allowed[:, columns] * exists)
        self.log_kinds = scores.log_softmax(dim=2)  # [row, branch, choice]

    def sample(self, thresholds: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        uniform = torch.special.ndtr(noise).clamp(max=1 - 1e-6)
        kinds, choices = torch.zeros_like(thresholds), _drawn(self.log_kinds, uniform[..., None])[..., 0].float()
        return kinds, choices, self.log_probabilities(kinds, choices)

    def log_probabilities(self, kinds: Tensor, vectors: Tensor) -> Tensor:
        return self.log_kinds.gather(2, vectors.long()[..., None]).sum(dim=(1, 2))

    def openness(self) -> Tensor:
        return self.entropy()

    def divergence_from(self, other: KindAndGaussian) -> Tensor:
        return (other.log_kinds.exp() * (other.log_kinds - self.log_kinds)).sum(dim=(1, 2)).mean()
