"""Take a seeded sample of a check's cases. `.ci/check` sets the variables, and leaves them unset for --full.

CI_SAMPLE is the number of cases to keep, and CI_SEED (0 by default) chooses them.
"""

import os
import random


class EmptySample(Exception):
    """A check with no cases would pass whatever the code does."""


def take_sample(cases):
    """Return the sampled cases in their order, or all cases if no sample is asked for."""
    cases = list(cases)
    size = min(int(os.environ.get("CI_SAMPLE", len(cases))), len(cases))
    if size < 1:
        raise EmptySample(f"the sample holds none of {len(cases)} cases")
    chosen = random.Random(os.environ.get("CI_SEED", "0")).sample(range(len(cases)), size)
    return [cases[index] for index in sorted(chosen)]
