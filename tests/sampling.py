"""Take a seeded sample of a check's cases, as `.ci/check` asks for unless it is given --full.

CI_SAMPLE is the number of cases to keep, and CI_SEED chooses them. Without CI_SAMPLE, all cases are kept.
"""

import os
from hashlib import sha256


class EmptySample(Exception):
    """A check with no cases would pass whatever the code does."""


def take_sample(cases, name=str):
    """Return the sampled cases, in their order.

    Cases are ranked by a hash of the seed and their name, so a new case displaces at most one other.
    """
    cases, seed = list(cases), os.environ.get("CI_SEED", "0")
    size = int(os.environ.get("CI_SAMPLE", len(cases)))
    if size < 1 or not cases:
        raise EmptySample(f"the sample holds none of {len(cases)} cases")

    def rank(index):
        return sha256(f"{seed} {name(cases[index])}".encode()).digest()

    chosen = sorted(range(len(cases)), key=rank)[:size]
    return [cases[index] for index in sorted(chosen)]
