"""What can be estimated. Each estimand supplies its functional of the outcome regression, and its moments."""

import numpy as np

from replication.arrays import Floats, Indices
from replication.debiased.dictionary import dictionary
from replication.files import Columns
from replication.inference.variance import Moments


class Estimand:
    """The average effect of a binary treatment. The others differ from it in a method or two."""

    label, target = "ATE", "all"
    dose = instrumented = False

    def functional(self, treatment: Floats, untreated: Floats, treated: Floats) -> Floats:
        """m(γ), from γ(0, X) and γ(1, X)."""
        return treated - untreated

    def observed(self, treatment: Floats, untreated: Floats, treated: Floats) -> Floats:
        """γ(W, X)."""
        return np.where(treatment == 1, treated, untreated)

    def riesz_columns(self, treatment: Floats, terms: Floats) -> tuple[Floats, Floats]:
        """Each row's dictionary b(W, X), and its m(b)."""
        functional = self.functional(treatment[:, None], dictionary(0.0, terms), dictionary(1.0, terms))
        return dictionary(treatment, terms), functional

    def balancing_weights(self, treatment: Floats, alpha: Floats) -> Floats:
        """The factor of each row's error in the effect. Applied to those factors, it gives α back."""
        return alpha

    def members(self, treatment: Floats) -> Floats:
        """How much each row counts in the average."""
        return np.ones(len(treatment))

    def moments(
        self, scores: Columns, clusters: Indices | None = None, weight: Floats | float = 1.0
    ) -> Moments:
        masses = weight * self.members(scores["treatment"])
        reach = weight * self.balancing_weights(scores["treatment"], scores["alpha"])
        totals = masses * scores["contrast"] + reach * (scores["outcome"] - scores["m_observed"])
        return Moments(totals, masses, reach, clusters)


class EffectOnTreated(Estimand):
    """Its m and α concern only the part that is not observed, E[W·γ(0, X)]."""

    label, target = "ATET", "treated"

    def functional(self, treatment: Floats, untreated: Floats, treated: Floats) -> Floats:
        return treatment * untreated

    def balancing_weights(self, treatment: Floats, alpha: Floats) -> Floats:
        return treatment - alpha

    def members(self, treatment: Floats) -> Floats:
        return treatment * 1.0


class LocalEffect(Estimand):
    """The instrument's average effect on the outcome over that on the treatment. The two share one α."""

    label, instrumented = "LATE", True

    def moments(
        self, scores: Columns, clusters: Indices | None = None, weight: Floats | float = 1.0
    ) -> Moments:
        from replication.inference.instruments import ratio_moments  # slow to import, and not always needed

        reduced = super().moments(scores, clusters, weight)
        return ratio_moments(reduced, reduced._replace(totals=weight * scores["uptake_psi"]))


class AverageDerivative(Estimand):
    """E[∂γ/∂w]. Each row's γ(0, X) and γ(1, X) lie on the tangent at its own dose."""

    label, dose = "Average derivative", True

    def observed(self, treatment: Floats, untreated: Floats, treated: Floats) -> Floats:
        return untreated + treatment * (treated - untreated)


ATE, ATET = Estimand(), EffectOnTreated()
ESTIMANDS = {"atet": ATET, "ate": ATE, "late": LocalEffect(), "derivative": AverageDerivative()}
