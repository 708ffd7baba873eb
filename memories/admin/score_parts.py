"""A score in plain words, as parts that add up to it.

Ranking multiplies. Here each factor's part is what it added to the product so far, or took from it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from memories.ranking.score import FACTORS, HIGHEST
from memories.ranking.weights import LABELS

# Points of either sign below this aren't worth naming.
NEGLIGIBLE = 0.05


@dataclass(frozen=True, slots=True)
class Part:
    label: str
    hundredths: int

    @property
    def value(self) -> str:
        return f"{self.hundredths / 100:+.2f}".replace("-", "−")


@dataclass(frozen=True, slots=True)
class Explanation:
    score: float
    relevance: Part
    # Relevance, shared out by the points that each signal has earned.
    signals: list[Part]
    # The signals that have cost it points, and so are already in the relevance.
    against: list[str]
    others: list[Part]


def of(score: float, explain: Mapping[str, Mapping[str, float]]) -> Explanation:
    factors = dict(explain["factors"])
    relevance = running = factors.pop("relevance")
    steps = [(FACTORS["relevance"], relevance)]
    for name, factor in factors.items():
        if name == "feedback" and running > HIGHEST:
            steps.append(("The top is kept for what is marked useful", HIGHEST - running))
            running = HIGHEST
        steps.append((FACTORS.get(name, name), running * (factor - 1)))
        running *= factor
    # The factors come rounded, so scale the steps to end at the score itself.
    first, *others = _rounded((label, step * score / (running or 1)) for label, step in steps)

    points = sorted(explain["points"].items(), key=lambda item: -item[1])
    earned = [(LABELS.get(name, name), value) for name, value in points if value > 0]
    total = sum(value for _, value in earned)
    signals = _rounded((label, first.hundredths / 100 * value / total) for label, value in earned)
    return Explanation(
        score=sum(part.hundredths for part in (first, *others)) / 100,
        relevance=first,
        signals=[part for part in signals if part.hundredths],
        against=[LABELS.get(name, name) for name, value in points[::-1] if value < -NEGLIGIBLE],
        others=[part for part in others if part.hundredths],
    )


def _rounded(steps: Iterable[tuple[str, float]]) -> list[Part]:
    """Rounding the running total, and not each step, keeps the sum."""
    parts, total = [], 0.0
    for label, step in steps:
        parts.append(Part(label, round(100 * (total + step)) - round(100 * total)))
        total += step
    return parts
