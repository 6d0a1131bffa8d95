from dataclasses import replace

import pytest

from tradebrief import InputError, Section, fit
from tradebrief.testing import assert_sound, synthetic_state


@pytest.mark.parametrize(
    ("name", "value"), [("symbols", 0), ("positions", 4), ("timeframes", "1h"), ("timeframes", [])]
)
def test_a_state_that_cannot_be_made_names_the_argument(name, value):
    with pytest.raises(InputError, match=f"^{name}: give"):
        synthetic_state(**{name: value})


def test_text_that_cannot_be_sent_is_not_sound():
    prompt = fit([Section("note", ["whole"])], 99)
    with pytest.raises(AssertionError, match="not valid UTF-8"):
        assert_sound(replace(prompt, messages=[{"role": "user", "content": "\ud83d"}]))
