"""Templates that an earlier release stored, against today's probes."""

from pathlib import Path

import numpy as np
import pytest

from doorward.lab.people.fingers import finger


def test_a_qfm16_template_of_the_first_release_knows_its_finger(qfm16):
    """Commit 0e50230 made the file from `finger(2, 0)`. Never make it again."""
    with np.load(Path(__file__).with_name("test-only-qfm16-0.1.0.npz")) as arrays:
        stored = qfm16.template_type(**arrays)
    own, strangers = (
        [qfm16.compare(stored, qfm16.extract(touch)) for touch in touches]
        for touches in ([finger(2, n) for n in (1, 2, 3)], [finger(n, 1) for n in range(3, 9)])
    )
    assert own == pytest.approx([0.908, 0.901, 0.923], abs=0.004)  # As that release scored them.
    assert max(strangers) < min(own)
