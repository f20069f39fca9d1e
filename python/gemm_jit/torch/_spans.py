"""The numbers of rows that a layer's problems have, for some numbers of tokens."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gemm_jit._errors import InvalidArgumentError
from gemm_jit.torch._offers import Problem
from gemm_jit.torch._problems import AnyOutline


class Span(NamedTuple):
    fewest: int
    most: int
    has_weight_gradients: bool


class Step(NamedTuple):
    problem: Problem  # with the span's most tokens
    place: int  # among the layer's
    fewest: int  # rows
    most: int


def spans_of(tokens: int | Iterable[int]) -> list[Span]:
    """A range is cut at the powers of two, so that the progress bar moves.

    A weight's gradient is another problem for each number of tokens, so a range has only that of a full batch.
    """
    tokens = tokens if isinstance(tokens, range) else [*tokens] if isinstance(tokens, Iterable) else [tokens]
    if (fewest := min(tokens[:1] if isinstance(tokens, range) and tokens.step > 0 else tokens, default=0)) < 0:
        raise InvalidArgumentError(f"tokens has {fewest}: a number of rows cannot be negative")
    if not isinstance(tokens, range) or tokens.step != 1:
        counts = sorted(set(tokens))
        return [Span(int(count), int(count), True) for count in counts if count]
    tops = [1 << power for power in range(tokens.stop.bit_length() + 1)]
    spans = [(max(top // 2 + 1, tokens.start), min(top, tokens.stop - 1)) for top in tops]
    return [Span(fewest, most, most == tokens[-1]) for fewest, most in spans if fewest <= most]


def steps_of(outline: AnyOutline, span: Span) -> Iterator[Step]:
    """Each problem with its own numbers of rows. One token more shows which of its sizes the tokens are, if any."""
    pairs = zip(outline.problems(span.most), outline.problems(span.most + 1), strict=True)
    for place, (problem, larger) in enumerate(pairs):
        m, _, k = problem.sizes
        if m != larger.sizes[0]:
            yield Step(problem, place, span.fewest, span.most)
        elif k == larger.sizes[2] or span.has_weight_gradients:
            yield Step(problem, place, m, m)
